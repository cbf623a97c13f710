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


def shard(entries: Iterable[Entry]) -> list[Shard]:
    """By declaring header, since CK's headers clash; then by options; then by id."""
    groups: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Entry]] = defaultdict(list)
    for entry in entries:
        own_headers = tuple(h for h in entry.instance.includes if Path(h).is_absolute())
        groups[entry.instance.operation.header, entry.llvm_options, own_headers].append(entry)
    shards = []
    for (header, options, own_headers), group in sorted(groups.items()):
        folder = identifier(Path(header).stem.removeprefix("device_"))
        variant = f"_{digest_of([options, own_headers])[:6]}" if options or own_headers else ""
        shards += [
            Shard(f"src/{folder}/shard{variant}_{node}.cpp", options, members)
            for node, members in _split(group)
        ]
    return shards


def _split(entries: list[Entry], node: int = 1) -> Iterator[tuple[int, list[Entry]]]:
    """The leaves of a binary tree over the bits of the ids, numbered as in a heap."""
    if len(entries) > MOST_PER_SHARD:
        shift = 4 * ID_LENGTH - node.bit_length()
        for bit in (0, 1):
            half = [entry for entry in entries if int(entry.id, 16) >> shift & 1 == bit]
            yield from _split(half, 2 * node + bit)
    elif entries:
        yield node, entries
