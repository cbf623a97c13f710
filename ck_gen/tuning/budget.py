"""Keep at most so many instances for a workload, chosen for the least estimated time."""

import itertools
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.families.shared.tiled import Tiled
from ck_gen.problems.shape import Shape, merged
from ck_gen.tuning.cheapest import Items, Search
from ck_gen.tuning.forecast import Forecast, forecast
from ck_gen.tuning.ranking import Ranker, RequirementsOf, own_requirements
from ck_gen.tuning.ways import Instance, WayFinder, Ways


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
            f"longer than with every shape's first choice, which takes {self.unlimited_instances:,}"
            f"; the worst shape takes {self.worst_slowdown:.1f} times as long"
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

    def first_choices(own: Catalog) -> tuple[Forecast, set[Instance]]:
        ranker = Ranker(own, compute_units, requirements_of, max_split_k)
        expected = forecast(own, (ranker.rank(shape, 1) for shape in shapes))
        return expected, _instances_in(expected).union(ranker.fallbacks(shapes))

    unlimited, kept = first_choices(catalog)
    unlimited_instances = len(kept)
    if len(kept) > max_instances:
        ranker = Ranker(catalog, compute_units, requirements_of, max_split_k)
        ranking = [ranker.rank(shape, len(catalog)) for shape in shapes]
        fallbacks = ranker.fallbacks(shapes)
        needs = list(WayFinder(catalog, ranking, fallbacks, requirements_of).ways())
        _, kept = first_choices(_only(catalog, _best(needs, fallbacks, max_instances)))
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


def _instances_in(expected: Forecast) -> set[Instance]:
    kernels = (step.kernel_for_parts for step in expected.steps)
    return {step.entry for step in expected.steps} | {k for k in kernels if isinstance(k, Tiled)}


def _only(catalog: Catalog, instances: set[Instance]) -> Catalog:
    for_parts = frozenset(each for each in instances if isinstance(each, Tiled))
    context = attrs.evolve(catalog.context, kernels_for_parts=for_parts)
    return attrs.evolve(catalog.keep(instances.__contains__), context=context)


def _best(needs: Sequence[Ways], fallbacks: Sequence[Entry], count: int) -> set[Instance]:
    """Of ways with equal times, the first that the ranking lists is taken."""
    columns = {way: place for place, way in enumerate(dict.fromkeys(itertools.chain(*needs)))}
    costs = np.full((len(needs), len(columns)), np.inf)
    for row, ways in zip(costs, needs, strict=True):
        row[[columns[way] for way in ways]] = list(ways.values())
    instances = list(dict.fromkeys(itertools.chain(fallbacks, *columns)))
    numbers = {instance: number for number, instance in enumerate(instances)}
    items = [Items(numbers[instance] for instance in way) for way in columns]

    chosen = Search(costs, items, required=Items(range(len(fallbacks)))).cheapest(count)
    if len(chosen) > count:
        raise CkGenError(
            f"a budget of {count:,} is too small; the fewest instances found for these shapes are "
            f"{len(chosen):,}, with {counted(len(fallbacks), 'fallback')}"
        )
    return {instances[number] for number in chosen}
