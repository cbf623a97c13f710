"""`DeviceMoeGemmBlockScale`: a stage of a layer of experts, with a scale for each block."""

import math
from collections.abc import Iterator
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName, Tuning
from ck_gen.families.shared.block_scaled import tile_fits_scales, v3_takes_rows_in_pairs
from ck_gen.families.shared.experts import Experts
from ck_gen.families.shared.fields import DTYPE, FLAG, POSITIVE, parameter
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.signature import Scales

# For each thread, and fitted to what clang 19 reports.
_MOST_SUMS, _MOST_OPERANDS = 32, 6
_MOST_SUMS_IN_V3 = 64  # as in aiter's measured winners, though clang 19 spills some of those


@attrs.frozen(kw_only=True)
class MoeGemmBlockScale(Experts):
    """`DeviceMoeGemmBlockScale`: a stage of a layer of experts, with a scale for each block."""

    family: ClassVar[str] = "moe_gemm_block_scale"
    template: ClassVar[str] = "DeviceMoeGemmBlockScale"
    interface: ClassVar[str] = "DeviceGemmMultipleD_BlockScale_BPreshuffle"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_moe_gemm_blockscale.hpp"
    arguments: ClassVar[str] = (
        "sorted_ids, expert_ids, sorted_count, a, b, ds, c, tokens, topk, M, N, K, K, K, "
        "stride_ds, N, a_scales, b_scales, split_k, a_op, b_op, c_op"
    )
    pipelines: ClassVar[tuple[str, ...]] = ("v1", "v3")
    d_roles: ClassVar = ("the routing weights",)

    mul_routed_weight: bool = parameter("MulRoutedWeight", FLAG, default=False)
    a_scale_dtype: str = parameter("AScaleDataType", DTYPE, "f32")
    b_scale_dtype: str = parameter("BScaleDataType", DTYPE, "f32")
    m_per_scale: int = parameter("ScaleBlockM", POSITIVE, 1)
    n_per_scale: int = parameter("ScaleBlockN", POSITIVE)
    k_per_scale: int = parameter("ScaleBlockK", POSITIVE)

    def rules(self) -> Rules:
        first = [tile_fits_scales, _each_row_has_scales]
        return super().rules().plus(first=first, then=[v3_takes_rows_in_pairs])

    def scales(self) -> tuple[Scales, Scales]:
        return (
            Scales(data_type(self.a_scale_dtype), self.m_per_scale, self.k_per_scale, "Row"),
            Scales(data_type(self.b_scale_dtype), self.n_per_scale, self.k_per_scale, "Col"),
        )

    def spills_unscaled_sums(self) -> bool:
        tile, blocks = self.tuning().tile, self.k_per_block / self.k_per_scale
        sums = blocks * tile.m * tile.n / self.block_size
        if self.pipeline == "v3":
            return sums > _MOST_SUMS_IN_V3
        operands = blocks * (self.m_xdl_per_wave + self.n_xdl_per_wave)
        return sums > _MOST_SUMS or operands > _MOST_OPERANDS

    def tuning(self) -> Tuning:
        return super().tuning().with_tile(scales="block")

    def granule(self) -> int:
        return math.lcm(super().granule(), self.n_per_scale, self.k_per_scale)

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        own = (("ActivationOperation", "activation"),)
        return [MultiDKernelName("kernel_moe_gemm", cls.header, COMPUTED_BY_CK, "BlockScale$", own)]


@rule("scale")
def _each_row_has_scales(kernel: MoeGemmBlockScale, gpu: Gpu) -> Iterator[str]:
    if kernel.m_per_scale != 1:
        yield f"CK looks the scales of A up by the token{could_be('m_per_scale', [1])}"
    for field in ("a_scale_dtype", "b_scale_dtype"):
        if getattr(kernel, field) != "f32":
            yield f"CK multiplies the scales in f32{could_be(field, ['f32'])}"
