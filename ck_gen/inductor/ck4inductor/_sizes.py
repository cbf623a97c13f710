"""Inductor's problem in the terms of the limits."""

from __future__ import annotations

import functools

from ._limits import conv, conv_tensors, gemm
from ._problem import Operand, Problem

# Thousands of ops have a few dozen tiles between them, and a dynamic size is slow to reckon with.
_TILES = 256


@functools.lru_cache(_TILES)
def is_gemm_within_limits(problem: Problem, m_per_block: int, n_per_block: int) -> bool:
    a, b, *others = problem.inputs
    c = problem.output
    *batch, m, n = c.size
    kernel = gemm.GemmKernel(_matrix(a), _matrix(b), _matrix(c), m_per_block, n_per_block)
    lda, ldb, ldc = map(_leading_dimension, (a, b, c))
    sizes = gemm.GemmProblem(m, n, a.size[-1], batch[0] if batch else 1, 1, lda, ldb, ldc, m * n)
    if gemm.why_not_gemm(kernel, sizes):
        return False
    has_bias = len(others) % 2 == 1  # it follows both scales
    if has_bias and len((bias := others[-1]).size) > 1:
        return not gemm.why_not_gemm_d(_matrix(bias), sizes, _leading_dimension(bias))
    return True


def _matrix(operand: Operand) -> gemm.Matrix:
    return gemm.Matrix(operand.element_bytes, operand.layout == "Row")


def _leading_dimension(operand: Operand) -> int:
    stride: int = operand.stride[-2 if operand.layout == "Row" else -1]
    return stride


@functools.lru_cache(_TILES)
def is_convolution_within_limits(
    problem: Problem, m_per_block: int, n_per_block: int, k_per_block: int, is_transposed: bool
) -> bool:
    """Its tensors are packed, so only their sizes count."""
    a, b, *_ = problem.inputs
    c = problem.output
    kernel = conv.ConvKernel(
        a_bytes=a.element_bytes,
        b_bytes=b.element_bytes,
        c_bytes=c.element_bytes,
        m_per_block=m_per_block,
        n_per_block=n_per_block,
        k_per_block=k_per_block,
        is_channels_first=is_transposed,
        is_transposed_first=is_transposed,
        splits_batch=not is_transposed,
        limits_matrices=True,
    )
    unused = conv_tensors.Slide(1, 1, 0, 1, 1)  # only a kernel that cuts images reads these
    sizes = conv_tensors.ConvProblem(
        _packed(a, is_channels_first=is_transposed),
        _packed(b, is_channels_first=False),
        _packed(c, is_channels_first=is_transposed),
        conv_tensors.Piece(unused, unused, unused),
    )
    return not conv.why_not_conv(kernel, sizes)


def _packed(operand: Operand, *, is_channels_first: bool) -> conv_tensors.Tensor:
    n, c, *image = operand.size
    d, h, w = (1, *image)[-3:]
    if is_channels_first:
        strides = conv_tensors.Axes(0, c * d * h * w, d * h * w, h * w, w, 1)
    else:
        strides = conv_tensors.Axes(0, c * d * h * w, 1, h * w * c, w * c, c)
    return conv_tensors.Tensor(conv_tensors.Axes(1, n, c, d, h, w), strides)
