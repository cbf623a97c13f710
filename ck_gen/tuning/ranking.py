"""Rank the instances that can run each shape."""

import functools
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, UsageError, counted
from ck_gen.families import FAMILY_NAMES
from ck_gen.families.shared.family import Family, MissingAbilityError
from ck_gen.problems.estimate import Estimate, Work
from ck_gen.problems.requirements import Requirements, Violation
from ck_gen.problems.shape import Shape, require_shape
from ck_gen.problems.signature import Signature
from ck_gen.tuning import DEFAULT_TOP
from ck_gen.tuning.candidates import Candidate, CanRun, Choice, runs_at_once
from ck_gen.tuning.costs import cost_of
from ck_gen.tuning.parts import best_parts
from ck_gen.tuning.rivals import Rivals
from ck_gen.tuning.stages import paired
from ck_gen.tuning.unserved import commonest_causes, why_no_signature

_UNSERVED_SHOWN = 5
log = logging.getLogger(__name__)

RequirementsOf = Callable[[Family, Gpu], Requirements[Any]]


@attrs.frozen
class Ranked:
    shape: Shape
    candidates: tuple[Entry, ...] = ()
    """For each signature, the best first."""
    split_k: Mapping[str, int] = attrs.field(factory=dict, hash=False)
    """By id, the parts into which each candidate should split K."""
    why_none: str = ""
    in_pieces: bool = False
    """Whether it is too large for one kernel, so that only the launcher can run it."""
    gpu: Gpu = attrs.field(kw_only=True, eq=False, repr=False)
    """With the compute units that it was ranked for."""

    @functools.cached_property
    def estimates(self) -> Mapping[str, Estimate]:
        """By id, what the cost model expects of each candidate."""
        return {
            entry.id: Work(cost_of(entry, self.gpu), self.shape).estimate(self.split_k[entry.id])
            for entry in self.candidates
        }

    def may_have_parts(self, entry: Entry) -> bool:
        """Whether f32 parts may replace a candidate. One that has a `split_k` keeps that."""
        return self.split_k[entry.id] == 1 or self.in_pieces


def own_requirements(kernel: Family, gpu: Gpu) -> Requirements[Any]:
    return kernel.requirements(gpu)


def _candidates(catalog: Catalog, gpu: Gpu, requirements_of: RequirementsOf) -> list[Candidate]:
    candidates = []
    lacking: Counter[str] = Counter()
    for entry in catalog:
        if typed := entry.typed:
            try:
                signature = entry.signature or typed.signature()
                candidates.append(
                    Candidate(entry, signature, requirements_of(typed, gpu), typed.tuning())
                )
            except MissingAbilityError as error:
                lacking[error.message] += 1
    if lacking and not candidates:
        raise CkGenError("; ".join(lacking))
    for message, count in lacking.items():
        log.warning("%s; instances not ranked: %d", message, count)
    return candidates


