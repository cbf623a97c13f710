"""The instances that compute one signature: those that a source lists, and derived ones."""

import functools
import itertools
from collections.abc import Iterable, Sequence

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.problems.shape import Shape
from ck_gen.tuning.candidates import Candidate, CandidateGroup, CanRun, Choice


class Rivals:
    """A shape's candidates don't depend on what was derived for other shapes."""

    def __init__(self, candidates: list[Candidate], gpu: Gpu) -> None:
        first = candidates[0]
        self.signature, self.family = first.signature, first.entry.family
        self.match = first.requirements.match
        self.listed_candidates = [each for each in candidates if not each.entry.is_derived]
        derived = (each for each in candidates if each.entry.is_derived)
        self._derived = sorted(derived, key=lambda each: -each.tuning.vectors)
        self._by_id = {each.entry.id: each for each in candidates}
        self._gpu = gpu
        self._by_alignment: dict[tuple[int, ...], tuple[CandidateGroup, CandidateGroup]] = {}
        self._group = functools.cache(self._make_group)

    def best(
        self,
        shape: Shape,
        top: int,
        max_split_k: int | None,
        can_run: CanRun,
        *,
        with_derived: bool,
    ) -> list[Choice]:
        """Derived instances serve where no listed one can. `with_derived` adds `top` more."""
        listed, derived = self._groups_for(shape)
        chosen = list(itertools.islice(listed.best_first(shape, max_split_k, can_run), top))
        if more := top * (with_derived + (not chosen)):
            chosen += itertools.islice(derived.best_first(shape, max_split_k, can_run), more)
        return chosen

    def derived_candidates(self, shape: Shape) -> Sequence[Candidate]:
        _, derived = self._groups_for(shape)
        return derived.candidates

    def fallbacks(self) -> list[Entry]:
        listed = self._group(_ids(self.listed_candidates)).fallbacks()
        return listed or self._group(_ids(self._derived)).fallbacks()

    def _groups_for(self, shape: Shape) -> tuple[CandidateGroup, CandidateGroup]:
        """The listed instances whose vectors fit it, and the widest such of each derived tile."""
        alignment = shape.alignment
        if alignment not in self._by_alignment:
            listed = (c for c in self.listed_candidates if c.requirements.allows_vectors(shape))
            widest: dict[object, Candidate] = {}
            for each in self._derived:
                if each.requirements.allows_vectors(shape):
                    widest.setdefault(_apart_from_vectors(each), each)
            groups = self._group(_ids(listed)), self._group(_ids(widest.values()))
            self._by_alignment[alignment] = groups
        return self._by_alignment[alignment]

    def _make_group(self, ids: tuple[str, ...]) -> CandidateGroup:
        return CandidateGroup([self._by_id[id_] for id_ in ids], self.signature.op, self._gpu)


def _ids(candidates: Iterable[Candidate]) -> tuple[str, ...]:
    return tuple(each.entry.id for each in candidates)


def _apart_from_vectors(candidate: Candidate) -> object:
    tuning, tile = candidate.tuning, candidate.tuning.tile
    return tile.loop, tile.m, tile.n, tile.k, tuning.pipeline, tuning.padded, tuning.specialization
