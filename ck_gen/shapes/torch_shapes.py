"""The shapes of PyTorch's matrix products. Each function takes a result and the arguments."""

import math
from typing import Any

import torch

from ck_gen.problems.gemm.shape import GemmShape
from ck_gen.problems.grouped_gemm.shape import GroupedGemmShape
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature_text import normal_dtype
from ck_gen.shapes.skipped import SkipError
from ck_gen.shapes.words import bias_word, scaled_sum_words

# The rows and the K that one factor serves, by PyTorch's `ScalingType`. 0 stands for all.
_RECIPES = [(0, 0), (1, 0), (1, 16), (1, 32), (1, 128), (128, 128)]


def gemm(c: Any, a: Any, b: Any, *_: Any, **__: Any) -> GemmShape:
    return _gemm(a, b, c, words=[])


def gemm_with_addend(c: Any, addend: Any, a: Any, b: Any, *_: Any, **keywords: Any) -> GemmShape:
    alpha, beta = keywords.get("alpha", 1), keywords.get("beta", 1)
    words = scaled_sum_words(alpha, beta, str(addend.dtype), str(c.dtype))
    if words and beta and addend.shape[-1:] != c.shape[-1:]:
        raise SkipError("a GEMM whose addend repeats along N")
    if "use_gelu" in keywords:
        words.append("FastGelu" if keywords["use_gelu"] else "Relu")
    return _gemm(a, b, c, words)


def scaled_gemm(
    c: Any, a: Any, b: Any, a_scales: Any, b_scales: Any, bias: Any = None, *_: Any, **__: Any
) -> GemmShape:
    """PyTorch tells the kind of scales by their type and their sizes."""
    k = _depth(a)
    if a_scales.dtype == torch.float8_e8m0fnu:
        blocks = [(1, 32)] * 2
    elif a_scales.dtype != torch.float32:
        blocks = [(1, 16)] * 2
    elif a_scales.numel() == b_scales.numel() == 1:
        blocks = [(0, 0)] * 2
    else:
        blocks = [
            _block_of(a_scales.shape, a.shape[0], k),
            _block_of(b_scales.shape[::-1], b.shape[1], k),
        ]
    return _scaled(a, b, c, blocks, [a_scales, b_scales], bias)


def scaled_gemm_v2(c: Any, a: Any, b: Any, *arguments: Any, **keywords: Any) -> GemmShape:
    a_scales, a_recipes, _, b_scales, b_recipes, _, bias, *_ = arguments
    if len(a_recipes) > 1 or len(b_recipes) > 1:
        raise SkipError("a GEMM with two levels of scales")
    blocks = [_RECIPES[recipe] for recipe in (*a_recipes, *b_recipes)]
    return _scaled(a, b, c, blocks, [*a_scales, *b_scales], bias)


def grouped_gemm(c: Any, a: Any, b: Any, offs: Any = None, *_: Any, **__: Any) -> Shape:
    """The size that a matrix without a batch has beyond the other's is divided among the groups."""
    if offs is None:
        return _gemm(a, b, c, words=[])
    of_a, of_b, of_c = (each[0] if each.dim() == 3 else each for each in (a, b, c))
    one = _gemm(of_a, of_b, of_c, words=[])
    ragged = "M" if b.dim() == 3 else "N" if a.dim() == 3 else "K"
    sizes = one.m, one.n, one.k, len(offs)
    return GroupedGemmShape(*sizes, ragged, dtype=one.dtype, layout=one.layout)


def _block_of(sizes: Any, rows: int, k: int) -> tuple[int, int]:
    if tuple(sizes) == (rows, 1):
        return 1, 0
    for block_rows in (1, 128):
        if tuple(sizes) == (math.ceil(rows / block_rows), math.ceil(k / 128)):
            return block_rows, 128
    raise SkipError("a GEMM with scales of an unknown kind")


def _scaled(
    a: Any, b: Any, c: Any, blocks: list[tuple[int, int]], scales: list[Any], bias: Any
) -> GemmShape:
    (m, k), (n, b_k) = blocks
    if k != b_k or (not k and m != n):
        raise SkipError("a GEMM with scales of two kinds")
    words = [f"scale{m}x{n}x{k}" if k else "rowwise" if m else "tensorwise"]
    if k and any(each.dtype != torch.float32 for each in scales):
        words += [normal_dtype(str(each.dtype)) for each in scales]
    if bias is not None:
        words.append(bias_word(str(bias.dtype), str(c.dtype)))
    return _gemm(a, b, c, words)


def _depth(a: Any) -> int:
    """An element of PyTorch's fp4 holds two values."""
    return int(a.shape[-1]) * (2 if str(a.dtype).endswith("_x2") else 1)


def _gemm(a: Any, b: Any, c: Any, words: list[str]) -> GemmShape:
    *batch, m, _ = a.shape
    # One B for the whole batch is a linear layer's weights, if A's rows follow each other.
    if batch and b.stride(0) == 0 and a.is_contiguous():
        batch, m = [], m * math.prod(batch)
    # A matrix of one row or column has both layouts, and counts as a linear layer's would.
    a_layout = "c" if a.stride(-2) == 1 and a.stride(-1) != 1 and m > 1 else "r"
    b_layout = "c" if b.stride(-2) == 1 else "r"
    c_layout = "c" if c.stride(-2) == 1 and c.stride(-1) != 1 and m > 1 else "r"
    return GemmShape(
        m,
        b.shape[-1],
        _depth(a),
        math.prod(batch),
        lda=_leading_dimension(a, a_layout),
        ldb=_leading_dimension(b, b_layout),
        ldc=_leading_dimension(c, c_layout),
        dtype="+".join([f"{a.dtype}/{b.dtype}/{c.dtype}", *words]),
        layout=a_layout + b_layout + c_layout,
    )


def _leading_dimension(matrix: Any, layout: str) -> int | None:
    """None without gaps, and for strides that BLAS can't take, where PyTorch makes a copy."""
    outer, inner = (-2, -1) if layout == "r" else (-1, -2)
    has_gaps = matrix.shape[outer] > 1 and matrix.stride(outer) > matrix.shape[inner]
    if not has_gaps or matrix.stride(inner) != 1:
        return None
    return int(matrix.stride(outer)) * (2 if str(matrix.dtype).endswith("_x2") else 1)
