"""About how long compiling will take, before any of it is done."""

import heapq
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.groups import Group
from ck_gen.compile.job import Outcome
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.pruning import Kept
from ck_gen.emit.shards import MOST_PER_SHARD
from ck_gen.errors import counted
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest_of
from ck_gen.io.progress import duration

# In CPU seconds of clang 19 on the machine of docs/benchmarks.md, which says how well they fit.
_FOR_A_PASS = 6  # over CK's headers
_FOR_AN_INSTANCE = 5
_FOR_A_KERNEL = 2
_FOR_AN_ACCUMULATOR = 0.11  # of a thread, since CK unrolls every loop over its part of the tile
_FOR_A_LOAD = 0.3
_FOR_AN_UNKNOWN_TEMPLATE = 40
_WITHOUT_EARLY_INLINING = 0.5
# A pipeline has a kernel for each way in which its loop can end, and deeper ones have longer loops.
_KERNELS_OF_A_PIPELINE = {"v1": 2, "v2": 5, "v3": 1, "v4": 3, "v5": 5}
# What this machine has compiled outweighs the model once it has taken this long.
_WEIGHT_OF_THE_MODEL = 60


class CompileEstimate(NamedTuple):
    instances: int
    """Those that the cache lacks."""
    cached: int
    cpu_seconds: float
    seconds: float
    """On this machine, with `jobs` compilers at once."""
    jobs: int

    def __str__(self) -> str:
        counts = f"{counted(self.instances, 'instance')} to compile, {self.cached:,} in the cache"
        if not self.instances:
            return counts
        return (
            f"{counts}: about {duration(self.cpu_seconds)} of CPU time, "
            f"or {duration(self.seconds)} with {counted(self.jobs, 'job')} here"
        )


class Estimator:
    """A model of each instance's cost, times how this machine and compiler have compared to it."""

    def __init__(self, plan: LibraryPlan, compiler: Compiler) -> None:
        self._plan = plan
        setting = [compiler.version, [gpu.name for gpu in plan.gpus], plan.is_lean]
        self._file = cache_dir() / "pace" / digest_of(setting)
        self._modelled, self._measured = read_record(self._file) or [_WEIGHT_OF_THE_MODEL] * 2

    @property
    def _pace(self) -> float:
        return float(self._measured / self._modelled)

    def estimate(self, groups: Sequence[Group], selected: int, jobs: int) -> CompileEstimate:
        times = [self._pace * self._seconds_of(group) for group in groups]
        ends = [0.0] * min(jobs, len(groups))
        for time in times:
            heapq.heapreplace(ends, ends[0] + time)
        count = sum(map(len, groups))
        whole, longest = round(sum(times), 1), round(max(ends, default=0), 1)
        return CompileEstimate(count, selected - count, whole, longest, jobs)

    def learn(self, estimate: CompileEstimate, outcomes: Sequence[Outcome]) -> None:
        """A failure ends early, and says nothing about the machine."""
        if all(outcome.status == "ok" for outcome in outcomes):
            modelled = self._modelled + estimate.cpu_seconds / self._pace
            measured = self._measured + sum(outcome.cpu_seconds for outcome in outcomes)
            write_record(self._file, [modelled, measured])

    def _seconds_of(self, group: Group) -> float:
        plan, gpus = self._plan, len(self._plan.gpus_of(group[0]))
        own = (seconds_for(e, plan.speedups.kept.get(e.id), is_lean=plan.is_lean) for e in group)
        return _FOR_A_PASS * (1 + gpus) + gpus * sum(own)


def seconds_for_all(entries: Collection[Entry]) -> float:
    """The CPU time of a default build for one GPU, on the machine of docs/benchmarks.md."""
    sources = math.ceil(len(entries) / MOST_PER_SHARD)
    return 2 * _FOR_A_PASS * sources + sum(map(seconds_for, entries))


def seconds_for(entry: Entry, kept: Kept | None = None, *, is_lean: bool = False) -> float:
    """What an instance adds to the CPU time of its source, for each GPU."""
    if not (entry.typed and entry.launch):
        return _FOR_AN_UNKNOWN_TEMPLATE
    tuning = entry.typed.tuning()
    tile, kernels = tuning.tile, _KERNELS_OF_A_PIPELINE.get(tuning.pipeline, 2)
    if kept:
        # Real sizes nearly all end their loops in the same way.
        splits = {split > 1 for _, split in kept.problems}
        kernels = kernels * kept.is_whole + len(splits)
    elif entry.typed.is_prunable:
        kernels *= 2  # with and without split-K
    accumulators, loads = tile.m * tile.n / tile.threads, tile.step_bytes / 16 / tile.threads
    each = _FOR_A_KERNEL + _FOR_AN_ACCUMULATOR * accumulators + _FOR_A_LOAD * loads
    return _FOR_AN_INSTANCE + kernels * each * (_WITHOUT_EARLY_INLINING if is_lean else 1)
