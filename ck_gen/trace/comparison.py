"""Compare two runs, kernel by kernel and sequence by sequence."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from ck_gen.compare.coverage import coverage_of
from ck_gen.trace.profile import KernelTime, Pattern, Profile

# Lining up sequences takes quadratic time. What lies beyond these limits counts by its totals.
MOST_PATTERNS = 200
LONGEST_PATTERN = 5000
# Two sequences are compared only if they share this part of their kernels.
_LEAST_OVERLAP = 0.5

_PatternPair = tuple[Pattern | None, Pattern | None]


class Replacement(NamedTuple):
    old: KernelTime
    new: KernelTime
    calls: int
    """In the new run."""
    old_microseconds: float
    new_microseconds: float
    """Each for one call, at the places where it was replaced."""


@attrs.frozen
class TraceComparison:
    old: Profile
    new: Profile
    patterns: tuple[_PatternPair, ...]
    replaced: tuple[Replacement, ...]
    matched: tuple[tuple[KernelTime, KernelTime], ...]
    only_old: tuple[KernelTime, ...]
    only_new: tuple[KernelTime, ...]


class _ReplacedCall(NamedTuple):
    """One place in a sequence at which another kernel runs now."""

    launches: int
    old_microseconds: float
    new_microseconds: float


class _Likeness(NamedTuple):
    """How alike two sequences are. The greater, the better they match."""

    overlap: float
    has_same_kernels: bool
    closeness_of_launches: int


def compare_traces(old: Profile, new: Profile) -> TraceComparison:
    olds = {kernel.name: kernel for kernel in old.kernels}
    news = {kernel.name: kernel for kernel in new.kernels}
    kernels = olds | news
    roles = {name: _role(kernel) for name, kernel in kernels.items()}
    ck_names = {name for name, kernel in kernels.items() if kernel.instances or kernel.description}
    pairs = _pair_patterns(old.patterns()[:MOST_PATTERNS], new.patterns()[:MOST_PATTERNS], roles)
    replaced = [
        _replacement(olds[old_name], news[new_name], places)
        for (old_name, new_name), places in _replaced_calls(pairs, roles, ck_names).items()
    ]
    return TraceComparison(
        old=old,
        new=new,
        patterns=tuple(pairs),
        replaced=tuple(sorted(replaced, key=_time_gained_or_lost, reverse=True)),
        matched=tuple((olds[name], news[name]) for name in news if name in olds),
        only_old=tuple(kernel for kernel in old.kernels if kernel.name not in news),
        only_new=tuple(kernel for kernel in new.kernels if kernel.name not in olds),
    )


def _role(kernel: KernelTime) -> str:
    """Kernels line up by role, so that one f16 GEMM instance can take the place of another."""
    return str(coverage_of(kernel.instances[0])) if kernel.instances else kernel.name


def _replaced_calls(
    pairs: list[_PatternPair], roles: dict[str, str], ck_names: set[str]
) -> dict[tuple[str, str], list[_ReplacedCall]]:
    """By the old and the new kernel's name, of which at least one is CK's."""
    calls = defaultdict(list)
    for old, new in pairs:
        if old is None or new is None:
            continue
        for old_place, new_place in _line_up(old, new, roles, ck_names):
            old_name, new_name = old.names[old_place], new.names[new_place]
            if old_name != new_name and (old_name in ck_names or new_name in ck_names):
                before, after = old.microseconds[old_place], new.microseconds[new_place]
                calls[old_name, new_name].append(_ReplacedCall(new.launches, before, after))
    return calls


def _replacement(old: KernelTime, new: KernelTime, places: list[_ReplacedCall]) -> Replacement:
    calls = sum(place.launches for place in places)
    old_total = sum(place.launches * place.old_microseconds for place in places)
    new_total = sum(place.launches * place.new_microseconds for place in places)
    return Replacement(old, new, calls, old_total / calls, new_total / calls)


def _time_gained_or_lost(replacement: Replacement) -> float:
    return abs(replacement.new_microseconds - replacement.old_microseconds) * replacement.calls


def _pair_patterns(
    olds: list[Pattern], news: list[Pattern], roles: dict[str, str]
) -> list[_PatternPair]:
    """Pair the most alike first. A sequence that has no partner is paired with None."""
    old_roles = [_count_roles(pattern, roles) for pattern in olds]
    new_roles = [_count_roles(pattern, roles) for pattern in news]
    likeness = {}
    for old_index, old in enumerate(olds):
        for new_index, new in enumerate(news):
            shared = (old_roles[old_index] & new_roles[new_index]).total()
            overlap = 2 * shared / (len(old.names) + len(new.names))
            if overlap >= _LEAST_OVERLAP:
                closeness = -abs(old.launches - new.launches)
                likeness[old_index, new_index] = _Likeness(
                    overlap, old.names == new.names, closeness
                )

    partners: dict[int, Pattern] = {}
    unpaired = dict(enumerate(news))
    for old_index, new_index in sorted(likeness, key=lambda pair: likeness[pair], reverse=True):
        if old_index not in partners and new_index in unpaired:
            partners[old_index] = unpaired.pop(new_index)
    pairs: list[_PatternPair] = [(old, partners.get(index)) for index, old in enumerate(olds)]
    pairs += [(None, new) for new in unpaired.values()]
    return pairs


def _count_roles(pattern: Pattern, roles: dict[str, str]) -> Counter[str]:
    return Counter(roles[name] for name in pattern.names)


def _line_up(
    old: Pattern, new: Pattern, roles: dict[str, str], ck_names: set[str]
) -> Iterator[tuple[int, int]]:
    """Each place in the old sequence that has a counterpart in the new one, with that place."""
    old_roles = [roles[name] for name in old.names]
    new_roles = [roles[name] for name in new.names]
    if old_roles == new_roles:
        yield from ((place, place) for place in range(len(old_roles)))
        return
    if max(len(old_roles), len(new_roles)) > LONGEST_PATTERN:
        return
    edits = difflib.SequenceMatcher(None, old_roles, new_roles, autojunk=False).get_opcodes()
    for _, old_start, old_end, new_start, new_end in edits:
        old_places = list(range(old_start, old_end))
        new_places = list(range(new_start, new_end))
        if len(old_places) != len(new_places):
            # Helper kernels were added or removed here, but CK's own may still line up.
            old_places = [place for place in old_places if old.names[place] in ck_names]
            new_places = [place for place in new_places if new.names[place] in ck_names]
        if len(old_places) == len(new_places):
            yield from zip(old_places, new_places, strict=True)
