"""The limits of the two GEMMs of a mixture of experts.

Stage 1 takes a row for each token, and gives one for each of its `topk` experts. Stage 2 takes
those, and adds them into the token's row.
"""

from typing import NamedTuple

from .common import MOST_BYTES, MOST_INDEX, Refusal, round_up
from .extremes import largest, smallest

# A sorted id has its token in 24 bits, and its place among the token's experts in the 7 above.
MOST_TOKENS = (1 << 24) - 1
MOST_TOPK = 127
# With these, the blocks of sorted rows are fewer than the 65,536 that a grid may have along y.
MOST_EXPERTS = 1 << 15
MOST_ROWS = 1 << 19


class MoeKernel(NamedTuple):
    """What the limits and the launcher need to know of an instance."""

    is_stage1: bool
    m_per_block: int
    n_multiple: int
    k_per_block: int
    granule: int
    """Both widths of a layer are padded with zeros to a multiple of this."""
    a_bytes: int
    c_bytes: int
    most_weights: int
    """The elements of all experts that its `IndexType` can reach."""
    rows_per_scale: int = 0
    """In A, if that is quantized. 0 stands for all, as for `k_per_scale`."""
    k_per_scale: int = 0


class MoeLayer(NamedTuple):
    tokens: int
    model_dim: int
    inter_dim: int
    experts: int
    topk: int


class MoeGemm(NamedTuple):
    """As CK's argument has it. In stage 1, the gate and the up weights each have `n` rows."""

    tokens: int
    topk: int
    n: int
    k: int
    lda: int
    ldc: int


def moe_gemm(kernel: MoeKernel, layer: MoeLayer) -> MoeGemm:
    model_dim = round_up(layer.model_dim, kernel.granule)
    inter_dim = round_up(layer.inter_dim, kernel.granule)
    n = inter_dim if kernel.is_stage1 else model_dim
    k = model_dim if kernel.is_stage1 else inter_dim
    return MoeGemm(layer.tokens, layer.topk, n, k, k, n)


def weights_of_an_expert(kernel: MoeKernel, gemm: MoeGemm) -> int:
    return gemm.n * gemm.k * (2 if kernel.is_stage1 else 1)


def why_not_moe_gemm(kernel: MoeKernel, gemm: MoeGemm) -> Refusal | None:
    if smallest(gemm.tokens, gemm.topk, gemm.n, gemm.k) < 1:
        return Refusal("size", "a size is less than 1")
    if gemm.lda != gemm.k or gemm.ldc != gemm.n:
        return Refusal("stride", "CK finds a row by its length, so A and C can have no gaps")
    if gemm.n % kernel.n_multiple != 0 or gemm.k % kernel.k_per_block != 0:
        return Refusal("padding", "a width of the layer ends in a partial tile")
    if gemm.tokens > MOST_TOKENS or gemm.topk > MOST_TOPK:
        return Refusal("size", "a sorted id has room for 2^24 tokens and a topk of 127")
    # The rows that pad a block name one token more, and must land past the end of each tensor.
    of_tokens = gemm.tokens + 1
    of_experts = of_tokens * gemm.topk + 1
    if (of_tokens if kernel.is_stage1 else of_experts) * gemm.k * kernel.a_bytes > MOST_BYTES:
        return Refusal("size", "A spans more than 2 GB")
    if (of_experts if kernel.is_stage1 else of_tokens) * gemm.n * kernel.c_bytes > MOST_BYTES:
        return Refusal("size", "C spans more than 2 GB")
    if weights_of_an_expert(kernel, gemm) * kernel.a_bytes > MOST_INDEX:
        return Refusal("size", "one expert's weights span 2 GB or more")
    return None


def tokens_at_once(kernel: MoeKernel, layer: MoeLayer) -> int:
    """The launcher runs a layer in pieces of so many tokens, the same in both stages."""
    widest = round_up(largest(layer.model_dim, layer.inter_dim), kernel.granule)
    rows = smallest(MOST_BYTES // (widest * largest(kernel.a_bytes, kernel.c_bytes)), MOST_ROWS)
    return largest((rows - 2) // layer.topk - 1, 1)


def why_not_moe(kernel: MoeKernel, layer: MoeLayer) -> Refusal | None:
    gemm = moe_gemm(kernel, layer)
    if layer.experts > MOST_EXPERTS:
        return Refusal("size", "there are more than 32,768 experts")
    if layer.experts * weights_of_an_expert(kernel, gemm) > kernel.most_weights:
        return Refusal("size", "the experts have more weights than its index_dtype can count")
    if layer.tokens > tokens_at_once(kernel, layer):
        return Refusal("size", "there are too many tokens for one launch")
    return why_not_moe_gemm(kernel, gemm)
