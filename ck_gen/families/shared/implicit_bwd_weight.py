"""The three templates for weight gradients that work out the convolution's addresses themselves."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import BWD_WEIGHT_SPECIALIZATIONS
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.conv_bwd_weight import ConvBwdWeight, has_no_operations
from ck_gen.families.shared.conv_gradient import POINTWISE, Transposition
from ck_gen.families.shared.fields import FLAG, POSITIVE, Name, Several, implied, parameter, same_as
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, SHUFFLE_CLUSTER, Triple
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.problems.requirements import Violation

V3_FUNCTION = "kernel_grouped_conv_bwd_weight_xdl_cshuffle_v3"
# The kernel sees matrices, whatever the tensors' layouts are.
IGNORED_IN_V3 = (*COMPUTED_BY_CK, "a_layout", "b_layout", "c_layout")


@attrs.frozen(kw_only=True, slots=False)
class ImplicitBwdWeight(ConvBwdWeight):
    axis_of_rows: ClassVar[int] = 1
    """The `a_vector_dim` and `b_vector_dim` that mean M and N."""

    specialization: str = parameter(
        "ConvBackwardWeightSpecialization", Name(BWD_WEIGHT_SPECIALIZATIONS)
    )
    shuffle_dtype: str = implied(same_as("c_dtype"))
    ak1: int = parameter("K1", POSITIVE)
    bk1: int = implied(same_as("ak1"))
    a_cluster: Triple = parameter(
        "ABlockTransferThreadClusterLengths_K0_M_K1", Several(POSITIVE, 3)
    )
    b_cluster: Triple = parameter(
        "BBlockTransferThreadClusterLengths_K0_N_K1", Several(POSITIVE, 3)
    )
    a_lds_vector: int = parameter("ABlockTransferDstScalarPerVector_K1", POSITIVE)
    b_lds_vector: int = parameter("BBlockTransferDstScalarPerVector_K1", POSITIVE)
    a_lds_extra: int = parameter("ABlockLdsAddExtraM", FLAG)
    b_lds_extra: int = parameter("BBlockLdsAddExtraN", FLAG)
    c_cluster: tuple[int, ...] = parameter(
        "CBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    c_vector: int = parameter("CBlockTransferScalarPerVector_NWaveNPerXdl", POSITIVE)

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(k1_of_transposed=8, has_one_k1=True)

    def rules(self) -> Rules:
        return super().rules().plus(first=[_transposed_images_have_one_type])

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        yield from super().faults(gpu)
        if {self.a_vector_dim, self.b_vector_dim} != {self.axis_of_rows}:
            yield Violation("vector", f"it needs a_vector_dim = b_vector_dim = {self.axis_of_rows}")

    def transpositions_with(self, source: int, target: int) -> list[Transposition]:
        """For a template that copies channels-first images with vectors of these widths."""
        if not self.is_channels_first():
            return []
        channels, pixels = self.transposed_by_a_thread()
        return [
            Transposition(
                "transpose_src_vector", source, pixels, ("input pixels", "output pixels")
            ),
            Transposition("transpose_dst_vector", target, channels, ("G * C", "G * K")),
        ]

    def printed_values(self, k: int) -> list[object]:
        """How its type string starts, with this for the tile's K."""
        return [
            *(self.block_size, self.m_per_block, self.n_per_block, k, self.specialization),
            *(self.ak1, self.m_xdl_per_wave, self.n_xdl_per_wave),
            *(self.a_vector, self.a_lds_vector, self.b_vector, self.b_lds_vector),
            *(self.m_xdl_per_shuffle, self.n_xdl_per_shuffle, self.c_vector),
        ]

    def type_string(self, gpu: Gpu) -> TypeString:
        return TypeString.of(self.template, self.printed_values(self.k_per_block))

    def in_kernel_name(self) -> dict[str, str]:
        """The other specializations make the same kernel as the default one."""
        return super().in_kernel_name() | {"specialization": self.tuning().specialization}


@attrs.frozen(kw_only=True, slots=False)
class V3BwdWeight(ImplicitBwdWeight, XdlV3):
    """Two of them share a kernel with the V3 pipelines."""

    pads_lds_in_v4: ClassVar[bool] = False

    def lds_dtypes(self) -> tuple[str, str]:
        return self.a_dtype, self.b_dtype

    def rules(self) -> Rules:
        return super().rules().plus(first=[has_no_operations])

    def violations(self, gpu: Gpu) -> list[Violation]:
        if gpu.model == "gfx950" and not (self.a_lds_extra and self.b_lds_extra):
            # There CK always pads the tiles in LDS.
            return self.vary(a_lds_extra=True, b_lds_extra=True).violations(gpu)
        return super().violations(gpu)


@rule("layout")
def _transposed_images_have_one_type(kernel: ImplicitBwdWeight, gpu: Gpu) -> Iterator[str]:
    if kernel.is_channels_first() and kernel.a_dtype != kernel.b_dtype:
        yield f"CK transposes only images of one type{could_be('a_dtype', [kernel.b_dtype])}"


@attrs.frozen
class WeightKernelName(KernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        """The second descriptor is the input's. Unless the filter is 1x1, it pads each axis."""
        descriptors = [text for text in other_arguments if "TensorDescriptor<" in text]
        if len(descriptors) < 2:
            return fields
        if axes := descriptors[1].count("ck::Pad<"):
            return {**fields, "specialization": "Default", "spatial_dims": str(axes)}
        return {**fields, "specialization": POINTWISE}


def merged_groups_in(arguments: Sequence[str]) -> str:
    """Only the two-stage template passes them to the V3 kernel, after its offsets of the groups."""
    after = [i + 1 for i, text in enumerate(arguments[:-1]) if "ComputePtrOffset" in text]
    return next((arguments[i] for i in after if arguments[i].isdecimal()), "")
