"""Divide instances over source files, so that a new instance changes one file or splits it."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.columns import column, identifier
from ck_gen.catalog.entry import Entry
from ck_gen.emit.patches.races import race_of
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
    is_typed: bool
    """An instance that its family doesn't take is left as CK has it."""
    mended: str
    """A mended pipeline renames the template for the whole source."""


def compatible_groups(entries: Iterable[Entry]) -> dict[_ShardKey, list[Entry]]:
    """The instances that may share a source."""
    groups: dict[_ShardKey, list[Entry]] = defaultdict(list)
    for entry in entries:
        instance = entry.instance
        own_headers = tuple(header for header in instance.includes if Path(header).is_absolute())
        key = _ShardKey(
            header=instance.operation.header,
            llvm_options=entry.llvm_options,
            own_headers=own_headers,
            is_typed=bool(entry.typed),
            mended=race.label if (race := race_of(entry)) else "",
        )
        groups[key].append(entry)
    return groups


def shard(entries: Iterable[Entry], prefix: str = "") -> list[Shard]:
    groups = compatible_groups(entries)
    shards = []
    for key in sorted(groups):
        folder = identifier(Path(key.header).stem.removeprefix("device_"))
        stem = f"{prefix}shard"
        if not key.is_typed and groups[key][0].family:
            stem += "_unfit"
        stem += key.mended
        if key.llvm_options or key.own_headers:
            stem += "_" + digest_of([key.llvm_options, key.own_headers])[:6]
        for node, members in _split([(likeness(entry), entry) for entry in groups[key]]):
            shards.append(Shard(f"src/{folder}/{stem}_{node}.cpp", key.llvm_options, members))
    return shards


def likeness(entry: Entry) -> str:
    """Sorted by this, instances that share the most templates are neighbours."""
    fields = ("dtype", "layout", "tile")
    return "".join(_two_digits(column(entry.instance, field)) for field in fields) + entry.id


@functools.cache
def _two_digits(text: str) -> str:
    return digest_of(text)[:2]


def _split(keyed: list[tuple[str, Entry]], node: int = 1) -> Iterator[tuple[int, list[Entry]]]:
    """Halve a group by the next bit of its keys until each part fits in a file.

    The halves of part n are numbered 2n and 2n + 1, so splitting one part renumbers no other.
    """
    if len(keyed) > MOST_PER_SHARD:
        shift = 4 * len(keyed[0][0]) - node.bit_length()
        for bit in (0, 1):
            half = [(key, entry) for key, entry in keyed if (int(key, 16) >> shift) % 2 == bit]
            yield from _split(half, 2 * node + bit)
    elif keyed:
        yield node, [entry for _, entry in keyed]
