"""Small models of the time that a tile takes for a problem. They only order candidates.

The constants are fitted to measured winners; docs/benchmarks.md has the method and its limits.
"""

import abc
import math
from typing import ClassVar, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Tile
from ck_gen.families.shared.shapes import GemmShape

_COPIES_OF_INPUTS_IN_REGISTERS = 3
_OTHER_REGISTERS = 40
_EFFICIENT_VECTOR_BYTES = 8


def as_modelled(tile: Tile) -> Tile:
    """The same for two tiles that the models can't tell apart."""
    return tile._replace(
        a_vector_bytes=min(tile.a_vector_bytes, _EFFICIENT_VECTOR_BYTES),
        b_vector_bytes=min(tile.b_vector_bytes, _EFFICIENT_VECTOR_BYTES),
    )


def _narrowness(vector_bytes: float) -> float:
    return max(1, _EFFICIENT_VECTOR_BYTES / vector_bytes)


class _Block(NamedTuple):
    """The cycles of one block that has a compute unit to itself."""

    start: float
    multiply: float
    """In each step along K, as are `load` and `wait`."""
    load: float
    wait: float
    store: float


class Cost(abc.ABC):
    """Blocks run in rounds over the compute units. Each step multiplies, loads and waits."""

    def __init__(self, tile: Tile, gpu: Gpu) -> None:
        self._tile = tile
        self._units = gpu.compute_units
        self._simds = gpu.simds
        self._waves = tile.threads / gpu.wave_size
        self._step_bytes = (tile.m * tile.a_bytes + tile.n * tile.b_bytes) * tile.k

        in_registers = tile.m * tile.n + _COPIES_OF_INPUTS_IN_REGISTERS * self._step_bytes / 4
        registers = in_registers / tile.threads + _OTHER_REGISTERS
        waves_that_fit = gpu.vector_registers // registers * gpu.simds
        blocks_that_fit = min(gpu.lds_bytes // self._step_bytes, waves_that_fit // self._waves)
        self._occupancy = max(1, blocks_that_fit)

        products_per_cycle = gpu.f16_products_per_cycle * 2 / max(tile.a_bytes, tile.b_bytes)
        self._block = self._block_cycles(tile, tile.m * tile.n * tile.k / products_per_cycle)

    @abc.abstractmethod
    def _block_cycles(self, tile: Tile, multiply_at_peak: float) -> _Block: ...

    def blocks(self, shape: GemmShape) -> int:
        """A partial tile costs as much as a whole one."""
        tile, merged = self._tile, self._tile.merged_groups
        tiles = math.ceil(shape.m * merged / tile.m) * math.ceil(shape.n * merged / tile.n)
        return tiles * math.ceil(shape.batch / merged) * shape.split_k

    def cycles(self, shape: GemmShape) -> float:
        start, multiply, load, wait, store = self._block
        rounds = math.ceil(self.blocks(shape) / self._units)
        steps = math.ceil(shape.k / (self._tile.k * shape.split_k))
        # Blocks that share a compute unit fill its SIMDs, and hide each other's waiting.
        sharing = min(rounds, self._occupancy)
        busy_simds = min(1, sharing * self._waves / self._simds)
        step = math.hypot(multiply / busy_simds, load) + wait / sharing
        return rounds * (start / sharing + steps * step + store)


class GemmCost(Cost):
    _LOAD_BYTES_PER_CYCLE = 64
    _STORE_BYTES_PER_CYCLE = 1.5
    _CYCLES_TO_WAIT_FOR_A_LOAD = 700
    _CYCLES_TO_START = 3000
    _PARTIAL_TILE_PENALTY = 1.2
    # No measurement has split-K, so these two are estimates: a launch, and the whole GPU's atomics.
    _CYCLES_TO_CLEAR_THE_OUTPUT = 5000
    _ATOMIC_BYTES_PER_CYCLE = 512

    def _block_cycles(self, tile: Tile, multiply_at_peak: float) -> _Block:
        narrowness = _narrowness(min(tile.a_vector_bytes, tile.b_vector_bytes))
        return _Block(
            start=self._CYCLES_TO_START,
            multiply=multiply_at_peak,
            load=self._step_bytes * narrowness / self._LOAD_BYTES_PER_CYCLE,
            wait=self._CYCLES_TO_WAIT_FOR_A_LOAD,
            store=tile.m * tile.n * tile.c_bytes / self._STORE_BYTES_PER_CYCLE,
        )

    def cycles(self, shape: GemmShape) -> float:
        cycles = super().cycles(shape)
        if shape.n % self._tile.n or shape.k % self._tile.k:
            cycles *= self._PARTIAL_TILE_PENALTY
        if shape.split_k > 1:
            added = shape.batch * shape.m * shape.n * self._tile.c_bytes * shape.split_k
            cycles += self._CYCLES_TO_CLEAR_THE_OUTPUT + added / self._ATOMIC_BYTES_PER_CYCLE
        return cycles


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

    def _block_cycles(self, tile: Tile, multiply_at_peak: float) -> _Block:
        loop = self._LOOPS["v3" if tile.loop == "v3" else "classic"]
        of_a = tile.m * tile.k * tile.a_bytes * _narrowness(tile.a_vector_bytes)
        of_b = tile.n * tile.k * tile.b_bytes * _narrowness(tile.b_vector_bytes)
        of_a_thread = self._step_bytes / tile.threads
        return _Block(
            start=loop.cycles_to_start,
            multiply=multiply_at_peak / self._SHARE_OF_PEAK,
            load=(of_a + of_b * self._WEIGHT_OF_B_LOADS) / loop.load_bytes_per_cycle,
            wait=self._CYCLES_TO_WAIT_FOR_A_LOAD
            + of_a_thread * self._CYCLES_FOR_EACH_BYTE_OF_A_THREAD,
            store=tile.m * tile.n * tile.c_bytes / loop.store_bytes_per_cycle,
        )

    def cycles(self, shape: GemmShape) -> float:
        is_in_pieces = self._tile.loop == "classic in pieces"
        return super().cycles(shape) * (self._PENALTY_FOR_PIECES if is_in_pieces else 1)


COSTS: dict[str, type[Cost]] = {"gemm": GemmCost, "conv": ConvCost}
"""By the kind of problem."""
