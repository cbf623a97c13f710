"""`make expert-speeds TIMES=FILE`: the speed of our first choice among aiter's timed MoE kernels.

FILE is a CSV with the columns of aiter's MoE tables, `stage`, `cu_num`, `kernelName` and `us`.
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path

import attrs

from ck_gen.ck.gpus import GPUS
from ck_gen.io.tables import read_rows
from ck_gen.problems.cost import Tile
from ck_gen.problems.moe.cost import MoeCost
from ck_gen.shapes.aiter_columns import dtype_in
from ck_gen.shapes.rows import shape_in
from ck_gen.tuning.aiter_experts import KERNEL_NAME

ARCHES = {80: "gfx942", 256: "gfx950"}
FITTED_LAYERS = {(2048, 128), (6144, 4096)}
LEAST_SHARES = {"gfx950, other layers": 0.93, "gfx942, other layers": 0.88}


def tile_and_pipeline(name, q_type):
    """Not every one of these can be derived, as some read their weights in another order."""
    named = KERNEL_NAME.match(name)
    stage = int(named["stage"])
    m, n, k = map(int, named["tile"].split("x"))
    size, halves = 2 if q_type.endswith("No") else 1, 3 - stage
    tile = Tile(int(named["threads"]), m, halves * n, k, size, size, 2 / halves, stage=stage)
    scales = "block" if "128" in q_type else ""
    tile = tile._replace(compute_dtype="f16" if size == 2 else "i8", scales=scales)
    return tile, named["pipeline"]


def timed_kernels(file):
    """By GPU, shape and type, the least time of each kernel."""
    problems = defaultdict(dict)
    for row in read_rows(Path(file), [("stage", "cu_num", "kernelName", "us")]):
        if "float4" in row.text("q_dtype_w"):
            continue
        units = row.number("cu_num")
        gpu = attrs.evolve(GPUS[ARCHES[units]], compute_units=units)
        times = problems[gpu, shape_in(row), (dtype_in(row), row.text("stage"))]
        kernel = tile_and_pipeline(row.text("kernelName"), row.text("q_type"))
        times[kernel] = min(float(row.text("us")), times.get(kernel, float("inf")))
    return {key: times for key, times in problems.items() if len(times) > 1}


def first_choice(kernels, shape, gpu):
    """Of one tile, `select` takes pipeline v3 first."""

    def order(kernel):
        tile, pipeline = kernel
        cost = MoeCost(tile, gpu)
        return cost.cycles(cost.gemms_of(shape)), pipeline != "v3"

    return min(kernels, key=order)


def main(file):
    ours, at_random = defaultdict(list), defaultdict(list)
    for (gpu, shape, _), times in timed_kernels(file).items():
        is_fitted = gpu.name == "gfx950" and shape.layer[:2] in FITTED_LAYERS
        group = f"{gpu.name}, {'fitted' if is_fitted else 'other'} layers"
        best = min(times.values())
        for label in (group, f"{group}, {shape.model_dim} x {shape.inter_dim}"):
            ours[label].append(best / times[first_choice(times, shape, gpu)])
            at_random[label].append(statistics.mean(best / time for time in times.values()))
    for label, shares in sorted(ours.items()):
        chosen, random = statistics.mean(shares), statistics.mean(at_random[label])
        print(f"{label}: {len(shares)} problems, {chosen:.1%} of the best, {random:.1%} at random")
    for label, least in LEAST_SHARES.items():
        if statistics.mean(ours[label]) < least:
            sys.exit(f"{label}: the share has fallen below {least:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
