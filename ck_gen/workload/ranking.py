"""Rank the instances that can run each shape, and keep those that a workload needs."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import purpose, types_serving
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.families import FAMILY_NAMES
from ck_gen.families.shared.family import Family, MissingAbilityError
from ck_gen.families.shared.requirements import ROLES, Requirements, Role
from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import (
    ConvShape,
    GemmShape,
    Shape,
    merged,
    require_shape,
    shape_label,
)
from ck_gen.workload import DEFAULT_MAX_SPLIT_K, DEFAULT_TOP
from ck_gen.workload.contest import Contender, Contest, Pick
from ck_gen.workload.cost import COSTS

_CAUSES_SHOWN = 4

log = logging.getLogger(__name__)

RequirementsOf = Callable[[Family, Gpu], Requirements]


class _RankedFields(NamedTuple):
    shape: Shape
    candidates: tuple[Entry, ...]
    """For each type and layout, the best first."""
    why_none: str


class Ranked(_RankedFields):
    """Programs unpack it into three, so `split_k` is an attribute beside the tuple."""

    split_k: Mapping[str, int] = MappingProxyType({})
    """By id, the parts into which each candidate should split K."""

    def problem_of(self, entry: Entry) -> Shape:
        """The shape as this candidate should run it."""
        return self.shape.with_split_k(self.split_k.get(entry.id, self.shape.gemm.split_k))


def _own_requirements(kernel: Family, gpu: Gpu) -> Requirements:
    return kernel.requirements(gpu)


def _contenders(catalog: Catalog, gpu: Gpu, requirements_of: RequirementsOf) -> list[Contender]:
    contenders = []
    lacking: Counter[str] = Counter()
    for entry in catalog:
        if kernel := entry.typed:
            try:
                contenders.append(Contender(entry, requirements_of(kernel, gpu), kernel.tuning()))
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
        max_split_k: int = 1,
    ) -> None:
        """`requirements_of` serves a caller that asks more of a problem than CK does."""
        if compute_units is not None and compute_units < 1:
            raise UsageError(f"compute_units must be at least 1, not {compute_units}")
        if max_split_k < 1:
            raise UsageError(f"max_split_k must be at least 1, not {max_split_k}")
        self._max_split_k = max_split_k
        gpu = attrs.evolve(catalog.gpu, compute_units=compute_units or catalog.gpu.compute_units)
        contenders = _contenders(catalog, gpu, requirements_of)
        if not catalog:
            raise CkGenError("no instance is selected, so none can be ranked")
        if not contenders:
            raise CkGenError(
                f"none of the selected instances can be ranked; that takes one of the families "
                f"{', '.join(FAMILY_NAMES)}"
            )
        self._unranked = len(catalog) - len(contenders)
        by_use: dict[tuple[str, ...], list[Contender]] = defaultdict(list)
        for contender in contenders:
            entry, requirements, _ = contender
            assert entry.typed is not None
            _, dtype, layout = purpose(entry)
            by_use[entry.typed.problem.kind, requirements.kind, dtype, layout].append(contender)
        self._groups = [Contest(by_use[use], COSTS[use[0]], gpu) for use in sorted(by_use)]
        self._warned_of: set[str] = set()

    def _groups_for(self, shape: Shape, role: Role) -> list[Contest]:
        require_shape(shape, GemmShape, ConvShape)
        return _of_its_type([group for group in self._groups if group.role(shape) == role], shape)

    def rank(self, shape: Shape, top: int) -> Ranked:
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        for role in ROLES:
            chosen: list[Pick] = []
            for group in self._groups_for(shape, role):
                self._warn_of_epilogue(shape, group.dtype)
                chosen += itertools.islice(group.best_first(shape, self._max_split_k), top)
            if chosen:
                ranked = Ranked(shape, tuple(entry for entry, _ in chosen), "")
                ranked.split_k = {entry.id: parts for entry, parts in chosen}
                return ranked
        why = _commonest_causes(self.refusals(shape).values()) or self._what_there_is(shape)
        if self._unranked and isinstance(shape, ConvShape):
            why += f"; not considered: {self._unranked:,} instances of templates that aren't ranked"
        return Ranked(shape, (), why)

    def _warn_of_epilogue(self, shape: Shape, dtype: str) -> None:
        if "+" in dtype and shape.dtype not in ("", dtype) and dtype not in self._warned_of:
            self._warned_of.add(dtype)
            log.warning("no instance is plain %s, so such shapes get %s", shape.dtype, dtype)

    def _what_there_is(self, shape: Shape) -> str:
        groups = [group for group in self._groups if group.role(shape) in ROLES]
        if not groups:
            return "none of the selected instances is for this kind of problem"
        of_its_type = _of_its_type(groups, attrs.evolve(shape, layout=""))
        if of_its_type:
            there = (
                f"this type has the layouts {', '.join(sorted({g.layout for g in of_its_type}))}"
            )
        else:
            there = f"the types are {', '.join(sorted({g.dtype for g in groups}))}"
        return f"none of the selected instances has this type and layout; {there}"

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
        return [entry for group in self._groups if group in wanted for entry in group.fallbacks()]

    def needed(
        self, shapes: Sequence[Shape], top: int, *, allow_unserved: bool
    ) -> set[tuple[str, Shape]]:
        """The id of each candidate, with each problem that it is to run."""
        ranking = [self.rank(shape, top) for shape in merged(shapes)]
        require_served(ranking, allow_unserved=allow_unserved)
        return {(e.id, ranked.problem_of(e)) for ranked in ranking for e in ranked.candidates}


def require_served(ranking: Iterable[Ranked], *, allow_unserved: bool) -> None:
    unserved = [f"no instance can run {shape_label(s)}: {why}" for s, _, why in ranking if why]
    if unserved and not allow_unserved:
        others = f" (nor {counted(len(unserved) - 1, 'other shape')})" if unserved[1:] else ""
        raise CkGenError(f"{unserved[0]}{others}; --allow-unserved goes on without")
    for message in unserved:
        log.warning("%s", message)


def _of_its_type(groups: list[Contest], shape: Shape) -> list[Contest]:
    if shape.layout:
        groups = [group for group in groups if f"{group.layout}/".startswith(f"{shape.layout}/")]
    if not shape.dtype:
        return groups
    serving = types_serving(shape.dtype, [group.dtype for group in groups])
    return [group for group in groups if group.dtype in serving]


def _commonest_causes(refusals: Iterable[Violation]) -> str:
    counts = Counter(refusal.message for refusal in refusals).most_common()
    causes = [f"{message} ({count:,})" for message, count in counts[:_CAUSES_SHOWN]]
    if others := sum(count for _, count in counts[_CAUSES_SHOWN:]):
        causes.append(f"other causes ({others:,})")
    return "; ".join(causes)


def rank(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
    max_split_k: int = DEFAULT_MAX_SPLIT_K,
) -> list[Ranked]:
    """For each shape, the `top` most promising instances of each type and layout that run it."""
    ranker = Ranker(catalog, compute_units, max_split_k=max_split_k)
    return [ranker.rank(shape, top) for shape in shapes]


def for_shapes(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
    max_split_k: int = DEFAULT_MAX_SPLIT_K,
    allow_unserved: bool = False,
) -> Catalog:
    """The candidates of `rank`, and a padded fallback for each type and layout."""
    ranker, shapes = Ranker(catalog, compute_units, max_split_k=max_split_k), list(shapes)
    needed = ranker.needed(shapes, top, allow_unserved=allow_unserved)
    uses = frozenset([*needed, *((entry.id, None) for entry in ranker.fallbacks(shapes))])
    ids = {id_ for id_, _ in uses}
    chosen = catalog.keep(lambda entry: entry.id in ids)
    return attrs.evolve(chosen, context=attrs.evolve(chosen.context, uses=uses))


def why_unsupported(catalog: Catalog, shape: Shape) -> dict[str, str]:
    """By id, why each instance that has a family and can't run a shape can't."""
    require_shape(shape, GemmShape, ConvShape)
    return {
        entry.id: str(refusal)
        for entry, requirements, _ in _contenders(catalog, catalog.gpu, _own_requirements)
        if (refusal := requirements.why_not(shape))
    }
