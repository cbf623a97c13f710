"""The model of the time that a tile takes for a problem. It only orders candidates.

Each kind of problem has its constants, which are fitted to measured winners.
docs/benchmarks.md has the method and its limits.
"""

import abc
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.problems.cycles import TileCost, blocks_of, cycles_of, leaves_units_idle
from ck_gen.problems.shape import GemmSizes

MOST_PARTS = 16
"""The f32 parts into which the launcher splits a K to fill the GPU."""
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
    is_pointwise: bool = False
    """Whether it takes only 1x1 filters, and so works out fewer addresses."""
    stage: int = 0
    """1 or 2, if it computes only that of a shape's GEMMs."""

    @property
    def step_bytes(self) -> float:
        """What a block loads in each step along K."""
        return (self.m * self.a_bytes + self.n * self.b_bytes) * self.k


def as_modelled(tile: Tile) -> Tile:
    """The same for two tiles that the models can't tell apart."""
    return tile._replace(
        a_vector_bytes=min(tile.a_vector_bytes, _EFFICIENT_VECTOR_BYTES),
        b_vector_bytes=min(tile.b_vector_bytes, _EFFICIENT_VECTOR_BYTES),
    )


def slowdown_of_loads(vector_bytes: float) -> float:
    return max(1, _EFFICIENT_VECTOR_BYTES / vector_bytes)


class Cost(abc.ABC):
    """The cycles of one tile on one GPU."""

    def __init__(self, tile: Tile, gpu: Gpu) -> None:
        self._units = gpu.compute_units
        waves = tile.threads / gpu.wave_size
        in_registers = tile.m * tile.n + _COPIES_OF_INPUTS_IN_REGISTERS * tile.step_bytes / 4
        registers = in_registers / tile.threads + _OTHER_REGISTERS
        waves_that_fit = gpu.vector_registers // registers * gpu.simds
        blocks_that_fit = min(gpu.lds_bytes // tile.step_bytes, waves_that_fit // waves)
        products_per_cycle = gpu.f16_products_per_cycle * 2 / max(tile.a_bytes, tile.b_bytes)
        self.constants = TileCost(
            m=tile.m,
            n=tile.n,
            k=tile.k,
            merged_groups=tile.merged_groups,
            waves_per_simd=waves / gpu.simds,
            occupancy=max(1, blocks_that_fit),
            **self._fitted(tile, tile.m * tile.n * tile.k / products_per_cycle),
        )

    @staticmethod
    def sizes_to_vary(tile: Tile) -> tuple[int, ...]:
        """Those in which a template's first candidates differ, since the model may be wrong."""
        return tile.m, tile.n, tile.k

    @abc.abstractmethod
    def _fitted(self, tile: Tile, multiply_at_peak: float) -> dict[str, Any]:
        """The other fields of `TileCost`."""

    def is_worth_splitting(self, gemms: Iterable[GemmSizes], parts: int) -> bool:
        blocks = max(blocks_of(self.constants, m, n, batch) for m, n, _, batch in gemms)
        return leaves_units_idle(self.constants, blocks, parts, self._units)

    def cycles(self, gemms: Iterable[GemmSizes], parts: int = 1) -> float:
        total = 0.0
        for m, n, k, batch in gemms:
            total += cycles_of(self.constants, m, n, k, batch, parts, self._units)
        return total
