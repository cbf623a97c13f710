"""A small model of the time that a tile takes for a problem. It only orders candidates.

The constants are fitted to measured winners; docs/benchmarks.md has the method and its limits.
"""

import math
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.families import Kernel
from ck_gen.families.shared.geometry import element_bytes
from ck_gen.workload.shapes import GemmShape

_LOAD_BYTES_PER_CYCLE = 64
_STORE_BYTES_PER_CYCLE = 1.5
_CYCLES_TO_WAIT_FOR_A_LOAD = 700
_CYCLES_TO_START_A_BLOCK = 3000
_PARTIAL_TILE_PENALTY = 1.2
_COPIES_OF_INPUTS_IN_REGISTERS = 3
_OTHER_REGISTERS = 40
_REGISTERS = 512
_SIMDS = 4
_EFFICIENT_VECTOR_BYTES = 8


class Tile(NamedTuple):
    """All that the model knows of an instance."""

    threads: int
    m: int
    n: int
    k: int
    a_bytes: float
    b_bytes: float
    c_bytes: float
    vector_bytes: float = 16
    """Of its narrower load."""

    @classmethod
    def of(cls, kernel: Kernel) -> "Tile":
        a, b, c = element_bytes(kernel)
        sizes = kernel.block_size, kernel.m_per_block, kernel.n_per_block, kernel.k_per_block
        vector = min(a * kernel.a_vector, b * kernel.b_vector, _EFFICIENT_VECTOR_BYTES)
        return cls(*sizes, a, b, c, vector)


class Cost:
    def __init__(self, tile: Tile, gpu: Gpu) -> None:
        self._tile, self._units = tile, gpu.compute_units
        inputs = (tile.m * tile.a_bytes + tile.n * tile.b_bytes) * tile.k
        self._waves = tile.threads / gpu.wave_size

        registers = (tile.m * tile.n + _COPIES_OF_INPUTS_IN_REGISTERS * inputs / 4) / tile.threads
        waves_that_fit = _REGISTERS // (registers + _OTHER_REGISTERS) * _SIMDS
        self._occupancy = max(1, min(gpu.lds_bytes // inputs, waves_that_fit // self._waves))

        products_per_cycle = gpu.f16_products_per_cycle * 2 / max(tile.a_bytes, tile.b_bytes)
        self._multiply = tile.m * tile.n * tile.k / products_per_cycle
        narrowness = max(1, _EFFICIENT_VECTOR_BYTES / tile.vector_bytes)
        self._load = inputs / _LOAD_BYTES_PER_CYCLE * narrowness
        self._store = tile.m * tile.n * tile.c_bytes / _STORE_BYTES_PER_CYCLE

    def cycles(self, shape: GemmShape) -> float:
        tile = self._tile
        # A partial tile costs as much as a whole one, and a partial round as much as a full one.
        blocks = -(-shape.m // tile.m) * -(-shape.n // tile.n) * shape.batch * shape.split_k
        rounds = -(-blocks // self._units)
        steps = -(-shape.k // (tile.k * shape.split_k))

        # Blocks that share a compute unit fill its SIMDs, and hide each other's waiting.
        sharing = min(rounds, self._occupancy)
        multiply = self._multiply / min(1, sharing * self._waves / _SIMDS)
        step = math.hypot(multiply, self._load) + _CYCLES_TO_WAIT_FOR_A_LOAD / sharing
        block = _CYCLES_TO_START_A_BLOCK / sharing + steps * step + self._store
        is_partial = shape.n % tile.n or shape.k % tile.k
        return rounds * block * (_PARTIAL_TILE_PENALTY if is_partial else 1)
