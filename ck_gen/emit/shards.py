"""Divide instances over source files, so that a new instance changes one file or splits it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.columns import identifier
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.ids import ID_LENGTH
from ck_gen.io.digests import digest_of

MOST_PER_SHARD = 8


class Shard(NamedTuple):
    path: str
    llvm_options: tuple[str, ...]
    entries: list[Entry]


class _ShardKey(NamedTuple):
    """What the instances of one source file have in common."""

    header: str
    """CK's headers clash with each other, so a file includes only one operation's."""
    llvm_options: tuple[str, ...]
    own_headers: tuple[str, ...]


def compatible_groups(entries: Iterable[Entry]) -> dict[_ShardKey, list[Entry]]:
    """The instances that may share a source."""
    groups: dict[_ShardKey, list[Entry]] = defaultdict(list)
    for entry in entries:
        instance = entry.instance
        own_headers = tuple(header for header in instance.includes if Path(header).is_absolute())
        groups[_ShardKey(instance.operation.header, entry.llvm_options, own_headers)].append(entry)
    return groups


def shard(entries: Iterable[Entry]) -> list[Shard]:
    groups = compatible_groups(entries)
    shards = []
    for key in sorted(groups):
        folder = identifier(Path(key.header).stem.removeprefix("device_"))
        stem = "shard"
        if key.llvm_options or key.own_headers:
            stem += "_" + digest_of([key.llvm_options, key.own_headers])[:6]
        for node, members in _split(groups[key]):
            shards.append(Shard(f"src/{folder}/{stem}_{node}.cpp", key.llvm_options, members))
    return shards


def _split(entries: list[Entry], node: int = 1) -> Iterator[tuple[int, list[Entry]]]:
    """Halve a group by the next bit of its ids until each part fits in a file.

    The halves of part n are numbered 2n and 2n + 1, so splitting one part renumbers no other.
    """
    if len(entries) > MOST_PER_SHARD:
        shift = 4 * ID_LENGTH - node.bit_length()
        for bit in (0, 1):
            half = [entry for entry in entries if (int(entry.id, 16) >> shift) % 2 == bit]
            yield from _split(half, 2 * node + bit)
    elif entries:
        yield node, entries
