"""The constants of the cost model for GEMMs."""

from ck_gen.problems.cost import BlockCycles, Cost, Tile, slowdown_of_loads
from ck_gen.problems.shape import GemmSizes


class GemmCost(Cost):
    _LOAD_BYTES_PER_CYCLE = 64
    _STORE_BYTES_PER_CYCLE = 1.5
    _CYCLES_TO_WAIT_FOR_A_LOAD = 700
    _CYCLES_TO_START = 3000
    _PARTIAL_TILE_PENALTY = 1.2
    # No measurement has split-K, so these two are estimates: a launch, and the whole GPU's atomics.
    _CYCLES_TO_CLEAR_THE_OUTPUT = 5000
    _ATOMIC_BYTES_PER_CYCLE = 512

    def _block_cycles(self, tile: Tile, multiply_at_peak: float) -> BlockCycles:
        narrowness = slowdown_of_loads(min(tile.a_vector_bytes, tile.b_vector_bytes))
        return BlockCycles(
            start=self._CYCLES_TO_START,
            multiply=multiply_at_peak,
            load=self._step_bytes * narrowness / self._LOAD_BYTES_PER_CYCLE,
            wait=self._CYCLES_TO_WAIT_FOR_A_LOAD,
            store=tile.m * tile.n * tile.c_bytes / self._STORE_BYTES_PER_CYCLE,
        )

    def _cycles_of(self, gemm: GemmSizes, split_k: int) -> float:
        cycles = super()._cycles_of(gemm, split_k)
        if gemm.n % self._tile.n or gemm.k % self._tile.k:
            cycles *= self._PARTIAL_TILE_PENALTY
        if split_k > 1:
            added = gemm.batch * gemm.m * gemm.n * self._tile.c_bytes * split_k
            cycles += self._CYCLES_TO_CLEAR_THE_OUTPUT + added / self._ATOMIC_BYTES_PER_CYCLE
        return cycles
