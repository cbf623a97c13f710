"""Put instances into common sources. Most of a compiler's time goes to what they share."""

import math
from collections.abc import Iterable, Sequence

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.emit.shards import MOST_PER_SHARD, compatible_groups, likeness
from ck_gen.families.shared.family import MissingAbilityError

Group = tuple[Entry, ...]


def plan_groups(entries: Sequence[Entry], gpu: Gpu, workers: int) -> list[Group]:
    """As few as keep all workers busy, and the largest first."""
    doubtful = {entry for entry in entries if _breaks_a_rule(entry, gpu)}
    groups: list[Group] = [(entry,) for entry in entries if entry in doubtful]
    size = min(math.ceil(len(entries) / workers), MOST_PER_SHARD)
    for compatible in compatible_groups(e for e in entries if e not in doubtful).values():
        groups += _cut(sorted(compatible, key=likeness), math.ceil(len(compatible) / size))
    return sorted(groups, key=len, reverse=True)


def halves(group: Group) -> Iterable[Group]:
    return _cut(group, min(len(group), 2))


def _cut(entries: Sequence[Entry], parts: int) -> Iterable[Group]:
    count = len(entries)
    return [tuple(entries[n * count // parts : (n + 1) * count // parts]) for n in range(parts)]


def _breaks_a_rule(entry: Entry, gpu: Gpu) -> bool:
    try:
        return bool(entry.typed and entry.typed.violations(gpu))
    except MissingAbilityError:
        return False
