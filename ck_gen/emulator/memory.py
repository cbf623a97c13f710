"""The GPU's memories, each of which refuses an access outside what was allocated."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ck_gen.emulator.faults import KernelError, NotEmulatedError

Array = NDArray[Any]

POISON = 0xFF
"""Fills whatever nobody has written yet. It is a NaN in f16, bf16 and f32."""

# A device address is above all of the host's. Each allocation starts a range of 4 GB, so that no
# 32-bit offset leads from one into another.
_FIRST_ADDRESS = 1 << 47
_RANGE_BITS = 32
_MOST_ALLOCATIONS = 1 << 15
_MOST_BYTES = 1 << 31
_ALIGNMENT = 16


def poisoned(*shape: int) -> Array:
    return np.full(shape, POISON, np.uint8)


def windows(data: Array, size: int) -> Array:
    """A view whose row i holds the `size` bytes from byte i on, to gather or scatter with."""
    return np.ndarray((max(data.size - size + 1, 0), size), np.uint8, data, strides=(1, 1))


def is_device_address(address: int) -> bool:
    return address >= _FIRST_ADDRESS


class DeviceMemory:
    """What `hipMalloc` hands out. All allocations lie end to end in `data`."""

    def __init__(self) -> None:
        self.data = poisoned(0)
        # Entry 0 stays empty, and stands for every address outside the ranges.
        self._starts = np.zeros(_MOST_ALLOCATIONS, np.int64)
        self._sizes = np.zeros(_MOST_ALLOCATIONS, np.int64)
        self._count = 1

    def allocate(self, size: int) -> int:
        if size > _MOST_BYTES:
            raise NotEmulatedError(f"an allocation of {size:,} bytes, which is more than 2 GB")
        if self._count == _MOST_ALLOCATIONS:
            raise NotEmulatedError(f"more than {_MOST_ALLOCATIONS:,} allocations")
        number = self._count
        self._count += 1
        self._starts[number], self._sizes[number] = self.data.size, size
        self.data = np.concatenate([self.data, poisoned(_aligned(size))])
        return _FIRST_ADDRESS + (number << _RANGE_BITS)

    def store(self, content: bytes) -> int:
        """Allocate a copy of these bytes."""
        address = self.allocate(len(content))
        self.span(address, len(content))[:] = np.frombuffer(content, np.uint8)
        return address

    def free(self, address: int) -> None:
        """An address is never handed out again, so a later use of it shows."""
        number, offset = divmod(address - _FIRST_ADDRESS, 1 << _RANGE_BITS)
        if offset or not 0 < number < self._count or not self._sizes[number]:
            raise KernelError(f"names {address:#x}, which is not an allocation")
        start, size = self._starts[number], _aligned(int(self._sizes[number]))
        self.data = np.concatenate([self.data[:start], self.data[start + size :]])
        self._starts[number + 1 : self._count] -= size
        self._sizes[number] = 0

    def span(self, address: int, size: int) -> Array:
        (start,) = self.locate(np.array([address], np.uint64), size)
        return self.data[start : start + size]

    def locate(self, addresses: Array, size: int) -> Array:
        """Where in `data` the accesses of `size` bytes at these addresses begin."""
        relative = addresses.astype(np.int64) - _FIRST_ADDRESS
        numbers, offsets = relative >> _RANGE_BITS, relative & ((1 << _RANGE_BITS) - 1)
        numbers = np.where((numbers >= 0) & (numbers < self._count), numbers, 0)
        is_outside = offsets + size > self._sizes[numbers]
        if is_outside.any():
            raise KernelError(self._describe_stray(int(relative[is_outside][0]), size))
        located: Array = self._starts[numbers] + offsets
        return located

    def _describe_stray(self, relative: int, size: int) -> str:
        nearest = round(relative / (1 << _RANGE_BITS))
        if not 0 < nearest < self._count or not self._sizes[nearest]:
            return f"accesses {relative + _FIRST_ADDRESS:#x}, which is in no allocation"
        offset = relative - (nearest << _RANGE_BITS)
        return (
            f"accesses {size} bytes at offset {offset} of an allocation of {self._sizes[nearest]}"
        )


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


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
