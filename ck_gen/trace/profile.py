"""One run: the time of each kernel, and the sequences of kernels that repeat."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.tree import find_tree
from ck_gen.errors import counted
from ck_gen.io.paths import StrPath
from ck_gen.loading.loader import load
from ck_gen.parse.outlines import read_grids
from ck_gen.parse.session import open_session
from ck_gen.trace.events import Event, read_streams
from ck_gen.trace.kernels import OF_ANOTHER_CK, Identity, KernelIdentifier

log = logging.getLogger(__name__)


class KernelTime(NamedTuple):
    name: str
    """The kernel's own, or those of its instances."""
    instances: tuple[Entry, ...]
    """All that its name fits."""
    calls: int
    microseconds: float
    description: str
    """What was added to the instance; or, if none fits, what kind of one it is."""


class Pattern(NamedTuple):
    """A sequence of kernels, and how often it ran."""

    names: tuple[str, ...]
    launches: int
    microseconds: tuple[float, ...]
    """Of each kernel, in an average launch."""


@attrs.frozen
class Profile:
    kernels: tuple[KernelTime, ...]
    """The longest first."""
    _streams: list[list[Event]] = attrs.field(repr=False)
    _names: dict[str, str] = attrs.field(repr=False)

    @property
    def microseconds(self) -> float:
        return sum(kernel.microseconds for kernel in self.kernels)

    def patterns(self) -> list[Pattern]:
        """The one that takes most time first."""
        times: dict[tuple[str, ...], list[float]] = {}
        launches: Counter[tuple[str, ...]] = Counter()
        for sequence in _sequences(self._streams):
            names = tuple(self._names[event.name] for event in sequence)
            launches[names] += 1
            sums = times.setdefault(names, [0.0] * len(names))
            for place, event in enumerate(sequence):
                sums[place] += event.microseconds
        costliest_first = sorted(times.items(), key=lambda item: -sum(item[1]))
        return [
            Pattern(names, launches[names], tuple(total / launches[names] for total in totals))
            for names, totals in costliest_first
        ]


def read_trace(
    path: StrPath, catalog: Catalog | None = None, *, ck: StrPath | None = None
) -> Profile:
    """A PyTorch or rocprof trace. Kernels are looked up in `catalog`, else in CK's library."""
    streams = read_streams(Path(path))
    known = load(ck=ck) if catalog is None else catalog

    def grids(header: str) -> Any:
        tree = find_tree(ck or known.context.tree)
        if not tree.header(header):
            return {"templates": {}, "types": {}}
        with open_session(tree, known.gpu, known.context.compiler) as session:
            return read_grids(session, header)

    identify = KernelIdentifier(known, grids).identify
    durations: dict[str, list[float]] = defaultdict(list)
    for event in itertools.chain(*streams):
        durations[event.name].append(event.microseconds)
    names: dict[str, str] = {}
    kernels: dict[str, KernelTime] = {}
    for raw_name, times in durations.items():
        identity = identify(raw_name)
        name = names[raw_name] = _name(identity)
        none_yet = KernelTime(name, identity.instances, 0, 0, identity.description)
        so_far = kernels.get(name, none_yet)
        kernels[name] = so_far._replace(
            calls=so_far.calls + len(times), microseconds=so_far.microseconds + sum(times)
        )
    if count := sum(OF_ANOTHER_CK in kernel.description for kernel in kernels.values()):
        log.warning(
            "%s: another version of CK made %s, so an id names the instance with the same values",
            path,
            counted(count, "kernel"),
        )
    if count := sum(bool(each.description) and not each.instances for each in kernels.values()):
        unknown = counted(count, "CK kernel")
        log.warning("%s: found no instance for %s; --all reads every folder of CK", path, unknown)
    ordered = sorted(kernels.values(), key=lambda kernel: (-kernel.microseconds, kernel.name))
    return Profile(tuple(ordered), streams, names)


def _name(identity: Identity) -> str:
    names = " or ".join(entry.name for entry in identity.instances)
    return f"{names} {identity.description}".strip() if names else identity.name


def _sequences(streams: Sequence[Sequence[Event]]) -> Iterator[Sequence[Event]]:
    """Each graph launch, and each step of a loop among the kernels that were launched alone."""
    kernels_in_launch = Counter(event.launch for event in itertools.chain(*streams))
    for stream in streams:
        graphs: dict[int, list[Event]] = defaultdict(list)
        launched_alone = []
        for event in stream:
            if event.launch and kernels_in_launch[event.launch] > 1:
                graphs[event.launch].append(event)
            else:
                launched_alone.append(event)
        yield from _steps(launched_alone)
        yield from graphs.values()


def _steps(events: Sequence[Event]) -> Iterator[Sequence[Event]]:
    """A loop's first kernel is taken to be the first that runs as often as most kernels do."""
    calls = Counter(event.name for event in events)
    kernels_with = Counter(count for count in calls.values() if count > 1)
    steps = min(kernels_with, key=lambda count: (-kernels_with[count], count), default=0)
    first = next((name for name, count in calls.items() if count == steps), None)
    starts = [place for place, event in enumerate(events) if place == 0 or event.name == first]
    for start, end in itertools.pairwise([*starts, len(events)]):
        yield events[start:end]
