"""The cost model against the winners that aiter measured on real GPUs."""

import csv
import re
import zlib

import attrs

from ck_gen.ck.gpus import GPUS
from ck_gen.workload.cost import Cost, Tile
from ck_gen.workload.shapes import GemmShape

# With the share that a plain formula of waves and traffic reaches.
TABLES = {"a8w8_tuned_gemm.csv": 0.81, "a8w8_bpreshuffle_tuned_gemm.csv": 0.58}
_TILE = re.compile(r"a8w8_\w+?_(\d+)x(\d+)x(\d+)x(\d+)_")


def configs(pinned):
    return pinned.parents[2] / "aiter/configs"


def hit_rate(pinned, table, *, held_out=True, top=5):
    """The share of rows whose winner is among the first. A tie counts against us."""
    with (configs(pinned) / table).open() as file:
        rows = [row for row in csv.DictReader(file) if _TILE.match(row["kernelName"])]
    names = {row["kernelName"] for row in rows}
    tiles = {name: Tile(*map(int, _TILE.match(name).groups()), 1, 1, 2) for name in names}
    hits = []
    for row in rows:
        m, n, k, units = (int(row[column]) for column in ("M", "N", "K", "cu_num"))
        if zlib.crc32(f"{n},{k}".encode()) % 2 == held_out:
            gpu = attrs.evolve(GPUS["gfx950" if units == 256 else "gfx942"], compute_units=units)
            costs = {
                name: Cost(tile, gpu).cycles(GemmShape(m, n, k)) for name, tile in tiles.items()
            }
            hits.append(sum(other <= costs[row["kernelName"]] for other in costs.values()) <= top)
    return sum(hits) / len(hits)
