"""The GPU's memories, each of which refuses an access outside what was allocated."""

import functools
import itertools
import mmap
import os
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.limits.common import divide_up

Array = NDArray[Any]

POISON = 0xFF
"""Fills whatever nobody has written yet. It is a NaN in f16, bf16 and f32."""

# A device address is above all of the host's. Each allocation starts a range of 4 GB, so that no
# 32-bit offset leads from one into another.
_FIRST_ADDRESS = 1 << 47
_RANGE_BITS = 32
_RANGE = 1 << _RANGE_BITS
_RANGES = 1 << 16  # an address has 48 bits
_FIRST_RANGE = _FIRST_ADDRESS >> _RANGE_BITS
_MOST_BYTES = 1 << 40
PAGE = 4096
HOST_CALLS = (_RANGES - 1) << _RANGE_BITS
"""Stands for the buffer through which a kernel asks something of the host."""


def poisoned(*shape: int) -> Array:
    return np.full(shape, POISON, np.uint8)


@functools.cache
def opaque(size: int) -> np.dtype[Any]:
    """So many bytes as one element, which NumPy moves far sooner than a row of bytes."""
    return np.dtype(f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")


def windows(data: Array, dtype: np.dtype[Any]) -> Array:
    """A view whose element i begins at byte i, to gather or scatter with."""
    return np.ndarray(max(data.size - dtype.itemsize + 1, 0), dtype, data, strides=(1,))


def is_device_address(address: int) -> bool:
    return address >= _FIRST_ADDRESS


class _Allocation(NamedTuple):
    start: int
    """In `data`."""
    size: int
    pattern: Array
    """What repeats in its untouched pages, with one more page of it at the end."""

    @property
    def pages(self) -> slice:
        return slice(self.start // PAGE, _pages_of(self.start + self.size))


class DeviceMemory:
    """What `hipMalloc` hands out. All allocations lie end to end in `data`.

    That is sparse: a page gets its content and takes the host's memory when it is first touched.
    """

    def __init__(self) -> None:
        self._file = os.memfd_create("ck-gen device memory")
        weakref.finalize(self, os.close, self._file)
        self._is_touched = np.zeros(0, bool)
        self._end = 0
        self._grow_to(1 << 26)
        self._allocations: dict[int, _Allocation] = {}
        # By range, where it starts in `data` and what is left of its allocation from there.
        # The host's ranges and the last one stay empty, and stand for every address outside.
        self._starts = np.zeros(_RANGES, np.int64)
        self._sizes = np.zeros(_RANGES, np.int64)
        self._next_range = _FIRST_RANGE

    def allocate(self, size: int) -> int:
        if size > _MOST_BYTES:
            raise NotEmulatedError(f"an allocation of {size:,} bytes, which is more than 1 TB")
        # A range is left empty after an allocation that is too large for 32-bit offsets.
        offsets = np.arange(0, max(size, 1), _RANGE)
        first = self._free_ranges(len(offsets) + (size > _RANGE // 2))
        start, self._end = self._end, self._end + _pages_of(size) * PAGE
        if self._end > self.data.size:
            self._grow_to(2 * self._end)
        self._starts[first : first + len(offsets)] = start + offsets
        self._sizes[first : first + len(offsets)] = size - offsets
        self._allocations[first] = _Allocation(start, size, poisoned(1 + PAGE))
        return first << _RANGE_BITS

    def _free_ranges(self, count: int) -> int:
        """Ranges are taken in turn, so that the use of a freed address shows for a long time."""
        turn = range(self._next_range, _RANGES), range(_FIRST_RANGE, self._next_range)
        for first in itertools.chain(*turn):
            if first + count < _RANGES and not self._sizes[first : first + count].any():
                self._next_range = first + count
                return first
        raise NotEmulatedError(f"more than {_RANGES - _FIRST_RANGE - 1:,} allocations at a time")

    def _grow_to(self, size: int) -> None:
        os.ftruncate(self._file, size)
        self._mapping = mmap.mmap(self._file, size)
        self.data: Array = np.frombuffer(self._mapping, np.uint8)
        self._is_touched = np.pad(self._is_touched, (0, size // PAGE - self._is_touched.size))

    def store(self, content: bytes) -> int:
        """Allocate a copy of these bytes."""
        address = self.allocate(len(content))
        self.span(address, len(content))[:] = np.frombuffer(content, np.uint8)
        return address

    def free(self, address: int) -> None:
        first = self._range_of(address)
        allocation = self._allocations.pop(first)
        self._release(allocation)
        self._sizes[first : first + divide_up(allocation.size, _RANGE)] = 0

    def fill(self, address: int, size: int, byte: int) -> None:
        number, offset = divmod(address, _RANGE)
        if not offset and number in self._allocations and self._allocations[number].size == size:
            self.repeat(address, bytes([byte]))
        else:
            self.span(address, size)[:] = byte

    def repeat(self, address: int, pattern: bytes) -> None:
        """Fill a whole allocation, without touching it."""
        first = self._range_of(address)
        longer = np.frombuffer(pattern + (pattern * divide_up(PAGE, len(pattern)))[:PAGE], np.uint8)
        self._allocations[first] = self._allocations[first]._replace(pattern=longer)
        self._release(self._allocations[first])

    def touched_pages(self, address: int) -> Array:
        """Counted from the start of an allocation."""
        return np.flatnonzero(self._is_touched[self._allocations[self._range_of(address)].pages])

    def _range_of(self, address: int) -> int:
        number, offset = divmod(address, _RANGE)
        if offset or number not in self._allocations:
            raise KernelError(f"names {address:#x}, which is not an allocation")
        return number

    def _release(self, allocation: _Allocation) -> None:
        if self._is_touched[allocation.pages].any():
            self._is_touched[allocation.pages] = False
            length = _pages_of(allocation.size) * PAGE
            self._mapping.madvise(mmap.MADV_REMOVE, allocation.start, length)

    def span(self, address: int, size: int) -> Array:
        (start,) = self._starts_of(np.array([address], np.uint64), size)
        self._touch(np.arange(start // PAGE, _pages_of(start + size)))
        return self.data[start : start + size]

    def locate(self, addresses: Array, size: int) -> Array:
        """Where in `data` the accesses of `size` bytes at these addresses begin."""
        starts = self._starts_of(addresses, size)
        self._touch(starts // PAGE)
        self._touch((starts + (size - 1)) // PAGE)
        return starts

    def _starts_of(self, addresses: Array, size: int) -> Array:
        addresses = addresses.astype(np.int64, copy=False)
        numbers, offsets = addresses >> _RANGE_BITS, addresses & (_RANGE - 1)
        # gfx12 extends an address's sign, and such a number counts from the end of the ranges.
        numbers = np.minimum(np.maximum(numbers, -_FIRST_RANGE - 1), _RANGES - 1)
        is_outside = offsets + size > self._sizes[numbers]
        if is_outside.any():
            if (addresses >> _RANGE_BITS == HOST_CALLS >> _RANGE_BITS).any():
                raise NotEmulatedError("printf, assert or malloc in a kernel")
            raise KernelError(self._describe_stray(int(addresses[is_outside][0]), size))
        located: Array = self._starts[numbers] + offsets
        return located

    def _touch(self, pages: Array) -> None:
        is_touched = self._is_touched[pages]
        if is_touched.all():
            return
        new = np.unique(pages[~is_touched])
        self._is_touched[new] = True
        for allocation in self._allocations.values():
            own = new[slice(*new.searchsorted([allocation.pages.start, allocation.pages.stop]))]
            offsets = (own * PAGE - allocation.start) % (allocation.pattern.size - PAGE)
            self.data.view(opaque(PAGE))[own] = windows(allocation.pattern, opaque(PAGE))[offsets]

    def _describe_stray(self, address: int, size: int) -> str:
        for first, allocation in self._allocations.items():
            offset = address - (first << _RANGE_BITS)
            if -_RANGE // 2 <= offset < max(_RANGE // 2, allocation.size + _RANGE // 4):
                place = f"offset {offset} of an allocation of {allocation.size}"
                return f"accesses {size} bytes at {place}"
        return f"accesses {address % 2**64:#x}, which is in no allocation"


class LocalMemory:
    """A separate stretch for each of several owners: LDS for blocks, or scratch for threads."""

    def __init__(self, name: str, owners: int, size: int) -> None:
        self._name, self._size = name, size
        self.data = poisoned(owners * size)

    def locate(self, owners: Array, offsets: Array, size: int) -> Array:
        last = int(offsets.max(initial=0))
        if offsets.size and last + size > self._size:
            raise KernelError(
                f"accesses {size} bytes at offset {last} of {self._name}, which has {self._size}"
            )
        located: Array = owners * self._size + offsets
        return located


def _pages_of(size: int) -> int:
    return divide_up(size, PAGE)
