"""What an instance needs of a layer of experts."""

import math

import attrs

from ck_gen.limits.moe import MoeKernel, moe_gemm, tokens_at_once, why_not_moe
from ck_gen.problems.moe.shape import MoeShape
from ck_gen.problems.requirements import Requirements, Violation
from ck_gen.problems.shape import piece_sizes


@attrs.frozen(kw_only=True)
class MoeRequirements(Requirements[MoeShape]):
    """Its `multiples` hold for the N and K of its stage, once those are padded."""

    limits: MoeKernel

    @property
    def variant(self) -> str:
        return "stage of a layer of experts"

    def _why_not(self, shape: MoeShape, split_k: int) -> Violation | None:
        if split_k > 1:
            return Violation("split-k", "a layer of experts can't split K")
        gemm = moe_gemm(self.limits, shape.sizes)
        for size, of, field, rule, *_ in self.multiples:
            name, padded = self._width(size), gemm.n if size == "N" else gemm.k
            if padded % of:
                given = getattr(shape, name)
                text = f"{given}" if given == padded else f"{given}, padded to {padded},"
                return Violation(rule, f"{name} = {text} is not a multiple of {field} = {of}")
        refusal = why_not_moe(self.limits, shape.sizes)
        return Violation(*refusal) if refusal else None

    def _width(self, size: str) -> str:
        return "inter_dim" if (size == "N") == self.limits.is_stage1 else "model_dim"

    def with_widths(self, shape: MoeShape, n: int, k: int) -> MoeShape:
        """The layer in which this stage has this N and K."""
        model_dim, inter_dim = (k, n) if self.limits.is_stage1 else (n, k)
        return attrs.evolve(shape, model_dim=model_dim, inter_dim=inter_dim)

    def pieces(self, shape: MoeShape) -> list[MoeShape]:
        most = min(shape.tokens, tokens_at_once(self.limits, shape.sizes))
        return [attrs.evolve(shape, tokens=each) for each in piece_sizes(shape.tokens, most)]

    def shrunk(self, shape: MoeShape, split_k: int) -> MoeShape:
        """K picks the kernel, so it stays."""
        experts, topk = min(shape.experts, 4), min(shape.topk, 3)
        few = MoeShape(min(shape.tokens, self.limits.m_per_block + 1), 1, 1, experts, topk)
        n = math.lcm(self.limits.n_multiple, self.limits.granule)
        return self.with_widths(few, n, getattr(shape, self._width("K")))
