"""What an instance needs of a GEMM."""

import itertools

import attrs

from ck_gen.limits.common import divide_up
from ck_gen.limits.gemm import GemmKernel, GemmProblem, line_count, packed_gemm, why_not_gemm
from ck_gen.limits.gemm_pieces import GemmSteps, gemm_piece
from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.problems.requirements import Match, Requirements, Violation
from ck_gen.problems.shape import Shape, piece_sizes


@attrs.frozen(kw_only=True)
class GemmRequirements(Requirements[GemmShape]):
    limits: GemmKernel
    steps: GemmSteps
    takes_batch: bool
    pads_k: bool
    split_k_step: int
    """Each part of a split K is rounded up to a multiple of this."""
    why_no_atomics: str
    """Empty if the GPU can add to C atomically, as split-K does."""

    @property
    def variant(self) -> str:
        return "batched GEMM" if self.takes_batch else "GEMM without a batch"

    def _match(self, shape: GemmShape) -> Match | None:
        if shape.batch > 1:
            return "exact" if self.takes_batch else None
        return "inexact" if self.takes_batch else "exact"

    def _why_not(self, shape: GemmShape, split_k: int) -> Violation | None:
        return (
            self._why_no_multiple(shape)
            or self._why_beyond_limits(shape, split_k)
            or self._why_no_split(shape, split_k)
            or self._why_no_loop(shape.k, split_k)
        )

    def problem(self, shape: GemmShape, split_k: int) -> GemmProblem:
        """The shape with its leading dimensions. The matrices of a batch follow each other."""
        gemm = packed_gemm(self.limits, shape.m, shape.n, shape.k, shape.batch, split_k)
        if not shape.strides:
            return gemm
        gemm = gemm._replace(**shape.strides)
        lines = line_count(self.limits.c, shape.m, shape.n)
        return gemm._replace(batch_stride_c=lines * gemm.ldc)

    def pieces(self, shape: GemmShape) -> list[GemmShape]:
        gemm = self.problem(shape, 1)
        piece = gemm_piece(self.limits, self.steps, gemm)
        sizes = map(piece_sizes, (shape.batch, shape.m, shape.n, shape.k), piece)
        whole = attrs.evolve(shape, lda=gemm.lda, ldb=gemm.ldb, ldc=gemm.ldc)
        return [
            attrs.evolve(whole, batch=batch, m=m, n=n, k=k)
            for batch, m, n, k in itertools.product(*sizes)
        ]

    def parts_of_k(self, shape: Shape) -> int:
        assert isinstance(shape, GemmShape)
        return divide_up(shape.k, self.pieces(shape)[0].k)

    def shrunk(self, shape: GemmShape, split_k: int) -> GemmShape:
        """K picks the kernel, so it stays. M and N end in the same partial tile."""
        tile_m, tile_n = self.limits.m_per_block, self.limits.n_per_block
        m, n = min(shape.m, tile_m + shape.m % tile_m), min(shape.n, tile_n + shape.n % tile_n)
        return GemmShape(m, n, shape.k, min(shape.batch, 2))

    def _why_beyond_limits(self, shape: GemmShape, split_k: int) -> Violation | None:
        refusal = why_not_gemm(self.limits, self.problem(shape, split_k))
        return Violation(*refusal) if refusal else None

    def _why_no_split(self, shape: GemmShape, parts: int) -> Violation | None:
        if parts == 1:
            return None
        if self.why_no_atomics:
            return Violation("split-k", self.why_no_atomics)
        if not self.pads_k and shape.k % (parts * self.k_per_block):
            return Violation(
                "split-k",
                f"K = {shape.k} is not a multiple of split_k * k_per_block = "
                f"{parts} * {self.k_per_block}, and isn't padded",
            )
        part = divide_up(shape.k, parts * self.split_k_step) * self.split_k_step
        if part * (parts - 1) >= shape.k:
            text = f"K = {shape.k} leaves nothing for the last of {parts} parts"
            return Violation("split-k", text)
        return None
