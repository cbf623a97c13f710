"""The limits of a grouped GEMM. Its groups share one size, whose parts only the GPU knows."""

from typing import NamedTuple

from .common import Refusal
from .gemm import GemmKernel, GemmProblem, why_not_gemm
from .gemm_pieces import GemmSteps, gemm_piece

MOST_GROUPS = 1 << 16


class GemmAxes(NamedTuple):
    m: bool
    n: bool
    k: bool


def longest_group(kernel: GemmKernel, gemm: GemmProblem, ragged: GemmAxes) -> GemmProblem:
    """The launcher cuts M or N into windows of this size, and a group into its part of each."""
    along_m = kernel.m_per_block if ragged.m else 0
    along_n = kernel.n_per_block if ragged.n else 0
    piece = gemm_piece(kernel, GemmSteps(0, along_m, along_n, 0), gemm)
    return GemmProblem(piece.m, piece.n, piece.k, 1, 1, gemm.lda, gemm.ldb, gemm.ldc, 0)


def why_not_grouped_gemm(
    kernel: GemmKernel, takes_any: GemmAxes, gemm: GemmProblem, ragged: GemmAxes
) -> Refusal | None:
    """`gemm` has the sum of the groups along the ragged size."""
    if ragged.m and not takes_any.m:
        return Refusal("groups", "a group may have any M, which its padding or its vectors refuse")
    if ragged.n and not takes_any.n:
        return Refusal("groups", "a group may have any N, which its padding or its vectors refuse")
    if ragged.k and not takes_any.k:
        return Refusal(
            "groups", "a group may have any K, which its padding, vectors or pipeline refuse"
        )
    return why_not_gemm(kernel, longest_group(kernel, gemm, ragged))
