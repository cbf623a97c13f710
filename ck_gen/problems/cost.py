"""The model of the time that a tile takes for a problem. It only orders candidates.

Each kind of problem has its constants, which are fitted to measured winners.
docs/benchmarks.md has the method and its limits.
"""

import abc
import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.problems.shape import GemmSizes

_COPIES_OF_INPUTS_IN_REGISTERS = 3
_OTHER_REGISTERS = 40
_EFFICIENT_VECTOR_BYTES = 8


class Tile(NamedTuple):
    """What the cost model knows of an instance."""

    threads: int
    m: int
    n: int
    k: int
    a_bytes: float
    b_bytes: float
    c_bytes: float
    a_vector_bytes: float = 16
    """The bytes that one load takes."""
    b_vector_bytes: float = 16
    loop: Literal["v3", "classic", "classic in pieces"] = "v3"
    merged_groups: int = 1
    """The groups of a convolution that share one GEMM."""


def as_modelled(tile: Tile) -> Tile:
    """The same for two tiles that the models can't tell apart."""
    return tile._replace(
        a_vector_bytes=min(tile.a_vector_bytes, _EFFICIENT_VECTOR_BYTES),
        b_vector_bytes=min(tile.b_vector_bytes, _EFFICIENT_VECTOR_BYTES),
    )


def slowdown_of_loads(vector_bytes: float) -> float:
    return max(1, _EFFICIENT_VECTOR_BYTES / vector_bytes)


class BlockCycles(NamedTuple):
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
    def _block_cycles(self, tile: Tile, multiply_at_peak: float) -> BlockCycles: ...

    def blocks(self, gemm: GemmSizes) -> int:
        """Without split-K. A partial tile costs as much as a whole one."""
        tile, merged = self._tile, self._tile.merged_groups
        tiles = math.ceil(gemm.m * merged / tile.m) * math.ceil(gemm.n * merged / tile.n)
        return tiles * math.ceil(gemm.batch / merged)

    def cycles(self, gemms: Iterable[GemmSizes], split_k: int = 1) -> float:
        total = 0.0
        for gemm in gemms:
            total += self._cycles_of(gemm, split_k)
        return total

    def _cycles_of(self, gemm: GemmSizes, split_k: int) -> float:
        start, multiply, load, wait, store = self._block
        rounds = math.ceil(self.blocks(gemm) * split_k / self._units)
        steps = math.ceil(gemm.k / (self._tile.k * split_k))
        # Blocks that share a compute unit fill its SIMDs, and hide each other's waiting.
        sharing = min(rounds, self._occupancy)
        busy_simds = min(1, sharing * self._waves / self._simds)
        step = math.hypot(multiply / busy_simds, load) + wait / sharing
        return rounds * (start / sharing + steps * step + store)
