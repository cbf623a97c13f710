"""How the launcher cuts a GEMM that is too large for one kernel into pieces."""

from typing import NamedTuple

from .common import MOST_INDEX, divide_up, round_up
from .extremes import largest, smallest
from .gemm import GemmKernel, GemmProblem, Matrix, line_length, most_bytes, why_large_matrix

MOST_BLOCKS_ALONG_Z = 65535  # a batch runs along that axis of the grid, and so does a split K


class GemmSteps(NamedTuple):
    """A piece starts at a multiple of these. 0 means that it can't be cut along that size."""

    batch: int
    m: int
    n: int
    k: int


class GemmPiece(NamedTuple):
    """The sizes of each piece but the last along a size, which may be smaller."""

    batch: int
    m: int
    n: int
    k: int


def even_piece(size: int, most: int, step: int) -> int:
    """The size of the fewest pieces of at most `most`. It is `size` itself if there are none."""
    if size <= most or step == 0 or most < step:
        return size
    count = divide_up(size, most // step * step)
    return round_up(divide_up(size, count), step)


def most_lines(matrix: Matrix, rows: int, columns: int, ld: int) -> int:
    line = largest(ld, line_length(matrix, rows, columns))
    return most_bytes(matrix) * matrix.per_byte // (matrix.element_bytes * line)


def gemm_piece(kernel: GemmKernel, steps: GemmSteps, gemm: GemmProblem) -> GemmPiece:
    """A piece keeps the leading dimensions, so only fewer lines make a matrix span less."""
    batch = even_piece(gemm.batch, MOST_BLOCKS_ALONG_Z // gemm.split_k, steps.batch)
    if not why_large_matrix(kernel, gemm):
        return GemmPiece(batch, gemm.m, gemm.n, gemm.k)
    rows = round_up(gemm.m, kernel.m_per_block)
    columns = round_up(gemm.n, kernel.n_per_block)
    of_a = most_lines(kernel.a, gemm.m, gemm.k, gemm.lda)
    of_b = most_lines(kernel.b, gemm.k, gemm.n, gemm.ldb)
    of_c = most_lines(kernel.c, rows, columns, gemm.ldc)
    tile = kernel.m_per_block if kernel.c.is_row_major else kernel.n_per_block
    of_c -= of_c % tile

    most_m = smallest(
        of_a if kernel.a.is_row_major else MOST_INDEX, of_c if kernel.c.is_row_major else MOST_INDEX
    )
    most_n = smallest(
        MOST_INDEX if kernel.b.is_row_major else of_b, MOST_INDEX if kernel.c.is_row_major else of_c
    )
    most_k = smallest(
        MOST_INDEX if kernel.a.is_row_major else of_a, of_b if kernel.b.is_row_major else MOST_INDEX
    )
    return GemmPiece(
        batch,
        even_piece(gemm.m, most_m, steps.m),
        even_piece(gemm.n, most_n, steps.n),
        even_piece(gemm.k, most_k, steps.k),
    )
