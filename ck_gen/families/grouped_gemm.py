"""`DeviceGroupedGemmMultipleDXdlCShuffleTileLoop`: GEMMs whose sizes lie on the GPU."""

from collections.abc import Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.families.shared.abilities import Call, KernelName, Launch, Limits, Tensor
from ck_gen.families.shared.fields import (
    DTYPE,
    ELEMENTWISE_OP,
    MATRIX_LAYOUT,
    POSITIVE,
    implied,
    parameter,
    same_as,
)
from ck_gen.families.shared.gemm import matrix
from ck_gen.families.shared.multi_d import MultiDKernelName, XdlMultiD, d_vectors_follow_layouts
from ck_gen.families.shared.rules import Rules
from ck_gen.families.shared.tiled import DEVICE_HEADERS, SHUFFLE_CLUSTER, Fields
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.problems.grouped_gemm.requirements import GroupedGemmRequirements
from ck_gen.problems.grouped_gemm.trials import grouped_gemm_trials
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature


@attrs.frozen(kw_only=True)
class GroupedGemm(XdlMultiD):
    """C = op(A B, D...) for each group. A few blocks loop over the tiles of all groups."""

    family: ClassVar[str] = "grouped_gemm"
    op: ClassVar[str] = "grouped_gemm"
    template: ClassVar[str] = "DeviceGroupedGemmMultipleDXdlCShuffleTileLoop"
    interface: ClassVar[str] = "DeviceGroupedGemmTileLoop"
    header: ClassVar[str] = (
        f"{DEVICE_HEADERS}/device_grouped_gemm_multiple_d_xdl_cshuffle_tile_loop.hpp"
    )
    arguments: ClassVar[str] = "no_inputs, no_inputs, no_ds, no_outputs, longest, a_op, b_op, c_op"
    takes_split_k: ClassVar[bool] = False
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v2", "v3", "v4")

    c_layout: str = parameter("ELayout", MATRIX_LAYOUT)
    c_dtype: str = parameter("EDataType", DTYPE)
    acc_dtype: str = parameter("AccDataType", DTYPE)
    c_op: str = parameter("CDEElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    c_cluster: tuple[int, ...] = parameter(
        "CDEBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    prefetch_stages: int = parameter("NumGemmKPrefetchStage", POSITIVE, 1)
    """CK ignores it."""
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("c_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))
    a_lds_dtype: str = implied(same_as("a_dtype"))
    b_lds_dtype: str = implied(same_as("b_dtype"))

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        return [{}]

    def rules(self) -> Rules:
        """Two of CK's own instances read a row-major D by single elements, and are right."""
        rules = super().rules()
        return rules if "Col" in self.d_layouts else rules.without(d_vectors_follow_layouts)

    def requirements(self, gpu: Gpu) -> GroupedGemmRequirements:  # type: ignore[override]
        of_a_group = super().requirements(gpu)
        shared = attrs.fields_dict(GroupedGemmRequirements)
        return GroupedGemmRequirements(**{name: getattr(of_a_group, name) for name in shared})

    def limits(self) -> Limits:
        return super().limits()._replace(guard="GuardedGroupedGemm")

    def launch(self) -> Launch:
        limits, ds = self.kernel_limits(), [matrix(*d) for d in self.ds()]
        vectors = self.a_vector, self.b_vector, self.c_vector
        takes_any = self.requirements(find_gpu(None)).takes_any  # the same on each GPU
        needs = limits, takes_any, vectors
        return Launch(self.arguments, self.operations(), (limits, *ds), needs)

    def signature_of_parts(self) -> None:
        return None

    def call(self) -> Call:
        """Each of A, B and C has an axis for the groups, which only one of them uses."""
        call = super().call()
        a, b, c = _grouped(call.a, "E"), _grouped(call.b, "F"), _grouped(call.c, "G")
        return call._replace(
            a=a,
            b=b,
            c=c,
            ds=tuple(_grouped(d, "G") for d in call.ds),
            sizes={**call.sizes, "m_groups": 4},
            strides=("n_groups", "k_groups", "gap"),
        )

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        return grouped_gemm_trials(self.requirements(gpu), self.tuning().tile)

    def type_string(self, gpu: Gpu) -> TypeString:
        layouts = ",".join(each[0] for each in (self.a_layout, self.b_layout, self.c_layout))
        values = (
            *(self.block_size, *self.tile_sizes().values(), self.ak1, self.bk1),
            *(self.m_per_xdl, self.n_per_xdl, self.m_xdl_per_wave, self.n_xdl_per_wave),
            *(self.a_vector, self.b_vector, self.m_xdl_per_shuffle, self.n_xdl_per_shuffle),
            self.padding,
            f"BlkGemmPipelineScheduler: {self.scheduler}",
            f"BlkGemmPipelineVersion: {self.pipeline}",
        )
        return TypeString.exactly(f"{self.template}<{layouts},{', '.join(map(str, values))}>")

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return ["grouped_gemm_tile_loop"]

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        function = "kernel_grouped_gemm_multiple_d_xdl"
        return [MultiDKernelName(function, cls.header, cls.computed_by_ck)]


def _grouped(tensor: Tensor, axis: str) -> Tensor:
    axes, order = (each.replace("B", axis) for each in (tensor.axes, tensor.order))
    return tensor._replace(axes=axes, order=order)
