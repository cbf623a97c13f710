"""Sort the instances of two catalogs into kept, added, removed and changed."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog, require_catalog
from ck_gen.catalog.columns import field_of
from ck_gen.catalog.entry import Entry
from ck_gen.ck.names import brief
from ck_gen.compare.coverage import Coverage, coverage
from ck_gen.compare.declarations import AlignedValues, Alignment, ParameterChange, counterparts
from ck_gen.model import Operation, Value

_EntriesByValues = dict[AlignedValues, Entry]


_NEIGHBOURS = 50
"""An old instance is compared with so many new ones on each side of it, in sorted order."""


class _ChangeLimit(NamedTuple):
    """How many values may differ for an instance to count as changed, not as removed and added."""

    on_same_line: int
    on_other_line: int


_TUNING_LIMIT = _ChangeLimit(on_same_line=12, on_other_line=4)
_OTHER_LIMIT = _ChangeLimit(on_same_line=2, on_other_line=1)


class _PossibleChange(NamedTuple):
    """The fields are in such an order that the likeliest change sorts first."""

    has_moved: bool
    distance: int
    old_id: str
    new_id: str
    old_values: AlignedValues
    new_values: AlignedValues


class Change(NamedTuple):
    old: Entry
    new: Entry
    values: tuple[tuple[str, str, str], ...]
    """Each field that differs, with its old and its new value."""


@attrs.frozen
class Difference:
    kept: tuple[Entry, ...]
    added: tuple[Entry, ...]
    removed: tuple[Entry, ...]
    changed: tuple[Change, ...]
    parameters: tuple[ParameterChange, ...]
    lost: tuple[Coverage, ...]
    """Each interface, type and layout that had an instance and has none now."""


def diff(old: Catalog, new: Catalog) -> Difference:
    """An instance that means the same on both sides is kept, even if its id is another."""
    require_catalog(old)
    require_catalog(new)
    olds, news = _by_operation(old), _by_operation(new)
    shared_ids = {entry.id for entry in old if entry in new}
    kept_old_ids, kept_new_ids = set(shared_ids), set(shared_ids)
    changed: list[Change] = []
    parameters: list[ParameterChange] = []
    for before, after in counterparts(olds, news).items():
        alignment = Alignment(before, after)
        parameters += alignment.changes()
        only_old = _by_values(olds[before], alignment, without=shared_ids)
        only_new = _by_values(news[after], alignment, without=shared_ids)
        for values in only_old.keys() & only_new.keys():
            kept_old_ids.add(only_old.pop(values).id)
            kept_new_ids.add(only_new.pop(values).id)
        changed += _changes(only_old, only_new, alignment.names, after)

    paired_old_ids = kept_old_ids | {change.old.id for change in changed}
    paired_new_ids = kept_new_ids | {change.new.id for change in changed}
    at_risk = coverage(entry for entry in old if entry.id not in kept_old_ids)
    return Difference(
        kept=tuple(entry for entry in new if entry.id in kept_new_ids),
        added=tuple(entry for entry in new if entry.id not in paired_new_ids),
        removed=tuple(entry for entry in old if entry.id not in paired_old_ids),
        changed=tuple(sorted(changed, key=lambda change: change.old.name)),
        parameters=tuple(sorted(parameters, key=lambda change: change.operation)),
        lost=tuple(sorted(at_risk - coverage(new))) if at_risk else (),
    )


def _by_values(entries: list[Entry], alignment: Alignment, without: set[str]) -> _EntriesByValues:
    return {
        alignment.aligned_values(entry.instance): entry
        for entry in entries
        if entry.id not in without
    }


def _by_operation(catalog: Catalog) -> dict[Operation, list[Entry]]:
    entries = defaultdict(list)
    for entry in catalog:
        entries[entry.instance.operation].append(entry)
    return entries


def _is_tuning(field: str, value: "Value | None") -> bool:
    """Whether a value bears on how an instance computes, not on what."""
    first = value[0] if isinstance(value, tuple) and value else value
    return isinstance(first, int) or field in ("pipeline", "scheduler")


def _changes(
    olds: _EntriesByValues, news: _EntriesByValues, names: list[str], operation: Operation
) -> Iterator[Change]:
    """Pair the nearest first, among those that differ only in tuning or only in other values."""
    rows = [*olds, *news]
    tuning, others = [], []
    fields = [field_of(name, operation) for name in names]
    for index, field in enumerate(fields):
        if any(_is_tuning(field, values[index]) for values in rows):
            tuning.append(index)
        else:
            others.append(index)
    candidates = [
        *_possible_changes(olds, news, equal=others, varying=tuning, is_tuning=True),
        *_possible_changes(olds, news, equal=tuning, varying=others, is_tuning=False),
    ]
    paired_old, paired_new = set(), set()
    for candidate in sorted(candidates):
        if candidate.old_id in paired_old or candidate.new_id in paired_new:
            continue
        paired_old.add(candidate.old_id)
        paired_new.add(candidate.new_id)
        old, new = candidate.old_values, candidate.new_values
        values = tuple(
            (field, _text(before), _text(after))
            for field, before, after in zip(fields, old, new, strict=True)
            if before != after
        )
        yield Change(olds[old], news[new], values)


def _possible_changes(
    olds: _EntriesByValues,
    news: _EntriesByValues,
    *,
    equal: list[int],
    varying: list[int],
    is_tuning: bool,
) -> Iterator[_PossibleChange]:
    """The pairs that agree at the indices `equal`, and differ at few enough of `varying`."""
    limit = _TUNING_LIMIT if is_tuning else _OTHER_LIMIT
    groups: dict[AlignedValues, tuple[list[AlignedValues], list[AlignedValues]]]
    groups = defaultdict(lambda: ([], []))
    for side, rows in enumerate((olds, news)):
        for values in rows:
            groups[tuple(values[index] for index in equal)][side].append(values)
    lines = {e.id: {o.location for o in e.origins} for e in (*olds.values(), *news.values())}
    for group in groups.values():
        for old, new in _near_pairs(*group, varying):
            steps = [(old[index], new[index]) for index in varying if old[index] != new[index]]
            # A type often stands in several places, so f16 to bf16 for A, B and C is one step.
            distance = len(steps) if is_tuning else len(set(steps))
            old_id, new_id = olds[old].id, news[new].id
            has_moved = lines[old_id].isdisjoint(lines[new_id])
            if distance <= (limit.on_other_line if has_moved else limit.on_same_line):
                yield _PossibleChange(has_moved, distance, old_id, new_id, old, new)


def _near_pairs(
    olds: list[AlignedValues], news: list[AlignedValues], varying: list[int]
) -> Iterator[tuple[AlignedValues, AlignedValues]]:
    """All pairs would take quadratic time. A value that changed everywhere isn't sorted by."""
    shared = [i for i in varying if {old[i] for old in olds} & {new[i] for new in news}]

    def key(values: AlignedValues) -> list[str]:
        return [repr(values[index]) for index in shared]

    news = sorted(news, key=key)
    new_keys = list(map(key, news))
    for old_key, alike in itertools.groupby(sorted(olds, key=key), key):
        for place, old in enumerate(alike, bisect.bisect_left(new_keys, old_key)):
            start = max(min(place - _NEIGHBOURS, len(news) - 2 * _NEIGHBOURS), 0)
            for new in news[start : start + 2 * _NEIGHBOURS]:
                yield old, new


def _text(value: "Value | None") -> str:
    if value is None:
        return "absent"
    return brief(value) or "none"
