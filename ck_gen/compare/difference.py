"""Sort the instances of two catalogs into kept, added, removed and changed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import field_of
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import Purpose, purpose
from ck_gen.ck.names import brief
from ck_gen.compare.declarations import Alignment, Meaning, ParameterChange, counterparts
from ck_gen.model import Operation, Value

# How many values may differ for an instance to count as changed, not as removed and added: if it
# is written on another line, and on the same one.
_MOST_TUNING_CHANGES = (4, 12)
_MOST_OTHER_CHANGES = (1, 2)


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
    lost: tuple[Purpose, ...]
    """Each interface, type and layout that had an instance and has none now."""


def diff(old: Catalog, new: Catalog) -> Difference:
    """An instance that means the same on both sides is kept, even if its id is another."""
    olds, news = _by_operation(old), _by_operation(new)
    same_old = {entry.id for entry in old if entry in new}
    same_new = set(same_old)
    changed: list[Change] = []
    parameters: list[ParameterChange] = []
    for before, after in counterparts(olds, news).items():
        alignment = Alignment(before, after)
        parameters += alignment.changes()
        gone, come = (
            {alignment.meaning(e.instance): e for e in entries if not (e in old and e in new)}
            for entries in (olds[before], news[after])
        )
        for meaning in gone.keys() & come.keys():
            same_old.add(gone.pop(meaning).id)
            same_new.add(come.pop(meaning).id)
        changed += _pair(gone, come, alignment.names)
    old_ids, new_ids = {c.old.id for c in changed}, {c.new.id for c in changed}
    return Difference(
        kept=tuple(entry for entry in new if entry.id in same_new),
        added=tuple(e for e in new if e.id not in same_new and e.id not in new_ids),
        removed=tuple(e for e in old if e.id not in same_old and e.id not in old_ids),
        changed=tuple(sorted(changed, key=lambda change: change.old.name)),
        parameters=tuple(sorted(parameters, key=lambda change: change.operation)),
        lost=tuple(
            sorted({purpose(e) for e in old if e.id not in same_old} - {*map(purpose, new)})
        ),
    )


def _by_operation(catalog: Catalog) -> dict[Operation, list[Entry]]:
    entries = defaultdict(list)
    for entry in catalog:
        entries[entry.instance.operation].append(entry)
    return entries


def _is_tuning(name: str, value: "Value | None") -> bool:
    """Whether a value bears on how an instance computes, not on what."""
    first = value[0] if isinstance(value, tuple) and value else value
    return isinstance(first, int) or field_of(name) in ("pipeline", "scheduler")


def _pair(
    gone: dict[Meaning, Entry], come: dict[Meaning, Entry], names: list[str]
) -> Iterator[Change]:
    """The nearest first, among those that differ only in tuning or only in other values."""
    meanings = [*gone, *come]
    tuning = {i for i, name in enumerate(names) if any(_is_tuning(name, m[i]) for m in meanings)}
    others = set(range(len(names))) - tuning
    near = []
    for fixed, free in ((others, tuning), (tuning, others)):
        buckets = defaultdict(list)
        for new in come:
            buckets[tuple(new[i] for i in fixed)].append(new)
        limits = _MOST_TUNING_CHANGES if free is tuning else _MOST_OTHER_CHANGES
        for old, entry in gone.items():
            lines = {origin.location for origin in entry.origins}
            for new in buckets.get(tuple(old[i] for i in fixed), ()):
                steps = [(old[i], new[i]) for i in free if old[i] != new[i]]
                # One type often stands in several places.
                distance = len(steps if free is tuning else set(steps))
                is_in_place = any(origin.location in lines for origin in come[new].origins)
                if distance <= limits[is_in_place]:
                    near.append(((not is_in_place, distance, entry.id, come[new].id), old, new))
    for _, old, new in sorted(near, key=lambda pair: pair[0]):
        if old in gone and new in come:
            values = tuple(
                (field_of(name), _text(before), _text(after))
                for name, before, after in zip(names, old, new, strict=True)
                if before != after
            )
            yield Change(gone.pop(old), come.pop(new), values)


def _text(value: "Value | None") -> str:
    return "absent" if value is None else brief(value) or "none"