class Ranker:
    def __init__(
        self,
        catalog: Catalog,
        compute_units: int | None = None,
        requirements_of: RequirementsOf = own_requirements,
        max_split_k: int | None = None,
    ) -> None:
        """`requirements_of` serves a caller other than the launcher, with demands of its own."""
        if compute_units is not None and compute_units < 1:
            raise UsageError(f"compute_units must be at least 1, not {compute_units}")
        if max_split_k is not None and max_split_k < 1:
            raise UsageError(f"max_split_k must be at least 1, not {max_split_k}")
        self._catalog, self._max_split_k = catalog, max_split_k
        gpu = attrs.evolve(catalog.gpu, compute_units=compute_units or catalog.gpu.compute_units)
        self._gpu, self._has_launcher = gpu, requirements_of is own_requirements
        candidates = _candidates(catalog, gpu, requirements_of)
        if not catalog:
            raise CkGenError("no instance is selected, so none can be ranked")
        if not candidates:
            raise CkGenError(
                f"none of the selected instances can be ranked; that takes one of the families "
                f"{', '.join(FAMILY_NAMES)}"
            )
        groups: dict[tuple[Signature, str], list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            groups[candidate.signature, candidate.requirements.variant].append(candidate)
        in_order = sorted(groups, key=lambda key: (key[1], key[0].dtype, key[0].layout))
        self._groups = [Rivals(groups[key], gpu) for key in in_order]

    def _of_its_kind(self, shape: Shape) -> list[Rivals]:
        """An inexact match is called otherwise, so it serves only if the user selected no other."""
        require_shape(shape)
        exact = [group for group in self._groups if group.match(shape) == "exact"]
        return exact or [group for group in self._groups if group.match(shape)]

    def _groups_for(self, shape: Shape) -> list[Rivals]:
        gpu = self._catalog.gpu
        return [group for group in self._of_its_kind(shape) if shape.asks_for(group.signature, gpu)]

    def rank(self, shape: Shape, top: int) -> Ranked:
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        require_shape(shape)
        if len(stages := shape.stages()) > 1:
            return self._rank_together(shape, stages, top)
        # An instance that takes the problem whole comes first, as `dispatch` can return that.
        for can_run in (runs_at_once, self._runs_in_pieces)[: 1 + self._has_launcher]:
            if chosen := self._best(shape, top, can_run):
                return Ranked(
                    shape,
                    tuple(self._catalog[id_] for id_, _ in chosen),
                    dict(chosen),
                    in_pieces=can_run is not runs_at_once,
                    gpu=self._gpu,
                )
        if why := commonest_causes(self.causes(shape)):
            return Ranked(shape, why_none=why, gpu=self._gpu)
        gpu = self._gpu
        for group in self._groups:
            if group.match(shape) and shape.asks_for(group.signature, gpu):
                family = group.family
                why = f"only another interface computes it; --family {family} takes those"
                return Ranked(shape, why_none=why, gpu=gpu)
        offered = [group.signature for group in self._of_its_kind(shape)]
        return Ranked(shape, why_none=why_no_signature(shape, offered, gpu), gpu=gpu)

    def _rank_together(self, shape: Shape, stages: list[Shape], top: int) -> Ranked:
        ranking = [self.rank(stage, len(self._catalog)) for stage in stages]
        if why := next((ranked.why_none for ranked in ranking if ranked.why_none), ""):
            return Ranked(shape, why_none=why, gpu=self._gpu)
        choices = [list(itertools.starmap(Choice, ranked.split_k.items())) for ranked in ranking]
        costs = {e.id: cost_of(e, self._gpu) for ranked in ranking for e in ranked.candidates}
        chosen = paired(
            choices,
            top,
            block_of=lambda id_: costs[id_].tile.m,
            cycles_of=lambda id_: costs[id_].cycles(costs[id_].gemms_of(shape)),
        )
        candidates = tuple(self._catalog[id_] for id_, _ in chosen)
        return attrs.evolve(ranking[0], shape=shape, candidates=candidates, split_k=dict(chosen))

    def _best(self, shape: Shape, top: int, can_run: CanRun) -> list[Choice]:
        with_derived = self._catalog.context.ranks_derived
        return [
            choice
            for group in self._groups_for(shape)
            for choice in group.best(
                shape, top, self._max_split_k, can_run, with_derived=with_derived
            )
        ]

    def _runs_in_pieces(self, candidate: Candidate, shape: Shape, split_k: int) -> bool:
        entry, _, needs, _ = candidate
        if not entry.launch or needs.why_not_in_pieces(shape, split_k):
            return False
        if needs.parts_of_k(shape) == 1:
            return True
        return bool(best_parts(self._catalog, entry, shape, self._gpu))

    def refusals(self, shape: Shape) -> dict[str, Violation]:
        """By id, why each instance with the signature that a shape asks for can't run it."""
        return {
            candidate.entry.id: refusal
            for group in self._groups_for(shape)
            for candidate in (*group.listed_candidates, *group.derived_candidates(shape))
            if (refusal := candidate.requirements.why_not(shape))
        }

    def causes(self, shape: Shape) -> list[Violation]:
        """The refusals that matter. Derived instances leave only those of the template itself."""
        return [
            refusal
            for group in self._groups_for(shape)
            for candidate in group.derived_candidates(shape) or group.listed_candidates
            if (refusal := candidate.requirements.why_not(shape))
        ]

    def fallbacks(self, shapes: Iterable[Shape] | None = None) -> list[Entry]:
        """One for each signature that these shapes ask for, or else for every one."""
        wanted = set(self._groups if shapes is None else ())
        for shape in shapes or ():
            wanted.update(self._groups_for(shape))
        return [entry for group in self._groups if group in wanted for entry in group.fallbacks()]


def require_served(ranking: Iterable[Ranked], *, allow_unserved: bool) -> None:
    unserved = [f"no instance can run {r.shape.label}: {r.why_none}" for r in ranking if r.why_none]
    if unserved and not allow_unserved:
        others = "".join(f"\n  {message}" for message in unserved[1:_UNSERVED_SHOWN])
        if more := len(unserved[_UNSERVED_SHOWN:]):
            others += f"\n  and {counted(more, 'other shape')}"
        raise CkGenError(f"{unserved[0]}{others}\n--allow-unserved skips such shapes.")
    for message in unserved:
        log.warning("%s", message)


def rank(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
    max_split_k: int | None = None,
) -> list[Ranked]:
    """For each shape, the `top` most promising instances of each signature that it asks for."""
    ranker = Ranker(catalog, compute_units, max_split_k=max_split_k)
    return [ranker.rank(shape, top) for shape in shapes]


def why_unsupported(catalog: Catalog, shape: Shape) -> dict[str, str]:
    """By id, why each instance that has a family and can't run a shape can't."""
    require_shape(shape)
    causes = {}
    for entry, signature, requirements, _ in _candidates(catalog, catalog.gpu, own_requirements):
        refusal = requirements.why_not(shape)
        if requirements.match(shape) and not shape.asks_for(signature, catalog.gpu):
            computes = f"it computes {signature.dtype_on(catalog.gpu)} {signature.layout}"
            refusal = Violation("signature", computes)
        if refusal:
            causes[entry.id] = str(refusal)
    return causes
