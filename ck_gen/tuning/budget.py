"""Keep at most so many instances for a workload, chosen for the least estimated time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs
import numpy as np

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.estimate import Work
from ck_gen.problems.shape import Shape, merged
from ck_gen.tuning.cheapest import Matrix, cheapest_columns
from ck_gen.tuning.costs import cost_of
from ck_gen.tuning.forecast import Forecast, by_signature, forecast
from ck_gen.tuning.parts import parts_options
from ck_gen.tuning.ranking import Ranked, Ranker, RequirementsOf, own_requirements

_Instance = Entry | Tiled
"""One of the catalog's, or one that would be derived for f32 parts."""
_Times = Mapping[_Instance, float]


@attrs.frozen
class Budget:
    catalog: Catalog
    """What `rank`, `for_shapes` and the like take in the place of the whole catalog."""
    instances: int
    """With the fallbacks and those for f32 parts."""
    total_us: float
    unlimited_instances: int
    unlimited_us: float
    worst_slowdown: float
    """The largest factor by which one shape's estimate has grown."""

    @property
    def loss(self) -> float:
        """The share by which the estimated time is longer than without a limit."""
        return self.total_us / self.unlimited_us - 1 if self.unlimited_us else 0

    def __str__(self) -> str:
        return (
            f"with {counted(self.instances, 'instance')}, the estimated time is {self.loss:.1%} "
            f"longer than with the {self.unlimited_instances:,} that no limit would take; "
            f"the worst shape takes {self.worst_slowdown:.1f} times as long"
        )


def within_budget(
    catalog: Catalog,
    shapes: Iterable[Shape],
    max_instances: int,
    *,
    compute_units: int | None = None,
    max_split_k: int | None = None,
    requirements_of: RequirementsOf = own_requirements,
) -> Budget:
    """Each shape that the catalog serves stays served, and each signature keeps its fallback."""
    if max_instances < 1:
        raise UsageError(f"max_instances must be at least 1, not {max_instances}")
    shapes = merged(shapes)

    def first_choices(own: Catalog) -> tuple[Forecast, set[_Instance]]:
        ranker = Ranker(own, compute_units, requirements_of, max_split_k)
        expected = forecast(own, (ranker.rank(shape, 1) for shape in shapes))
        return expected, _instances_in(expected).union(ranker.fallbacks(shapes))

    unlimited, kept = first_choices(catalog)
    unlimited_instances = len(kept)
    if len(kept) > max_instances:
        ranker = Ranker(catalog, compute_units, requirements_of, max_split_k)
        ranking = (ranker.rank(shape, len(catalog)) for shape in shapes)
        rows = [times for ranked in ranking for times in _rows(catalog, ranked)]
        _, kept = first_choices(
            _only(catalog, _best(rows, ranker.fallbacks(shapes), max_instances))
        )
    if not kept:
        return Budget(catalog, 0, 0, 0, 0, 1)  # no shape is served, which the ranking will report
    limited = _only(catalog, kept)
    expected, _ = first_choices(limited)
    pairs = zip(expected.steps, unlimited.steps, strict=True)
    return Budget(
        limited,
        instances=len(kept),
        total_us=expected.total_us,
        unlimited_instances=unlimited_instances,
        unlimited_us=unlimited.total_us,
        worst_slowdown=max(step.estimate.us / best.estimate.us for step, best in pairs),
    )


def _instances_in(expected: Forecast) -> set[_Instance]:
    kernels = (step.kernel_for_parts for step in expected.steps)
    return {step.entry for step in expected.steps} | {k for k in kernels if isinstance(k, Tiled)}


def _only(catalog: Catalog, instances: set[_Instance]) -> Catalog:
    for_parts = frozenset(each for each in instances if isinstance(each, Tiled))
    context = attrs.evolve(catalog.context, kernels_for_parts=for_parts)
    return attrs.evolve(catalog.keep(instances.__contains__), context=context)


def _rows(catalog: Catalog, ranked: Ranked) -> Iterator[_Times]:
    """For each signature, the time that all of a shape's calls take on each instance."""
    shape = ranked.shape

    def time(instance: _Instance, parts: int) -> float:
        return shape.calls * Work(cost_of(instance, ranked.gpu), shape).estimated_us(parts)

    for entries in by_signature(ranked):
        direct: dict[_Instance, float] = {e: time(e, ranked.split_k[e.id]) for e in entries}
        in_parts: dict[_Instance, float] = {}
        slowest = max(entries, key=direct.__getitem__)
        for _, kernel, parts in parts_options(catalog, slowest, shape, ranked.gpu):
            in_parts[kernel] = min(time(kernel, parts), in_parts.get(kernel, np.inf))
        if not in_parts:
            yield direct
            continue
        # A row of a tuned table names an instance of its own signature beside any parts.
        yield dict.fromkeys(direct, 0.0)
        needs_parts = slowest.typed and slowest.typed.requirements(ranked.gpu).parts_of_k(shape) > 1
        yield in_parts if needs_parts else direct | in_parts


def _best(rows: Sequence[_Times], fallbacks: Sequence[Entry], count: int) -> set[_Instance]:
    """Of instances with equal times, the first that the ranking lists is taken."""
    instances = list(dict.fromkeys(itertools.chain(fallbacks, *rows)))
    places = {each: place for place, each in enumerate(instances)}
    costs = np.full((len(rows), len(instances)), np.inf)
    for own, times in zip(costs, rows, strict=True):
        own[[places[each] for each in times]] = list(times.values())

    required = range(len(fallbacks))
    chosen = cheapest_columns(costs, count, required)
    if len(chosen) > count or not _serves_all(costs, chosen):
        least = len(
            cheapest_columns(np.where(np.isfinite(costs), 0, np.inf), len(places), required)
        )
        raise CkGenError(
            f"{counted(count, 'instance')} can't serve these shapes; they take {least}, since each "
            "signature needs a fallback and each shape an instance that can run it"
        )
    return {instances[place] for place in chosen}


def _serves_all(costs: Matrix, chosen: Sequence[int]) -> bool:
    return bool(np.isfinite(costs[:, chosen]).any(axis=1).all())
