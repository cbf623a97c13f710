"""Compare two runs, kernel by kernel and sequence by sequence."""

import difflib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.purpose import purpose
from ck_gen.trace.profile import KernelTime, Pattern, Profile

# Lining up sequences takes quadratic time. What lies beyond these limits counts by its totals.
MOST_PATTERNS = 200
LONGEST_PATTERN = 5000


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
    patterns: tuple[tuple[Pattern | None, Pattern | None], ...]
    replaced: tuple[Replacement, ...]
    matched: tuple[tuple[KernelTime, KernelTime], ...]
    only_old: tuple[KernelTime, ...]
    only_new: tuple[KernelTime, ...]


def compare_traces(old: Profile, new: Profile) -> TraceComparison:
    olds, news = ({kernel.name: kernel for kernel in run.kernels} for run in (old, new))
    kernels = olds | news
    # Instances with the same purpose line up, whichever of them ran.
    roles = {n: str(purpose(k.instances[0])) if k.instances else n for n, k in kernels.items()}
    ours = {name for name, kernel in kernels.items() if kernel.instances or kernel.description}
    pairs = list(_pair(old.patterns()[:MOST_PATTERNS], new.patterns()[:MOST_PATTERNS], roles))
    places: dict[tuple[str, str], list[tuple[int, float, float]]] = defaultdict(list)
    for a, b in pairs:
        for i, j in _line_up(a, b, roles, ours) if a and b else ():
            assert a and b
            was, now = kernels[a.names[i]], kernels[b.names[j]]
            if was.name != now.name and {was.name, now.name} & ours:
                places[was.name, now.name].append(
                    (b.launches, a.microseconds[i], b.microseconds[j])
                )
    replaced = []
    for (was_name, now_name), times in places.items():
        calls = sum(launches for launches, _, _ in times)
        before, after = (sum(t[0] * t[side] for t in times) / calls for side in (1, 2))
        replaced.append(Replacement(olds[was_name], news[now_name], calls, before, after))
    replaced.sort(key=lambda r: -abs(r.new_microseconds - r.old_microseconds) * r.calls)
    shared = olds.keys() & news.keys()
    return TraceComparison(
        old,
        new,
        tuple(pairs),
        tuple(replaced),
        tuple((olds[name], news[name]) for name in news if name in olds),
        *(tuple(k for k in run.kernels if k.name not in shared) for run in (old, new)),
    )


def _pair(
    olds: list[Pattern], news: list[Pattern], roles: dict[str, str]
) -> Iterator[tuple[Pattern | None, Pattern | None]]:
    """Those that share most of their kernels first; of equals, those that ran as often."""
    bags = {p: Counter(map(roles.__getitem__, p.names)) for p in (*olds, *news)}
    likeness = {
        (i, j): (
            2 * (bags[a] & bags[b]).total() / (len(a.names) + len(b.names)),
            a.names == b.names,
            -abs(a.launches - b.launches),
        )
        for (i, a), (j, b) in itertools.product(enumerate(olds), enumerate(news))
    }
    partners: dict[int, int] = {}
    for i, j in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if likeness[i, j][0] >= 0.5 and i not in partners and j not in partners.values():
            partners[i] = j
    yield from ((a, news[partners[i]] if i in partners else None) for i, a in enumerate(olds))
    yield from ((None, b) for j, b in enumerate(news) if j not in partners.values())


def _line_up(
    a: Pattern, b: Pattern, roles: dict[str, str], ours: set[str]
) -> Iterator[tuple[int, int]]:
    was, now = ([roles[name] for name in pattern.names] for pattern in (a, b))
    if was == now:
        yield from ((place, place) for place in range(len(was)))
    elif max(len(was), len(now)) <= LONGEST_PATTERN:
        for _, i, j, k, m in difflib.SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
            places: list[Sequence[int]] = [range(i, j), range(k, m)]
            if j - i != m - k:  # helpers came or went beside CK's kernels
                places = [
                    [x for x in s if p.names[x] in ours]
                    for s, p in zip(places, (a, b), strict=True)
                ]
            if len(places[0]) == len(places[1]):
                yield from zip(places[0], places[1], strict=True)
