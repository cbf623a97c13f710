"""Say in a few lines what thousands of differences have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ck_gen.catalog.columns import HEADINGS, abbreviated
from ck_gen.catalog.entry import Entry
from ck_gen.compare.difference import Change, Difference

_MAIN_FIELDS = ("dtype", "layout", "tile", "pipeline")
_MINOR_FIELDS = (
    "scheduler",
    "padding",
    "specialization",
    "b_layout",
    "a_compute_dtype",
    "c_op",
    "direct_load",
)
_ALL_FIELDS = (*_MAIN_FIELDS, *_MINOR_FIELDS)
# A group of instances is described by its values for one of these combinations of fields.
_COMBINATIONS = (
    (),
    *((field,) for field in _ALL_FIELDS),
    ("dtype", "layout"),
    ("tile", "pipeline"),
    ("dtype", "tile", "pipeline"),
    ("dtype", "layout", "tile", "pipeline"),
)
Trait = tuple[tuple[str, str], ...]
"""Fields with their values, such as `(("dtype", "f16"), ("layout", "rcr"))`."""


class ChangePattern(NamedTuple):
    instances: int
    change: str
    pattern: str


def patterns(difference: Difference) -> list[ChangePattern]:
    """The most frequent first."""
    kept = [*difference.kept, *(change.new for change in difference.changed)]
    changes = Counter(
        f"{change.old.kind}: {describe_change(change)}" for change in difference.changed
    )
    found = [ChangePattern(count, "changed", text) for text, count in changes.items()]
    for verb, entries in (("added", difference.added), ("removed", difference.removed)):
        for kind in {entry.kind for entry in entries}:
            of_kind = [entry for entry in entries if entry.kind == kind]
            others = [entry for entry in kept if entry.kind == kind]
            for count, shared in _groups(of_kind, others):
                text = f"{kind} with {shared}" if shared else kind
                found.append(ChangePattern(count, verb, text))
    return sorted(found, key=lambda pattern: (-pattern.instances, pattern))


def describe_change(change: Change) -> str:
    """Fields that changed alike are named together, as in `a_dtype, b_dtype f16 to bf16`."""
    steps: dict[tuple[str, str], list[str]] = defaultdict(list)
    old_tile = abbreviated(change.old.instance, "tile")
    new_tile = abbreviated(change.new.instance, "tile")
    if old_tile != new_tile:
        steps[old_tile, new_tile].append("tile")
    for field, old, new in change.values:
        is_told_by_tile = field.endswith("_per_block") and (old_tile, new_tile) in steps
        if not is_told_by_tile:
            steps[old, new].append(field)
    return "; ".join(f"{', '.join(fields)} {old} to {new}" for (old, new), fields in steps.items())


def _traits(entry: Entry) -> set[Trait]:
    values = {field: abbreviated(entry.instance, field) for field in _ALL_FIELDS}
    traits = set()
    for fields in _COMBINATIONS:
        traits.add(tuple((field, values[field]) for field in fields if values[field]))
    return traits


def _groups(entries: Sequence[Entry], others: Sequence[Entry]) -> Iterator[tuple[int, str]]:
    """Split entries into groups, and give each group's size and what its members share.

    Each group is made by the trait that most of the remaining entries have, and fewest `others`.
    """
    remaining = [_traits(entry) for entry in entries]
    counts = Counter(trait for traits in remaining for trait in traits)
    elsewhere = Counter(trait for entry in others for trait in _traits(entry))

    def score(trait: Trait) -> tuple[float, int, Trait]:
        """Of two traits that do equally well, the one with fewer fields wins."""
        share = counts[trait] / (counts[trait] + elsewhere[trait])
        return counts[trait] * share**2, -len(trait), trait

    while remaining:
        best = max((trait for trait, count in counts.items() if count > 0), key=score)
        group = [traits for traits in remaining if best in traits]
        remaining = [traits for traits in remaining if best not in traits]
        for traits in group:
            counts.subtract(traits)
        yield len(group), _describe_group(group, best)


def _describe_group(group: list[set[Trait]], defining: Trait) -> str:
    """The trait that made the group, and the main fields in which all its members agree."""
    values = dict(defining)
    for trait in set.intersection(*group):
        values.update((field, value) for field, value in trait if field in _MAIN_FIELDS)
    fields = [field for field in _ALL_FIELDS if field in values]
    return ", ".join(f"{HEADINGS.get(field, field)}={values[field]}" for field in fields)
