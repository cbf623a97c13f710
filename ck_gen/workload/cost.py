"""A small model of the time that a tile takes for a problem. It only orders candidates.

The constants are fitted to measured winners; docs/benchmarks.md has the method and its limits.
"""

import math

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Tile
from ck_gen.families.shared.shapes import GemmShape

_LOAD_BYTES_PER_CYCLE = 64
_STORE_BYTES_PER_CYCLE = 1.5
_CYCLES_TO_WAIT_FOR_A_LOAD = 700
_CYCLES_TO_START_A_BLOCK = 3000
_PARTIAL_TILE_PENALTY = 1.2
_COPIES_OF_INPUTS_IN_REGISTERS = 3
_OTHER_REGISTERS = 40
_EFFICIENT_VECTOR_BYTES = 8


def as_modelled(tile: Tile) -> Tile:
    """The same for two tiles that the model can't tell apart."""
    return tile._replace(vector_bytes=min(tile.vector_bytes, _EFFICIENT_VECTOR_BYTES))


class Cost:
    def __init__(self, tile: Tile, gpu: Gpu) -> None:
        self._tile = tile
        self._units = gpu.compute_units
        self._simds = gpu.simds
        inputs = (tile.m * tile.a_bytes + tile.n * tile.b_bytes) * tile.k
        self._waves = tile.threads / gpu.wave_size

        registers = (tile.m * tile.n + _COPIES_OF_INPUTS_IN_REGISTERS * inputs / 4) / tile.threads
        waves_that_fit = gpu.vector_registers // (registers + _OTHER_REGISTERS) * gpu.simds
        self._occupancy = max(1, min(gpu.lds_bytes // inputs, waves_that_fit // self._waves))

        products_per_cycle = gpu.f16_products_per_cycle * 2 / max(tile.a_bytes, tile.b_bytes)
        self._multiply = tile.m * tile.n * tile.k / products_per_cycle
        narrowness = max(1, _EFFICIENT_VECTOR_BYTES / tile.vector_bytes)
        self._load = inputs / _LOAD_BYTES_PER_CYCLE * narrowness
        self._store = tile.m * tile.n * tile.c_bytes / _STORE_BYTES_PER_CYCLE

    def cycles(self, shape: GemmShape) -> float:
        tile = self._tile
        # A partial tile costs as much as a whole one, and a partial round as much as a full one.
        tiles = math.ceil(shape.m / tile.m) * math.ceil(shape.n / tile.n)
        blocks = tiles * shape.batch * shape.split_k
        rounds = math.ceil(blocks / self._units)
        steps = math.ceil(shape.k / (tile.k * shape.split_k))

        # Blocks that share a compute unit fill its SIMDs, and hide each other's waiting.
        sharing = min(rounds, self._occupancy)
        multiply = self._multiply / min(1, sharing * self._waves / self._simds)
        step = math.hypot(multiply, self._load) + _CYCLES_TO_WAIT_FOR_A_LOAD / sharing
        block = _CYCLES_TO_START_A_BLOCK / sharing + steps * step + self._store
        is_partial = shape.n % tile.n or shape.k % tile.k
        return rounds * block * (_PARTIAL_TILE_PENALTY if is_partial else 1)
