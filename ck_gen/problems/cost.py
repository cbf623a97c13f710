"""The model of the time that a tile takes for a problem. It orders and estimates candidates.

Each kind of problem has its constants, which are fitted to public measurements.
docs/benchmarks.md has the method and its limits.
"""

import abc
import math
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.problems.cycles import TileCost, blocks_of, cycles_of, leaves_units_idle
from ck_gen.problems.shape import GemmSizes, Shape

MOST_PARTS = 16
"""The f32 parts into which the launcher splits a K to fill the GPU."""
_COPIES_OF_INPUTS_IN_REGISTERS = 3
_OTHER_REGISTERS = 40
_EFFICIENT_VECTOR_BYTES = 8
_USUAL_THREADS_AND_SIDES = (128, 64, 64)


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
    compute_dtype: str = "f16"
    loop: Literal["v3", "classic", "classic in pieces"] = "v3"
    scales: Literal["", "block", "mx"] = ""
    """Those that it applies inside its loop."""
    is_preshuffled: bool = False
    merged_groups: int = 1
    """The groups of a convolution that share one GEMM."""
    is_pointwise: bool = False
    """Whether it takes only 1x1 filters, and so works out fewer addresses."""
    is_3d: bool = False
    is_transposed_first: bool = False
    """Whether other kernels copy its tensors between channels first and channels last."""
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


class Fit(NamedTuple):
    """The fitted constants. Cycles and bytes are those of one compute unit."""

    launch_us: float
    """What the smallest problem takes."""
    cycles_to_start: float
    share_of_peak: float
    """What the matrix instructions reach."""
    load_bytes_per_cycle: float
    store_bytes_per_cycle: float
    cycles_to_wait: float
    """For the loads of a step."""
    cycles_for_each_byte_of_a_thread: float = 0
    """These add to the wait, as a thread works out its addresses."""
    weight_of_b_loads: float = 1
    power_of_narrow_loads: float = 1
    """A load of half the efficient width is slower by this power of two."""
    factor: float = 1
    """For all of a block's cycles."""
    powers: tuple[float, float, float] = (0, 0, 0)
    """A block's time also grows with these powers of its threads, its M and its N."""
    overlap: float = 0
    """This and those below are as in `TileCost`."""
    partial_tile_penalty: float = 1
    cycles_to_split: float = 0
    cycles_to_add_an_element: float = 0
    blocks_to_fill: float = 1

    def slowed(self, multiplying: float = 1, loading: float = 1, waiting: float = 1) -> "Fit":
        """With these parts of each step longer by a factor."""
        return self._replace(
            share_of_peak=self.share_of_peak / multiplying,
            load_bytes_per_cycle=self.load_bytes_per_cycle / loading,
            cycles_to_wait=self.cycles_to_wait * waiting,
            cycles_for_each_byte_of_a_thread=self.cycles_for_each_byte_of_a_thread * waiting,
        )

    def scaled(self, scale: float) -> "Fit":
        """With all cycles longer by a factor, which leaves the order of tiles as it is."""
        return self._replace(
            factor=self.factor * scale,
            cycles_to_split=self.cycles_to_split * scale,
            cycles_to_add_an_element=self.cycles_to_add_an_element * scale,
        )


class Cost(abc.ABC):
    """The cycles of one tile on one GPU."""

    has_uneven_rows: ClassVar[bool] = False

    def __init__(self, tile: Tile, gpu: Gpu) -> None:
        self.tile, self.gpu = tile, gpu
        self.fit = self._fit()
        self.constants = self._constants()

    @abc.abstractmethod
    def _fit(self) -> Fit: ...

    @staticmethod
    def sizes_to_vary(tile: Tile) -> tuple[int, ...]:
        """Those in which a template's first candidates differ, since the model may be wrong."""
        return tile.m, tile.n, tile.k

    def gemms_of(self, shape: Shape) -> Sequence[GemmSizes]:
        """Those that this tile computes."""
        return shape.gemms

    def bytes_of(self, shape: Shape) -> float:
        """What must cross the memory's bus at least: each element of A, B and C once."""
        tile = self.tile
        return sum(
            batch * (m * k * tile.a_bytes + n * k * tile.b_bytes + m * n * tile.c_bytes)
            for m, n, k, batch in self.gemms_of(shape)
        )

    def is_worth_splitting(self, gemms: Iterable[GemmSizes], parts: int) -> bool:
        blocks = max(blocks_of(self.constants, m, n, batch) for m, n, _, batch in gemms)
        return leaves_units_idle(self.constants, blocks, parts, self.gpu.compute_units)

    def cycles(self, gemms: Iterable[GemmSizes], parts: int = 1) -> float:
        total = 0.0
        for m, n, k, batch in gemms:
            total += cycles_of(self.constants, m, n, k, batch, parts, self.gpu.compute_units)
        return total

    def _constants(self) -> TileCost:
        tile, gpu, fit = self.tile, self.gpu, self.fit
        at_peak = tile.m * tile.n * tile.k / gpu.products_per_cycle(tile.compute_dtype)
        of_a_thread = tile.step_bytes / tile.threads
        sizes = zip((tile.threads, tile.m, tile.n), _USUAL_THREADS_AND_SIDES, strict=True)
        growth = map(pow, (size / usual for size, usual in sizes), fit.powers)
        return TileCost(
            m=tile.m,
            n=tile.n,
            k=tile.k,
            merged_groups=tile.merged_groups,
            waves_per_simd=tile.threads / gpu.wave_size / gpu.simds,
            occupancy=self._blocks_that_fit(),
            start=fit.cycles_to_start,
            multiply=at_peak / fit.share_of_peak,
            load=self._weighted_loads() / fit.load_bytes_per_cycle,
            wait=fit.cycles_to_wait + of_a_thread * fit.cycles_for_each_byte_of_a_thread,
            store=tile.m * tile.n * tile.c_bytes / fit.store_bytes_per_cycle,
            penalty=fit.factor * math.prod(growth),
            partial_tile_penalty=fit.partial_tile_penalty,
            to_split=fit.cycles_to_split,
            to_add=fit.cycles_to_add_an_element,
            blocks_to_fill=fit.blocks_to_fill,
            overlap=fit.overlap,
            has_uneven_rows=self.has_uneven_rows,
        )

    def _blocks_that_fit(self) -> float:
        tile, gpu = self.tile, self.gpu
        in_registers = tile.m * tile.n + _COPIES_OF_INPUTS_IN_REGISTERS * tile.step_bytes / 4
        registers = in_registers / tile.threads + _OTHER_REGISTERS
        waves_that_fit = gpu.vector_registers // registers * gpu.simds
        waves = tile.threads / gpu.wave_size
        return max(1, min(gpu.lds_bytes // tile.step_bytes, waves_that_fit // waves))

    def _weighted_loads(self) -> float:
        """The bytes of a step, of which those in narrow loads count more."""
        tile, fit = self.tile, self.fit

        def slowdown(vector_bytes: float) -> float:
            narrowness = max(1, _EFFICIENT_VECTOR_BYTES / vector_bytes)
            return math.pow(narrowness, fit.power_of_narrow_loads)

        of_a = tile.m * tile.k * tile.a_bytes * slowdown(tile.a_vector_bytes)
        of_b = tile.n * tile.k * tile.b_bytes * slowdown(tile.b_vector_bytes)
        return of_a + of_b * fit.weight_of_b_loads
