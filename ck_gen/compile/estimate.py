"""About how long compiling will take, before any of it is done."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.groups import Group
from ck_gen.compile.job import Outcome
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.errors import counted
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest_of
from ck_gen.io.progress import duration

# All in seconds of the machine in docs/benchmarks.md, whose section on the estimate has the fit.
_FOR_THE_HEADERS = 7
_FOR_AN_UNKNOWN_TEMPLATE = 40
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
        return CompileEstimate(count, selected - count, sum(times), max(ends, default=0), jobs)

    def learn(self, estimate: CompileEstimate, outcomes: Sequence[Outcome]) -> None:
        """A failure ends early, and says nothing about the machine."""
        if all(outcome.status == "ok" for outcome in outcomes):
            modelled = self._modelled + estimate.cpu_seconds / self._pace
            measured = self._measured + sum(outcome.cpu_seconds for outcome in outcomes)
            write_record(self._file, [modelled, measured])

    def _seconds_of(self, group: Group) -> float:
        gpus = len(self._plan.gpus_of(group[0]))
        return _FOR_THE_HEADERS * (1 + gpus) + gpus * sum(map(self._seconds_on_a_gpu, group))

    def _seconds_on_a_gpu(self, entry: Entry) -> float:
        return _FOR_AN_UNKNOWN_TEMPLATE
