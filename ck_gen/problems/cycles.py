"""The cost model's formula. The launcher has it in C++, so it keeps to what can be translated."""

from math import ceil, fmod, hypot, pow
from typing import NamedTuple


class TileCost(NamedTuple):
    """The constants of one tile. The cycles are those of a block with a compute unit to itself."""

    m: float
    n: float
    k: float
    merged_groups: float
    waves_per_simd: float
    occupancy: float
    """The blocks that fit in a compute unit."""
    start: float
    multiply: float
    """In each step along K, as are `load` and `wait`."""
    load: float
    wait: float
    store: float
    penalty: float = 1
    partial_tile_penalty: float = 1
    to_split: float = 0
    """The cycles that a split K adds, and `to_add` those for each element of each part."""
    to_add: float = 0
    blocks_to_fill: float = 1
    """The blocks on each compute unit from which on a split doesn't pay."""
    overlap: float = 0
    """Blocks that share a compute unit are quicker by this power of their number."""
    has_uneven_rows: bool = False
    """Whether M is only a mean, so that a GEMM's last tile is half empty on average."""


def blocks_of(tile: TileCost, m: float, n: float, batch: float) -> float:
    """Without a split K. A partial tile costs as much as a whole one."""
    merged = tile.merged_groups
    on_average = max(1, (m + tile.m / 2) / tile.m)
    along_m = on_average if tile.has_uneven_rows else ceil(m * merged / tile.m)
    return along_m * ceil(n * merged / tile.n) * ceil(batch / merged)


def leaves_units_idle(tile: TileCost, blocks: float, parts: float, units: float) -> bool:
    """Whether half as many parts would, so that it is worth splitting K into this many."""
    return blocks * parts < 2 * units * tile.blocks_to_fill


def cycles_of(
    tile: TileCost, m: float, n: float, k: float, batch: float, parts: float, units: float
) -> float:
    """Blocks run in rounds over the compute units. Each step multiplies, loads and waits."""
    rounds = ceil(blocks_of(tile, m, n, batch) * parts / units)
    steps = ceil(k / (tile.k * parts))
    # Blocks that share a compute unit fill its SIMDs, and hide each other's waiting.
    sharing = min(rounds, tile.occupancy)
    busy_simds = min(1, sharing * tile.waves_per_simd)
    step = hypot(tile.multiply / busy_simds, tile.load) + tile.wait / sharing
    cycles = rounds * (tile.start / sharing + steps * step + tile.store) * tile.penalty
    cycles /= pow(sharing, tile.overlap)
    if fmod(n, tile.n) > 0 or fmod(k, tile.k) > 0:
        cycles *= tile.partial_tile_penalty
    if parts > 1:
        cycles += tile.to_split + batch * m * n * parts * tile.to_add
    return cycles
