"""Rank the instances that can run each shape, and keep those that a workload needs."""

import itertools
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import Purpose, purpose
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, UsageError
from ck_gen.families import FAMILY_NAMES
from ck_gen.families.shared.abilities import Tile, Tuning
from ck_gen.families.shared.family import Family, MissingAbilityError
from ck_gen.families.shared.requirements import ROLES, Requirements, Role
from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape, require_shape
from ck_gen.workload.cost import Cost, as_modelled

DEFAULT_TOP = 5
_MEDIUM_PROBLEM = GemmShape(1024, 1024, 1024)
# The model can't tell pipelines apart. The first three win most in the measured tables.
_PIPELINES = ("v3", "v1", "v2", "v5", "v4")
_SPECIALIZATIONS = ("Filter1x1Stride1Pad0", "Filter1x1Pad0", "Filter3x3", "Default")
_CAUSES_SHOWN = 4

log = logging.getLogger(__name__)

RequirementsOf = Callable[[Family, Gpu], Requirements]


class Ranked(NamedTuple):
    shape: Shape
    candidates: tuple[Entry, ...]
    """For each type and layout, the best first."""
    why_none: str


class _Contender(NamedTuple):
    entry: Entry
    requirements: Requirements
    tuning: Tuning


class _InterchangeableKernels:
    """The instances of one purpose, of which a problem needs only one."""

    def __init__(self, contenders: list[_Contender], gpu: Gpu) -> None:
        self.contenders = sorted(contenders, key=_order_within_tile)
        by_tile: dict[Tile, list[_Contender]] = defaultdict(list)
        for contender in self.contenders:
            by_tile[as_modelled(contender.tuning.tile)].append(contender)
        self._tiles = [(Cost(tile, gpu), members) for tile, members in by_tile.items()]

    def role(self, shape: Shape) -> Role | None:
        return self.contenders[0].requirements.role(shape)

    def best_first(self, shape: Shape) -> Iterator[Entry]:
        """One instance of each tile comes before the second of any, which spreads the bets."""
        gemm = shape.gemm
        rest_of_each_tile = []
        for _, members in sorted(self._tiles, key=lambda tile: tile[0].cycles(gemm)):
            able = (member.entry for member in members if not member.requirements.why_not(shape))
            yield from itertools.islice(able, 1)
            rest_of_each_tile.append(able)
        for next_of_each_tile in itertools.zip_longest(*rest_of_each_tile):
            yield from filter(None, next_of_each_tile)

    def fallback(self) -> Entry | None:
        """The most tolerant instance. Some other may still take a size that it refuses."""
        demands = {
            member.entry: (*_demands(member), cost.cycles(_MEDIUM_PROBLEM))
            for cost, members in self._tiles
            for member in members
            if not member.requirements.fault
        }
        return min(demands, key=demands.__getitem__, default=None)


def _order_within_tile(contender: _Contender) -> tuple[object, ...]:
    """First comes the instance that has least to check and moves most at a time."""
    tuning = contender.tuning
    return (
        _place(tuning.specialization, _SPECIALIZATIONS),
        -tuning.vectors,
        _place(tuning.pipeline, _PIPELINES),
        len(tuning.padded),
        contender.entry.id,
    )


def _place(name: str, order: tuple[str, ...]) -> int:
    return order.index(name) if name in order else len(order)


def _demands(contender: _Contender) -> tuple[float, ...]:
    """What an instance asks of a problem. The less, the more problems it runs."""
    _, requirements, tuning = contender
    sizes = {multiple.size for multiple in requirements.multiples}
    return (
        tuning.specialization != "Default",
        -len(tuning.padded),
        requirements.least_k,
        math.prod(requirements.multiple(size) for size in sizes),
    )


def _own_requirements(kernel: Family, gpu: Gpu) -> Requirements:
    return kernel.requirements(gpu)


def _contenders(catalog: Catalog, gpu: Gpu, requirements_of: RequirementsOf) -> list[_Contender]:
    contenders = []
    lacking: Counter[str] = Counter()
    for entry in catalog:
        if kernel := entry.typed:
            try:
                contenders.append(_Contender(entry, requirements_of(kernel, gpu), kernel.tuning()))
            except MissingAbilityError as error:
                lacking[error.message] += 1
    if lacking and not contenders:
        raise CkGenError("; ".join(lacking))
    for message, count in lacking.items():
        log.warning("%s; instances not ranked: %d", message, count)
    return contenders


