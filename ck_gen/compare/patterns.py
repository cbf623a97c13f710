"""Say in a few lines what thousands of differences have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ck_gen.catalog.columns import HEADINGS, abbreviated
from ck_gen.catalog.entry import Entry
from ck_gen.compare.difference import Change, Difference

_FIELDS = ("dtype", "layout", "tile", "pipeline", "scheduler", "padding", "specialization")
_TRAITS = (
    (),
    *((field,) for field in (*_FIELDS, "b_layout", "a_compute_dtype", "c_op", "direct_load")),
    ("dtype", "layout"),
    ("tile", "pipeline"),
    ("dtype", "tile", "pipeline"),
    ("dtype", "layout", "tile", "pipeline"),
)
_ALL_FIELDS = tuple(dict.fromkeys(field for trait in _TRAITS for field in trait))
Trait = tuple[tuple[str, str], ...]


class ChangePattern(NamedTuple):
    instances: int
    change: str
    pattern: str


def patterns(difference: Difference) -> list[ChangePattern]:
    """The most frequent first."""
    kept = [*difference.kept, *(change.new for change in difference.changed)]
    changes = Counter(f"{c.old.kind}: {describe_change(c)}" for c in difference.changed)
    found = [ChangePattern(count, "changed", text) for text, count in changes.items()]
    for change, entries in (("added", difference.added), ("removed", difference.removed)):
        for kind in {entry.kind for entry in entries}:
            own, others = ([e for e in side if e.kind == kind] for side in (entries, kept))
            found += (ChangePattern(n, change, f"{kind}{text}") for n, text in _cover(own, others))
    return sorted(found, key=lambda pattern: (-pattern.instances, pattern))


def describe_change(change: Change) -> str:
    steps: dict[tuple[str, str], list[str]] = defaultdict(list)
    tiles = abbreviated(change.old.instance, "tile"), abbreviated(change.new.instance, "tile")
    if tiles[0] != tiles[1]:
        steps[tiles].append("tile")
    for field, old, new in change.values:
        if not (field.endswith("_per_block") and tiles in steps):
            steps[old, new].append(field)
    return "; ".join(f"{', '.join(fields)} {old} to {new}" for (old, new), fields in steps.items())


def _traits(entry: Entry) -> set[Trait]:
    values = {field: abbreviated(entry.instance, field) for field in _ALL_FIELDS}
    return {tuple((f, values[f]) for f in fields if values[f]) for fields in _TRAITS}


def _cover(entries: Sequence[Entry], others: Sequence[Entry]) -> Iterator[tuple[int, str]]:
    """Again and again, take the trait that most of these have and fewest of the others."""
    left = list(map(_traits, entries))
    counts = Counter(trait for traits in left for trait in traits)
    elsewhere = Counter(trait for entry in others for trait in _traits(entry))

    def merit(trait: Trait) -> tuple[object, ...]:
        purity = counts[trait] / (counts[trait] + elsewhere[trait])
        return counts[trait] * purity**2, -len(trait), trait

    while left:
        best = max(+counts, key=merit)
        group = [traits for traits in left if best in traits]
        left = [traits for traits in left if best not in traits]
        counts.subtract(trait for traits in group for trait in traits)
        shared = {pair for trait in set.intersection(*group) for pair in trait}
        # The table's columns that they share, and whatever else set them apart.
        named = {f: value for f, value in shared if f in _FIELDS[:4] or (f, value) in best}
        words = [f"{HEADINGS.get(f, f)}={named[f]}" for f in _ALL_FIELDS if f in named]
        yield len(group), f" with {', '.join(words)}" if words else ""
