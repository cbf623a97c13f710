"""`DeviceGroupedConvBwdWeight_Xdl_CShuffle`: the weight gradient from before V3.

It clears the weights' gradient and always adds to it atomically. CK gives its tiles one more axis
in front, for the split. The clusters and orders here leave that out, and take either spelling.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import brief
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.classic import Classic
from ck_gen.families.shared.conv_gradient import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    GROUPS_FIRST,
    Transposition,
)
from ck_gen.families.shared.fields import INDEX, POSITIVE, Several, implied, parameter
from ck_gen.families.shared.implicit_bwd_weight import ImplicitBwdWeight, WeightKernelName
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import (
    COMPUTED_BY_CK,
    DEVICE_HEADERS,
    BlockTransfer,
    Fields,
    Triple,
)
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.limits.conv_bwd_weight import BwdWeightKernel
from ck_gen.model import Value
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Violation

_BYTES_OF_ALL_BANKS = 128
_PADDING_AFTER_THOSE = 4
# Its `Gridwise` class has names of its own.
_GRID_PARAMETERS = {
    **{"FloatA": "a_dtype", "FloatB": "b_dtype", "FloatC": "c_dtype", "K0PerBlock": "k0"},
    "ABlockTransferDstScalarPerVector_K1": "a_lds_vector",
    "BBlockTransferDstScalarPerVector_K1": "b_lds_vector",
    "CBlockTransferScalarPerVector_NWaveNPerXDL": "c_vector",
}


@attrs.frozen
class _AfterTheSplit:
    """A value for each axis of the tile. CK's list starts with one for the split's axis."""

    each: Several
    first: int
    shift: int
    """What CK adds to each value. An order counts that axis too."""

    def check(self, value: object) -> Value:
        if isinstance(value, tuple | list) and len(value) == 4 and value[0] == self.first:
            value = [each - self.shift if type(each) is int else each for each in value[1:]]
        return self.each.check(value)

    def to_model(self, value: Triple) -> Value:
        return self.first, *(each + self.shift for each in value)


_CLUSTER = _AfterTheSplit(Several(POSITIVE, 3), first=1, shift=0)
_ORDER = _AfterTheSplit(Several(INDEX, 3), first=0, shift=1)


@attrs.frozen(kw_only=True)
class ClassicConvBwdWeight(ImplicitBwdWeight, Classic):
    """A is the gradient of the output, B the input, and C the gradient of the weights."""

    family: ClassVar[str] = "classic_conv_bwd_weight"
    template: ClassVar[str] = "DeviceGroupedConvBwdWeight_Xdl_CShuffle"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_grouped_conv_bwd_weight_xdl_cshuffle.hpp"
    layouts: ClassVar = (CHANNELS_LAST, GROUPS_FIRST, *CHANNELS_FIRST)
    layouts_in_1d: ClassVar = (GROUPS_FIRST,)
    axis_of_rows: ClassVar[int] = 2
    converted_fields: ClassVar = ("k_per_block",)
    later_added: ClassVar[Mapping[str, Value]] = {
        "MaxTransposeTransferSrcScalarPerVector": 1,
        "MaxTransposeTransferDstScalarPerVector": 1,
    }

    k_per_block: int = parameter("K0PerBlock", POSITIVE)
    """CK's K0PerBlock times its K1."""
    a_cluster: Triple = parameter("ABlockTransferThreadClusterLengths_K0_M_K1", _CLUSTER)
    a_cluster_order: Triple = parameter("ABlockTransferThreadClusterArrangeOrder", _ORDER)
    a_access_order: Triple = parameter("ABlockTransferSrcAccessOrder", _ORDER)
    b_cluster: Triple = parameter("BBlockTransferThreadClusterLengths_K0_N_K1", _CLUSTER)
    b_cluster_order: Triple = parameter("BBlockTransferThreadClusterArrangeOrder", _ORDER)
    b_access_order: Triple = parameter("BBlockTransferSrcAccessOrder", _ORDER)
    transpose_src_vector: int = parameter("MaxTransposeTransferSrcScalarPerVector", POSITIVE, 1)
    transpose_dst_vector: int = parameter("MaxTransposeTransferDstScalarPerVector", POSITIVE, 1)
    prefetch_stages: int = implied(1)
    scheduler: str = implied("Default")
    pipeline: str = implied("v1")

    @classmethod
    def unit_of(cls, values: Mapping[str, Value]) -> int:
        return POSITIVE.check(values["K1"])

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(precedence=2, lds_extra=(1, 0))

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        along_rows = dict.fromkeys(("a_vector_dim", "b_vector_dim"), cls.axis_of_rows)
        return super().usual_fields(given) | along_rows

    def operands(self) -> tuple[BlockTransfer, BlockTransfer]:
        a, b = (
            each._replace(vector_dim=max(each.vector_dim - 1, 0)) for each in super().operands()
        )
        return a, b

    def lds_padding(self, operand: BlockTransfer) -> int:
        k0, rows, _ = operand.tile
        runs = k0 * (rows // max(self.rows_between_paddings(), 1))
        return (runs - 1) * _PADDING_AFTER_THOSE if operand.lds_extra else 0

    def rows_between_paddings(self) -> int:
        return _BYTES_OF_ALL_BANKS // data_type(self.a_dtype).addressed_bytes // self.ak1

    def transpositions(self) -> list[Transposition]:
        channels, pixels = self.transposed_by_a_thread()
        source = min(self.transpose_src_vector, max(pixels, 1))
        target = min(self.transpose_dst_vector, max(channels, 1))
        return self.transpositions_with(source, target)

    def rules(self) -> Rules:
        return (
            super().rules().plus(first=[_adds_whole_words], then=[_threads_stay_between_paddings])
        )

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if self.c_dtype not in gpu.split_k_types:
            yield Violation("gpu", f"{gpu.name} can't add to {self.c_dtype} atomically")

    def kernel_limits(self) -> BwdWeightKernel:
        return super().kernel_limits()._replace(reads_image_strides=self.spatial_dims > 1)

    def type_string(self, gpu: Gpu) -> TypeString:
        printed = TypeString.of(self.template, self.printed_values(self.k_per_block // self.ak1))
        if not self.is_channels_first():
            return printed
        source, target = self.transpositions()
        return printed._replace(has_labels_inside=True).plus(
            TransposeTransferSrcScalarPerVectorAligned=source.width,
            TransposeTransferDstScalarPerVectorAligned=target.width,
        )

    def in_kernel_name(self) -> dict[str, str]:
        kinds = {field.name: field.metadata.get("kind") for field in attrs.fields(type(self))}
        return super().in_kernel_name() | {
            name: brief(kind.to_model(getattr(self, name)))
            for name, kind in kinds.items()
            if isinstance(kind, _AfterTheSplit)
        }

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_batched_gemm_xdlops_bwd_weight"
        own = tuple(_GRID_PARAMETERS.items())
        return [_ClassicKernelName(function, cls.header, COMPUTED_BY_CK, own_parameters=own)]


@rule("shuffle")
def _adds_whole_words(kernel: ClassicConvBwdWeight, gpu: Gpu) -> Iterator[str]:
    if not kernel.adds_whole_words():
        yield (
            f"it adds c_vector = {kernel.c_vector} values of {kernel.c_dtype} atomically, but "
            f"atomics take 32 bits{could_be('family', ['two_stage_conv_bwd_weight'])}"
        )


@rule("swizzle")
def _threads_stay_between_paddings(kernel: ClassicConvBwdWeight, gpu: Gpu) -> Iterator[str]:
    """A thread steps from row to row in LDS as if there were no padding."""
    for operand in kernel.operands():
        between, of_a_thread = kernel.rows_between_paddings(), operand.per_thread[1]
        _, rows, _ = operand.tile
        if operand.lds_extra and (not between or rows % between or between % max(of_a_thread, 1)):
            yield (
                f"CK pads {operand.name.upper()} in LDS after each {between} rows, which doesn't "
                f"suit a tile of {rows} with {of_a_thread} for each thread"
                f"{could_be(f'{operand.name}_lds_extra', ['false'])}"
            )


@attrs.frozen
class _ClassicKernelName(WeightKernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        if not (fields.get("k0", "").isdecimal() and fields.get("ak1", "").isdecimal()):
            return {}
        k_per_block = str(int(fields["k0"]) * int(fields["ak1"]))
        return {**super().complete(fields, other_arguments), "k_per_block": k_per_block}
