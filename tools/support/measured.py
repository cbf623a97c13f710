"""The cost model against the winners that aiter measured on real GPUs."""

import csv
import math
import re

import attrs

from ck_gen.ck.gpus import GPUS
from ck_gen.problems.cost import Tile
from ck_gen.problems.gemm.cost import GemmCost
from ck_gen.problems.gemm.shape import GemmShape
from tools.support.halves import in_other_half

TABLES = ("a8w8_tuned_gemm.csv", "a8w8_bpreshuffle_tuned_gemm.csv")
_BYTES_PER_CYCLE = 64
_TILE = re.compile(r"a8w8_\w+?_(\d+)x(\d+)x(\d+)x(\d+)_")


def configs(pinned):
    return pinned.parents[2] / "aiter/configs"


def model(tile, gpu, shape):
    return GemmCost(tile, gpu).cycles(shape.gemms)


def plain_formula(tile, gpu, shape):
    """The waves of blocks over the compute units, times a block's arithmetic and traffic."""
    blocks = math.ceil(shape.m / tile.m) * math.ceil(shape.n / tile.n)
    waves = math.ceil(blocks / gpu.compute_units)
    padded_k = math.ceil(shape.k / tile.k) * tile.k
    arithmetic = tile.m * tile.n * padded_k / (2 * gpu.f16_products_per_cycle)  # 8-bit operands
    traffic = (tile.m + tile.n) * padded_k / _BYTES_PER_CYCLE
    return waves * (arithmetic + traffic)


def hit_rate(pinned, table, cost=model, *, held_out=True, top=5):
    """The share of rows whose winner is among the first. A tie counts as a miss."""
    with (configs(pinned) / table).open() as file:
        rows = [row for row in csv.DictReader(file) if _TILE.match(row["kernelName"])]
    names = {row["kernelName"] for row in rows}
    form = {"compute_dtype": "i8", "is_preshuffled": "bpreshuffle" in table}
    tiles = {name: Tile(*map(int, _TILE.match(name).groups()), 1, 1, 2, **form) for name in names}
    hits = []
    for row in rows:
        m, n, k, units = (int(row[column]) for column in ("M", "N", "K", "cu_num"))
        if in_other_half(n, k) == held_out:
            gpu = attrs.evolve(GPUS["gfx950" if units == 256 else "gfx942"], compute_units=units)
            costs = {name: cost(tile, gpu, GemmShape(m, n, k)) for name, tile in tiles.items()}
            hits.append(sum(other <= costs[row["kernelName"]] for other in costs.values()) <= top)
    return sum(hits) / len(hits)
