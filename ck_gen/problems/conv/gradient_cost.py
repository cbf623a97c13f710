"""The form of the cost model for the two gradients of a convolution."""

import abc
import math
from typing import NamedTuple

from ck_gen.problems.cost import Cost, Tile, slowdown_of_loads

_USUAL_THREADS_AND_SIDES = (128, 64, 64)
# These two were fitted to weight gradients. No measured data gradient has a split.
_CYCLES_TO_SPLIT = 720
_CYCLES_TO_ADD_AN_ELEMENT = 0.0084


class Fit(NamedTuple):
    """Only the winners were measured, and no times. So only the ratios of these mean anything."""

    cycles_to_start: float
    load_bytes_per_cycle: float
    store_bytes_per_cycle: float
    share_of_peak: float
    weight_of_b_loads: float
    cycles_to_wait_for_a_load: float
    cycles_for_each_byte_of_a_thread: float
    share_if_pointwise: float
    """Of the loading and the waiting, since a 1x1 filter has simpler addresses."""
    factors_in_f32: tuple[float, float, float]
    """For the multiplying, the loading and the waiting."""
    powers: tuple[float, float, float]
    """A block's time also grows with these powers of its threads, its M and its N."""
    overlap: float
    penalty: float = 1
    partial_tile_penalty: float = 1
    blocks_to_fill: float = 1


class GradientCost(Cost):
    @staticmethod
    def sizes_to_vary(tile: Tile) -> tuple[int, ...]:
        return tile.m, tile.n

    @abc.abstractmethod
    def _fit(self, tile: Tile) -> Fit: ...

    def _fitted(self, tile: Tile, multiply_at_peak: float) -> dict[str, float]:
        fit = self._fit(tile)
        of_a = tile.m * tile.k * tile.a_bytes * math.sqrt(slowdown_of_loads(tile.a_vector_bytes))
        of_b = tile.n * tile.k * tile.b_bytes * math.sqrt(slowdown_of_loads(tile.b_vector_bytes))
        load = (of_a + of_b * fit.weight_of_b_loads) / fit.load_bytes_per_cycle
        of_a_thread = tile.step_bytes / tile.threads * fit.cycles_for_each_byte_of_a_thread
        wait = fit.cycles_to_wait_for_a_load + of_a_thread
        if tile.is_pointwise:
            load, wait = load * fit.share_if_pointwise, wait * fit.share_if_pointwise
        to_multiply, to_load, to_wait = fit.factors_in_f32 if tile.a_bytes >= 4 else (1, 1, 1)
        sizes = zip((tile.threads, tile.m, tile.n), _USUAL_THREADS_AND_SIDES, strict=True)
        factors = map(pow, (size / usual for size, usual in sizes), fit.powers)
        return {
            "start": fit.cycles_to_start,
            "multiply": multiply_at_peak / fit.share_of_peak * to_multiply,
            "load": load * to_load,
            "wait": wait * to_wait,
            "store": tile.m * tile.n * tile.c_bytes / fit.store_bytes_per_cycle,
            "penalty": fit.penalty * math.prod(factors),
            "partial_tile_penalty": fit.partial_tile_penalty,
            "to_split": _CYCLES_TO_SPLIT,
            "to_add": _CYCLES_TO_ADD_AN_ELEMENT,
            "blocks_to_fill": fit.blocks_to_fill,
            "overlap": fit.overlap,
        }
