"""The constants of the cost model for convolutions."""

from typing import ClassVar, NamedTuple

from ck_gen.problems.cost import Cost, Tile, slowdown_of_loads


class _Loop(NamedTuple):
    cycles_to_start: float
    load_bytes_per_cycle: float
    store_bytes_per_cycle: float


class ConvCost(Cost):
    """A convolution works out an address for each load of its input, so loads weigh more."""

    _LOOPS: ClassVar = {
        "v3": _Loop(cycles_to_start=3700, load_bytes_per_cycle=17.5, store_bytes_per_cycle=5.6),
        "classic": _Loop(cycles_to_start=4900, load_bytes_per_cycle=12, store_bytes_per_cycle=50),
    }
    _PENALTY_FOR_PIECES = 2
    _SHARE_OF_PEAK = 0.5
    _WEIGHT_OF_B_LOADS = 0.6
    _CYCLES_TO_WAIT_FOR_A_LOAD = 150
    _CYCLES_FOR_EACH_BYTE_OF_A_THREAD = 10.5

    def _fitted(self, tile: Tile, multiply_at_peak: float) -> dict[str, float]:
        loop = self._LOOPS["v3" if tile.loop == "v3" else "classic"]
        of_a = tile.m * tile.k * tile.a_bytes * slowdown_of_loads(tile.a_vector_bytes)
        of_b = tile.n * tile.k * tile.b_bytes * slowdown_of_loads(tile.b_vector_bytes)
        of_a_thread = tile.step_bytes / tile.threads
        return {
            "start": loop.cycles_to_start,
            "multiply": multiply_at_peak / self._SHARE_OF_PEAK,
            "load": (of_a + of_b * self._WEIGHT_OF_B_LOADS) / loop.load_bytes_per_cycle,
            "wait": self._CYCLES_TO_WAIT_FOR_A_LOAD
            + of_a_thread * self._CYCLES_FOR_EACH_BYTE_OF_A_THREAD,
            "store": tile.m * tile.n * tile.c_bytes / loop.store_bytes_per_cycle,
            "penalty": self._PENALTY_FOR_PIECES if tile.loop == "classic in pieces" else 1,
        }
