"""Turn the cost model's cycles into microseconds on a card, and say what bounds them."""

import math
from typing import Literal, NamedTuple

from ck_gen.problems.cost import Cost
from ck_gen.problems.cycles import blocks_of
from ck_gen.problems.shape import Shape

Bound = Literal["arithmetic", "memory", "too few blocks", "padding"]

_SHARE_OF_BANDWIDTH = 0.83  # fitted with the GEMMs' constants
# CK reads and writes each of three tensors once more, in a kernel of its own. No time checks this.
_US_TO_LAUNCH_TRANSPOSES = 3 * 2.6
_WASTE_THAT_BOUNDS = 1.5
"""Idle units or padding are named as the bound once they stretch the time by this factor."""
_PLENTY = 4096
"""So many copies of a problem fill any GPU."""


class Estimate(NamedTuple):
    """What the model expects of one call. None of it is a measurement."""

    us: float
    bound: Bound
    share_of_peak: float
    """Of the card's arithmetic or of its bandwidth, whichever it uses more of."""
    flops: float
    bytes: float


def estimated_us(cost: Cost, shape: Shape, parts: int = 1) -> float:
    us = cost.fit.launch_us + _kernel_us(cost, shape, cost.cycles(cost.gemms_of(shape), parts))
    if cost.tile.is_transposed_first:
        us += _US_TO_LAUNCH_TRANSPOSES + 2 * _memory_us(cost, shape) / _SHARE_OF_BANDWIDTH
    return us


def estimate(cost: Cost, shape: Shape, parts: int = 1) -> Estimate:
    us = estimated_us(cost, shape, parts)
    bound = _bound(cost, shape, parts)
    flops = 2 * _products(cost, shape)
    return Estimate(us, bound, roofline_us(cost, shape) / us, flops, cost.bytes_of(shape))


def roofline_us(cost: Cost, shape: Shape) -> float:
    """The least time that the card's peaks allow."""
    return max(_arithmetic_us(cost, _products(cost, shape)), _memory_us(cost, shape))


def _kernel_us(cost: Cost, shape: Shape, cycles: float) -> float:
    """The blocks and the memory's bus work at once, but don't hide each other wholly."""
    card = cost.gpu.card
    of_blocks = cycles / (card.peak_mhz * card.share_of_clock)
    modelled = math.hypot(of_blocks, _memory_us(cost, shape) / _SHARE_OF_BANDWIDTH)
    return max(modelled, _arithmetic_us(cost, _products(cost, shape)))


def _bound(cost: Cost, shape: Shape, parts: int) -> Bound:
    gemms = cost.gemms_of(shape)
    copies = [gemm._replace(batch=gemm.batch * _PLENTY) for gemm in gemms]
    as_it_is = _kernel_us(cost, shape, cost.cycles(gemms, parts))
    on_a_full_gpu = _kernel_us(cost, shape, cost.cycles(copies) / _PLENTY)
    if as_it_is > _WASTE_THAT_BOUNDS * on_a_full_gpu:
        return "too few blocks"
    padded = _padded_products(cost, shape)
    if _memory_us(cost, shape) > _arithmetic_us(cost, padded):
        return "memory"
    if padded > _WASTE_THAT_BOUNDS * _products(cost, shape):
        return "padding"
    return "arithmetic"


def _products(cost: Cost, shape: Shape) -> float:
    return sum(map(math.prod, cost.gemms_of(shape)))


def _padded_products(cost: Cost, shape: Shape) -> float:
    tile = cost.tile
    return sum(
        blocks_of(cost.constants, m, n, batch) * tile.m * tile.n * math.ceil(k / tile.k) * tile.k
        for m, n, k, batch in cost.gemms_of(shape)
    )


def _arithmetic_us(cost: Cost, products: float) -> float:
    return 2 * products / (cost.gpu.peak_tflops(cost.tile.compute_dtype) * 1e6)


def _memory_us(cost: Cost, shape: Shape) -> float:
    return cost.bytes_of(shape) / (cost.gpu.card.gb_per_s * 1e3)
