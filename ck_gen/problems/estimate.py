"""Turn the cost model's cycles into microseconds on a card, and say what bounds them."""

import math
from typing import Literal, NamedTuple

from ck_gen.problems.cost import Cost
from ck_gen.problems.cycles import blocks_of
from ck_gen.problems.shape import GemmSizes, Shape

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


class Work:
    """What a tile has to do for a shape, and the least time that the card's peaks allow for it."""

    def __init__(self, cost: Cost, shape: Shape) -> None:
        self._cost, self._gemms, self._card = cost, cost.gemms_of(shape), cost.gpu.card
        self._flops = 2 * sum(map(math.prod, self._gemms))
        self._bytes = cost.bytes_of(shape)
        self._flops_per_us = cost.gpu.peak_tflops(cost.tile.compute_dtype) * 1e6
        self._arithmetic_us = self._flops / self._flops_per_us
        self._memory_us = self._bytes / (self._card.gb_per_s * 1e3)

    @property
    def roofline_us(self) -> float:
        return max(self._arithmetic_us, self._memory_us)

    def estimated_us(self, parts: int = 1) -> float:
        return self._kernel_us(self._cost.cycles(self._gemms, parts)) + self._other_us()

    def estimate(self, parts: int = 1) -> Estimate:
        kernel_us = self._kernel_us(self._cost.cycles(self._gemms, parts))
        us = kernel_us + self._other_us()
        return Estimate(us, self._bound(kernel_us), self.roofline_us / us, self._flops, self._bytes)

    def _kernel_us(self, cycles: float) -> float:
        """The blocks and the memory's bus work at once, but don't hide each other wholly."""
        of_blocks = cycles / (self._card.peak_mhz * self._card.share_of_clock)
        modelled = math.hypot(of_blocks, self._memory_us / _SHARE_OF_BANDWIDTH)
        return max(modelled, self._arithmetic_us)

    def _other_us(self) -> float:
        us = self._cost.fit.launch_us
        if self._cost.tile.is_transposed_first:
            us += _US_TO_LAUNCH_TRANSPOSES + 2 * self._memory_us / _SHARE_OF_BANDWIDTH
        return us

    def _bound(self, kernel_us: float) -> Bound:
        copies = [GemmSizes(m, n, k, batch * _PLENTY) for m, n, k, batch in self._gemms]
        if kernel_us > _WASTE_THAT_BOUNDS * self._kernel_us(self._cost.cycles(copies) / _PLENTY):
            return "too few blocks"
        padded_flops = sum(map(self._padded_flops, self._gemms))
        if self._memory_us > padded_flops / self._flops_per_us:
            return "memory"
        return "padding" if padded_flops > _WASTE_THAT_BOUNDS * self._flops else "arithmetic"

    def _padded_flops(self, gemm: GemmSizes) -> float:
        tile = self._cost.constants
        blocks, steps = blocks_of(tile, gemm.m, gemm.n, gemm.batch), math.ceil(gemm.k / tile.k)
        return 2 * blocks * steps * tile.m * tile.n * tile.k
