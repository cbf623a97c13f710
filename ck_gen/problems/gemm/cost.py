"""The constants of the cost model for GEMMs."""

from ck_gen.problems.cost import Cost, Tile, slowdown_of_loads


class GemmCost(Cost):
    _LOAD_BYTES_PER_CYCLE = 64
    _STORE_BYTES_PER_CYCLE = 1.5
    _CYCLES_TO_WAIT_FOR_A_LOAD = 700
    _CYCLES_TO_START = 3000
    _PARTIAL_TILE_PENALTY = 1.2
    # No measurement has a split K, so these two are estimates: one more launch, which clears the
    # output or adds the parts, and the bytes of parts that the whole GPU adds in a cycle.
    _CYCLES_TO_SPLIT = 5000
    _ADDED_BYTES_PER_CYCLE = 512

    def _fitted(self, tile: Tile, multiply_at_peak: float) -> dict[str, float]:
        narrowness = slowdown_of_loads(min(tile.a_vector_bytes, tile.b_vector_bytes))
        return {
            "start": self._CYCLES_TO_START,
            "multiply": multiply_at_peak,
            "load": tile.step_bytes * narrowness / self._LOAD_BYTES_PER_CYCLE,
            "wait": self._CYCLES_TO_WAIT_FOR_A_LOAD,
            "store": tile.m * tile.n * tile.c_bytes / self._STORE_BYTES_PER_CYCLE,
            "partial_tile_penalty": self._PARTIAL_TILE_PENALTY,
            "to_split": self._CYCLES_TO_SPLIT,
            "to_add": tile.c_bytes / self._ADDED_BYTES_PER_CYCLE,
        }
