"""Each way in which a workload's shapes could run, with its estimated time, for a budget."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.estimate import Work
from ck_gen.tuning.costs import cost_of
from ck_gen.tuning.forecast import by_signature
from ck_gen.tuning.parts import parts_options
from ck_gen.tuning.ranking import Ranked, RequirementsOf

Instance = Entry | Tiled
"""One of the catalog's, or one that would be derived for f32 parts."""
Ways = dict[tuple[Instance, ...], float]
"""By the instances that it takes, the time for all of a shape's calls. One of them is needed."""


class WayFinder:
    def __init__(
        self,
        catalog: Catalog,
        ranking: Sequence[Ranked],
        fallbacks: Sequence[Entry],
        requirements_of: RequirementsOf,
    ) -> None:
        """`ranking` has all candidates of each shape."""
        self._catalog, self._ranking, self._fallbacks = catalog, ranking, fallbacks
        self._requirements = functools.cache(lambda e: requirements_of(e.typed, catalog.gpu))
        self._derived: dict[object, list[Entry]] = defaultdict(list)
        for entry in dict.fromkeys(itertools.chain(fallbacks, *(r.candidates for r in ranking))):
            if entry.is_derived:
                self._derived[entry.signature].append(entry)

    def ways(self) -> Iterator[Ways]:
        for ranked in self._ranking:
            each_signature = [self._times(ranked, entries) for entries in by_signature(ranked)]
            if each_signature and len(ranked.shape.stages()) > 1:
                yield self._together(ranked, each_signature)
                continue
            for times in each_signature:
                yield from self._with_parts(ranked, times)

    def _times(self, ranked: Ranked, candidates: Sequence[Entry]) -> dict[Entry, float]:
        """What was derived for other shapes may run this one too, but only where no other can."""
        shape = ranked.shape
        times = {entry: _time(ranked, entry, ranked.split_k[entry.id]) for entry in candidates}
        least = 0 if candidates[0].is_derived else max(times.values())
        for entry in self._derived[candidates[0].signature]:
            needs = self._requirements(entry)
            if entry not in times and needs.match(shape) == "exact" and not needs.why_not(shape):
                times[entry] = max(least, _time(ranked, entry, shape.requested_split_k or 1))
        return times

    def _together(self, ranked: Ranked, stages: Sequence[dict[Entry, float]]) -> Ways:
        """The ranking pairs instances with the same block, as long as there are such."""
        every = {
            pair: sum(map(dict.__getitem__, stages, pair)) for pair in itertools.product(*stages)
        }
        blocks = {entry: cost_of(entry, ranked.gpu).tile.m for times in stages for entry in times}
        alike = [pair for pair in every if len({blocks[entry] for entry in pair}) == 1]
        of_fallbacks = [pair for pair in every if set(pair).issubset(self._fallbacks)]
        return {pair: every[pair] for pair in ([*alike, *of_fallbacks] if alike else every)}

    def _with_parts(self, ranked: Ranked, times: dict[Entry, float]) -> Iterator[Ways]:
        direct: Ways = {(entry,): time for entry, time in times.items()}
        in_parts: Ways = {}
        slowest = max(times, key=times.__getitem__)
        for _, kernel, parts in parts_options(self._catalog, slowest, ranked.shape, ranked.gpu):
            time = _time(ranked, kernel, parts)
            in_parts[kernel,] = min(time, in_parts.get((kernel,), time))
        if not in_parts:
            yield direct
            return
        # A row of a tuned table names an instance of its own signature beside any parts.
        yield dict.fromkeys(direct, 0.0)
        is_too_long = self._requirements(slowest).parts_of_k(ranked.shape) > 1
        yield in_parts if is_too_long else direct | in_parts


def _time(ranked: Ranked, instance: Instance, parts: int) -> float:
    work = Work(cost_of(instance, ranked.gpu), ranked.shape)
    return ranked.shape.calls * work.estimated_us(parts)
