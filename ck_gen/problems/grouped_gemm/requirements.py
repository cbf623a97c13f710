"""What an instance needs of a grouped GEMM."""

import attrs

from ck_gen.limits.gemm import GemmKernel, packed_gemm
from ck_gen.limits.grouped_gemm import MOST_GROUPS, GemmAxes, why_not_grouped_gemm
from ck_gen.problems.grouped_gemm.shape import GroupedGemmShape
from ck_gen.problems.requirements import Requirements, Violation


@attrs.frozen(kw_only=True)
class GroupedGemmRequirements(Requirements[GroupedGemmShape]):
    limits: GemmKernel

    @property
    def variant(self) -> str:
        return "grouped GEMM"

    @property
    def takes_any(self) -> GemmAxes:
        """The sizes that may be ragged."""
        m, n, k = (self.multiple(size) == 1 for size in "MNK")
        return GemmAxes(m, n, k and self.least_k == 1)

    def _why_not(self, shape: GroupedGemmShape, split_k: int) -> Violation | None:
        if split_k > 1:
            return Violation("split-k", "a grouped GEMM can't split K")
        if shape.groups > MOST_GROUPS:
            return Violation("size", f"there are more than {MOST_GROUPS} groups")
        gemm, gap = packed_gemm(self.limits, shape.m, shape.n, shape.k, 1, 1), shape.gap or 0
        gemm = gemm._replace(lda=gemm.lda + gap, ldb=gemm.ldb + gap, ldc=gemm.ldc + gap)
        ragged = GemmAxes(*(size == shape.ragged for size in "MNK"))
        if refusal := why_not_grouped_gemm(self.limits, self.takes_any, gemm, ragged):
            return Violation(*refusal)
        return self._why_no_multiple(shape) or self._why_no_loop(shape.k)

    def shrunk(self, shape: GroupedGemmShape, split_k: int) -> GroupedGemmShape:
        """K picks the loop, so it stays unless it is ragged. M and N end in the same part."""
        tile_m, tile_n = self.limits.m_per_block, self.limits.n_per_block
        m, n = min(shape.m, tile_m + shape.m % tile_m), min(shape.n, tile_n + shape.n % tile_n)
        k = min(shape.k, 8 * self.k_per_block) if shape.ragged == "K" else shape.k
        return GroupedGemmShape(m, n, k, min(shape.groups, 4), shape.ragged)
