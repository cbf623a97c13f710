"""The constants of the cost model for a mixture of experts."""

from collections.abc import Iterable
from typing import Any

from ck_gen.ck.gpus import Gpu
from ck_gen.problems.cost import Cost, Tile
from ck_gen.problems.shape import GemmSizes


class MoeCost(Cost):
    _LOAD_BYTES_PER_CYCLE = 28
    _STORE_BYTES_PER_CYCLE = 256
    _CYCLES_TO_WAIT_FOR_A_LOAD = 240
    _CYCLES_TO_START = 1000
    _SHARE_OF_PEAK = 1 / 3

    def __init__(self, tile: Tile, gpu: Gpu) -> None:
        super().__init__(tile, gpu)
        self._stage = tile.stage

    def _fitted(self, tile: Tile, multiply_at_peak: float) -> dict[str, Any]:
        return {
            "start": self._CYCLES_TO_START,
            "multiply": multiply_at_peak / self._SHARE_OF_PEAK,
            "load": tile.step_bytes / self._LOAD_BYTES_PER_CYCLE,
            "wait": self._CYCLES_TO_WAIT_FOR_A_LOAD,
            "store": tile.m * tile.n * tile.c_bytes / self._STORE_BYTES_PER_CYCLE,
            "has_uneven_rows": True,
        }

    def cycles(self, gemms: Iterable[GemmSizes], parts: int = 1) -> float:
        """Of a layer's two GEMMs, that of the tile's stage counts."""
        first, *others = gemms
        return super().cycles(others if self._stage == 2 and others else [first], parts)
