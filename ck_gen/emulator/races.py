"""Find races on LDS: two waves touch a byte with no barrier between, and one of them writes it.

A race is found from the addresses alone, in whichever order the waves happen to run.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ck_gen.emulator.memory import Array

_NOBODY = -1


class LdsAccess(NamedTuple):
    """What one instruction touches."""

    position: int
    writes: bool
    size: int
    starts: Array
    """For each lane that takes part, its first byte in the LDS of all running blocks."""
    waves: Array
    """For the same lanes, the wave's number among all that are running."""
    is_unfinished: bool = False
    """Whether it is from before the last barrier, which its wave reached without waiting for it."""

    def of_waves(self, waves: Array) -> "LdsAccess":
        is_theirs = np.isin(self.waves, waves)
        return self._replace(starts=self.starts[is_theirs], waves=self.waves[is_theirs])

    def cells(self, unit: int) -> Array:
        """For each lane, the pieces of `unit` bytes that it touches."""
        first, last = self.starts // unit, (self.starts + (self.size - 1)) // unit
        count = int((last - first).max(initial=0)) + 1
        cells: Array = np.minimum(first[..., None] + np.arange(count), last[..., None])
        return cells


class RaceError(Exception):
    """`first` wrote the byte, and `second` wrote or read it."""

    def __init__(self, byte: int, first: LdsAccess, second: LdsAccess) -> None:
        self.byte, self.first, self.second = byte, first, second


class LdsLog:
    """The accesses of some blocks since their last barrier."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._accesses: list[LdsAccess] = []
        self._also_after_barrier: list[LdsAccess] = []
        self._arriving: Array | None = None
        """For each dword, the number of the last load that is on its way there."""
        self._loads: list[LdsAccess] = []

    def add(self, access: LdsAccess, *, is_within_barrier: bool = False) -> None:
        """Between the two halves of a split barrier, an access is on both sides of it."""
        self._accesses.append(access)
        if is_within_barrier:
            self._also_after_barrier.append(access)

    def carry_over(self, write: LdsAccess) -> None:
        """Its wave has reached a barrier, and hasn't waited for it."""
        self._also_after_barrier.append(write._replace(is_unfinished=True))

    def load_arriving_at(self, access: LdsAccess) -> int | None:
        """The position of a load into these bytes that its wave hasn't waited for."""
        if self._arriving is None:
            return None
        number = int(self._arriving[access.cells(4)].max(initial=_NOBODY))
        return None if number == _NOBODY else self._loads[number].position

    def start_load(self, load: LdsAccess) -> int:
        """A load directly into LDS writes at any time until `finish_load`. Returns its number."""
        if self._arriving is None:
            self._arriving = np.full(self._size // 4 + 1, _NOBODY, np.int32)
        self._arriving[load.cells(4)] = len(self._loads)
        self._loads.append(load)
        self.add(load)
        return len(self._loads) - 1

    def finish_load(self, number: int, waves: Array) -> None:
        """For those of its waves that have waited."""
        assert self._arriving is not None
        load = self._loads[number].of_waves(waves)
        cells = load.cells(4)
        self._arriving[cells[self._arriving[cells] == number]] = _NOBODY
        self.add(load)

    def pass_barrier(self) -> None:
        accesses = self._accesses
        self._accesses, self._also_after_barrier = self._also_after_barrier, []
        if any(access.writes for access in accesses):
            _require_no_race(accesses, self._size)


def _require_no_race(accesses: Sequence[LdsAccess], size: int) -> None:
    joined = _joined(accesses)
    # The largest piece that every access covers whole or not at all.
    unit = math.gcd(*(each.size for each in joined), *(_alignment(each.starts) for each in joined))
    pieces = [
        (each, each.starts // unit + number)
        for each in joined
        for number in range(each.size // unit)
    ]
    writers = np.full(size // unit + 1, _NOBODY, np.int16)
    for access, cells in pieces:
        if access.writes:
            writers[cells] = access.waves
    for access, cells in pieces:
        writer = writers[cells]
        clashes = (writer != _NOBODY) & (writer != access.waves)
        if clashes.any():
            lane = clashes.argmax()
            byte = int(cells[lane]) * unit
            first = _culprit(accesses, byte, writer[lane], writes=True)
            second = _culprit(accesses, byte, access.waves[lane], writes=access.writes)
            raise RaceError(byte, first, second)


def _joined(accesses: Sequence[LdsAccess]) -> list[LdsAccess]:
    """One for each size of reads and of writes, since NumPy takes long for many small arrays."""
    alike = defaultdict(list)
    for access in accesses:
        alike[access.writes, access.size].append(access)
    return [
        group[0]._replace(
            starts=np.concatenate([each.starts for each in group], axis=None),
            waves=np.concatenate([each.waves for each in group], axis=None),
        )
        for group in alike.values()
    ]


def _alignment(starts: Array) -> int:
    """The largest power of two that divides them all, or 0 if they are all 0."""
    bits = int(np.bitwise_or.reduce(starts))
    return bits & -bits


def _culprit(accesses: Sequence[LdsAccess], byte: int, wave: int, *, writes: bool) -> LdsAccess:
    """The first such access, cut down to one lane that touches the byte."""
    for access in accesses:
        hits = (
            (access.waves == wave) & (access.starts <= byte) & (byte < access.starts + access.size)
        )
        if access.writes == writes and hits.any():
            return access._replace(starts=access.starts[hits][:1], waves=access.waves[hits][:1])
    raise AssertionError("a race has two accesses")
