"""The limits of a GEMM: C = op(A B, D...), where A is m x k and B is k x n."""

from typing import NamedTuple

from .common import MOST_BYTES, MOST_INDEX, Refusal, round_up
from .extremes import largest, smallest


class Matrix(NamedTuple):
    element_bytes: int
    is_row_major: bool
    per_byte: int = 1
    """The elements that share a byte, if CK addresses them in packs."""


class GemmKernel(NamedTuple):
    """What the limits need to know of an instance."""

    a: Matrix
    b: Matrix
    c: Matrix
    m_per_block: int
    n_per_block: int
    k_multiple: int = 1
    c_vector: int = 1
    takes_split_k: bool = False
    has_nonlinear_epilogue: bool = False
    is_b_rearranged: bool = False
    """Whether B is permuted or preshuffled."""
    is_b_in_pairs: bool = False
    """Whether two elements of B share a byte."""
    n_multiple: int = 1
    packed_size: int = 1
    """The elements along K that CK's argument counts as one."""


class GemmProblem(NamedTuple):
    """A leading dimension counts the elements from one row to the next, or one column."""

    m: int
    n: int
    k: int
    batch: int
    split_k: int
    lda: int
    ldb: int
    ldc: int
    batch_stride_c: int


def line_length(matrix: Matrix, rows: int, columns: int) -> int:
    """The leading dimension of a matrix without gaps."""
    return columns if matrix.is_row_major else rows


def line_count(matrix: Matrix, rows: int, columns: int) -> int:
    return rows if matrix.is_row_major else columns


def matrix_bytes(matrix: Matrix, rows: int, columns: int, ld: int) -> int:
    """From its first element to its last."""
    last_line = (line_count(matrix, rows, columns) - 1) * ld
    elements = last_line + line_length(matrix, rows, columns)
    return elements * matrix.element_bytes // matrix.per_byte


def most_bytes(matrix: Matrix) -> int:
    """CK also counts the elements, in 32 bits with a sign."""
    return MOST_INDEX if matrix.element_bytes == 1 else MOST_BYTES


def packed_gemm(
    kernel: GemmKernel, m: int, n: int, k: int, batch: int, split_k: int
) -> GemmProblem:
    lda = line_length(kernel.a, m, k)
    ldb = line_length(kernel.b, k, n)
    ldc = line_length(kernel.c, m, n)
    return GemmProblem(m, n, k, batch, split_k, lda, ldb, ldc, m * n)


def why_bad_strides(kernel: GemmKernel, gemm: GemmProblem) -> Refusal | None:
    if gemm.lda < 0 or gemm.ldb < 0 or gemm.ldc < 0:
        return Refusal("stride", "a leading dimension is negative")
    has_lines = line_count(kernel.c, gemm.m, gemm.n) > 1
    if has_lines and gemm.ldc < line_length(kernel.c, gemm.m, gemm.n):
        return Refusal("stride", "ldc is so small that C overlaps itself")
    if kernel.is_b_rearranged and gemm.ldb != line_length(kernel.b, gemm.k, gemm.n):
        return Refusal("stride", "a permuted or preshuffled B can have no gaps")
    if kernel.is_b_in_pairs and gemm.ldb % 2 == 1:
        return Refusal("stride", "an int4 B needs an even ldb")
    return None


def why_large_matrix(kernel: GemmKernel, gemm: GemmProblem) -> Refusal | None:
    # CK's own check counts a repeated row each time, and so must this one.
    packed = packed_gemm(kernel, gemm.m, gemm.n, gemm.k, gemm.batch, gemm.split_k)
    if matrix_bytes(kernel.a, gemm.m, gemm.k, largest(gemm.lda, packed.lda)) > most_bytes(kernel.a):
        return Refusal("size", "A spans more than 2 GB")
    if matrix_bytes(kernel.b, gemm.k, gemm.n, largest(gemm.ldb, packed.ldb)) > most_bytes(kernel.b):
        return Refusal("size", "B spans more than 2 GB")
    if matrix_bytes(kernel.c, gemm.m, gemm.n, gemm.ldc) > most_bytes(kernel.c):
        return Refusal("size", "C spans more than 2 GB")
    # From 2 GB on, the skipped stores of a partial tile wrap around and land inside C.
    rows = round_up(gemm.m, kernel.m_per_block)
    columns = round_up(gemm.n, kernel.n_per_block)
    if matrix_bytes(kernel.c, rows, columns, gemm.ldc) > MOST_BYTES:
        return Refusal("size", "in whole tiles, C spans more than 2 GB")
    return None


def why_no_split(kernel: GemmKernel, gemm: GemmProblem) -> Refusal | None:
    """CK clears C as one run of memory, and then each part adds its own result atomically."""
    if not kernel.takes_split_k:
        return Refusal("split-k", "its kernels can't add the parts of a split K")
    if kernel.has_nonlinear_epilogue:
        return Refusal("split-k", "c_op is not linear, and each part of K would pass through it")
    if kernel.c.element_bytes == 2 and kernel.c_vector == 1:
        return Refusal("split-k", "c_vector = 1 adds single 16-bit values, but atomics take pairs")
    elements = gemm.m * gemm.n
    has_gaps = matrix_bytes(kernel.c, gemm.m, gemm.n, gemm.ldc) != elements * kernel.c.element_bytes
    if has_gaps or (gemm.batch > 1 and gemm.batch_stride_c != elements):
        return Refusal("split-k", "C has gaps, and split-K would clear them instead of C")
    if gemm.batch * elements > MOST_INDEX:
        return Refusal("split-k", "split-K can't clear a batch of 2^31 elements or more")
    if kernel.is_b_rearranged and gemm.n % kernel.n_per_block != 0:
        return Refusal("split-k", "a partial tile along N would read past the end of a permuted B")
    return None


def why_not_gemm(kernel: GemmKernel, gemm: GemmProblem) -> Refusal | None:
    if smallest(gemm.m, gemm.n, gemm.k, gemm.batch, gemm.split_k) < 1:
        return Refusal("size", "a size is less than 1")
    if largest(gemm.m, gemm.n, gemm.k, gemm.batch, gemm.lda, gemm.ldb, gemm.ldc) > MOST_INDEX:
        return Refusal("size", "a size or a leading dimension needs more than 32 bits")
    if gemm.k % kernel.k_multiple != 0:
        return Refusal("padding", "K ends in a partial tile, which it would leave out")
    if gemm.n % kernel.n_multiple != 0:
        return Refusal("padding", "N ends within a block of B or of its scales")
    if refusal := why_bad_strides(kernel, gemm):
        return refusal
    if refusal := why_large_matrix(kernel, gemm):
        return refusal
    if gemm.split_k > 1:
        return why_no_split(kernel, gemm)
    return None


def why_not_gemm_d(d: Matrix, gemm: GemmProblem, ldd: int) -> Refusal | None:
    """A leading dimension of 0 repeats one row, or one column."""
    if ldd < 0:
        return Refusal("stride", "a leading dimension is negative")
    if matrix_bytes(d, gemm.m, gemm.n, ldd) > MOST_BYTES:
        return Refusal("size", "a D spans more than 2 GB")
    return None