class Ranker:
    def __init__(
        self,
        catalog: Catalog,
        compute_units: int | None = None,
        requirements_of: RequirementsOf = _own_requirements,
    ) -> None:
        """`requirements_of` serves a caller that asks more of a problem than CK does."""
        if compute_units is not None and compute_units < 1:
            raise UsageError(f"compute_units must be at least 1, not {compute_units}")
        gpu = attrs.evolve(catalog.gpu, compute_units=compute_units or catalog.gpu.compute_units)
        contenders = _contenders(catalog, gpu, requirements_of)
        if not contenders:
            raise CkGenError(
                f"none of the selected instances can be ranked; that takes one of the families "
                f"{', '.join(FAMILY_NAMES)}"
            )
        self._unranked = len(catalog) - len(contenders)
        by_purpose: dict[Purpose, list[_Contender]] = defaultdict(list)
        for contender in contenders:
            by_purpose[purpose(contender.entry)].append(contender)
        self._groups = [_InterchangeableKernels(by_purpose[key], gpu) for key in sorted(by_purpose)]

    def _groups_for(self, shape: Shape, role: Role) -> list[_InterchangeableKernels]:
        require_shape(shape, GemmShape, ConvShape)
        return [group for group in self._groups if group.role(shape) == role]

    def rank(self, shape: Shape, top: int) -> Ranked:
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        for role in ROLES:
            candidates: list[Entry] = []
            for group in self._groups_for(shape, role):
                candidates += itertools.islice(group.best_first(shape), top)
            if candidates:
                return Ranked(shape, tuple(candidates), "")
        why = _commonest_causes(self.refusals(shape).values())
        if self._unranked and isinstance(shape, ConvShape):
            why += f"; not considered: {self._unranked:,} instances of templates that aren't ranked"
        return Ranked(shape, (), why)

    def refusals(self, shape: Shape) -> dict[str, Violation]:
        """By id, why each instance that is for this kind of problem can't run this one."""
        groups = [group for role in ROLES for group in self._groups_for(shape, role)]
        return {
            entry.id: refusal
            for group in groups
            for entry, requirements, _ in group.contenders
            if (refusal := requirements.why_not(shape))
        }

    def fallbacks(self, shapes: Iterable[Shape] | None = None) -> list[Entry]:
        """One for each type and layout that such shapes can have, or else for every one."""
        wanted = set(self._groups if shapes is None else ())
        for shape in shapes or ():
            wanted.update(self._groups_for(shape, "meant") or self._groups_for(shape, "stand-in"))
        chosen = (group.fallback() for group in self._groups if group in wanted)
        return [entry for entry in chosen if entry]

    def needed(self, shapes: Sequence[Shape], top: int) -> set[str]:
        ids = set()
        for shape in dict.fromkeys(shapes):
            ranked = self.rank(shape, top)
            ids |= {entry.id for entry in ranked.candidates}
            if ranked.why_none:
                log.warning("no instance can run %s: %s", shape, ranked.why_none)
        return ids


def _commonest_causes(refusals: Iterable[Violation]) -> str:
    counts = Counter(refusal.message for refusal in refusals).most_common()
    causes = [f"{message} ({count:,})" for message, count in counts[:_CAUSES_SHOWN]]
    if others := sum(count for _, count in counts[_CAUSES_SHOWN:]):
        causes.append(f"other causes ({others:,})")
    return "; ".join(causes) or "none of the selected instances is for this kind of problem"


def rank(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
) -> list[Ranked]:
    """For each shape, the `top` most promising instances of each type and layout that run it."""
    ranker = Ranker(catalog, compute_units)
    return [ranker.rank(shape, top) for shape in shapes]


def for_shapes(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
) -> Catalog:
    """The candidates of `rank`, and a padded fallback for each type and layout."""
    ranker, shapes = Ranker(catalog, compute_units), list(shapes)
    ids = ranker.needed(shapes, top) | {entry.id for entry in ranker.fallbacks(shapes)}
    return catalog.keep(lambda entry: entry.id in ids)


def why_unsupported(catalog: Catalog, shape: Shape) -> dict[str, str]:
    """By id, why each instance that has a family and can't run a shape can't."""
    require_shape(shape, GemmShape, ConvShape)
    return {
        entry.id: str(refusal)
        for entry, requirements, _ in _contenders(catalog, catalog.gpu, _own_requirements)
        if (refusal := requirements.why_not(shape))
    }
