"""Where each lane's access to memory goes."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, U32, Reader, reader
from ck_gen.emulator.memory import Array
from ck_gen.emulator.waves import Waves

SCRATCH_DESCRIPTOR = (0, 0, 0, 1 << 23)
"""A buffer with an interleaved stretch for each thread, through which gfx90a reaches scratch."""

Lanes = Array | Literal[True]


class Access(NamedTuple):
    memory: Array
    lanes: Lanes
    """The lanes that take part, or True for all."""
    starts: Array
    """For each of those, the first byte in `memory`."""


Addressing = Callable[[Waves, int, int], Access]
"""Takes the offset and the size of the bytes that each lane accesses."""


def of_lanes(values: Array, lanes: Lanes) -> Array:
    return values if lanes is True else _spread(values, lanes.shape)[lanes]


def _spread(values: Array, shape: tuple[int, ...]) -> Array:
    return values if values.shape == shape else np.broadcast_to(values, shape)


def _optional(text: str) -> Reader:
    return reader("0" if text == "off" else text, U32)


def in_device_memory(
    waves: Waves, addresses: Array, size: int, lanes: Lanes | None = None
) -> Access:
    device, lanes = waves.memories.device, waves.active if lanes is None else lanes
    addresses = _spread(addresses, waves.shape)
    return Access(device.data, lanes, device.locate(of_lanes(addresses, lanes), size))


def in_scratch(waves: Waves, offsets: Array, size: int) -> Access:
    scratch, lanes = waves.memories.scratch, waves.active
    starts = scratch.locate(of_lanes(waves.owners.threads, lanes), of_lanes(offsets, lanes), size)
    return Access(scratch.data, lanes, starts)


def in_lds(waves: Waves, offsets: Array, size: int) -> Access:
    memory, lanes = waves.memories.lds, waves.active
    starts = memory.locate(of_lanes(waves.owners.blocks, lanes), of_lanes(offsets, lanes), size)
    return Access(memory.data, lanes, starts)


def lds(address: str) -> Addressing:
    read = reader(address, U32)
    return lambda waves, offset, size: in_lds(waves, read(waves) + np.uint32(offset), size)


def scratch(instruction: Instruction, per_lane: str, per_wave: str) -> Addressing:
    read_lane, read_wave = _optional(per_lane), _optional(per_wave)
    fixed = instruction.take_number("offset")

    def locate(waves: Waves, offset: int, size: int) -> Access:
        offsets = (read_lane(waves) + read_wave(waves)).astype(np.int64) + fixed + offset
        return in_scratch(waves, offsets.astype(U32), size)

    return locate


def global_(instruction: Instruction, per_lane: str, base: str = "off") -> Addressing:
    """Either each lane has a whole address, or it has a 32-bit offset from the wave's base."""
    i64 = TYPES["i64"]
    read_base = reader("0" if base == "off" else base, i64)
    read_lane = reader(per_lane, i64 if base == "off" else U32)
    fixed = instruction.take_number("offset")

    def locate(waves: Waves, offset: int, size: int) -> Access:
        return in_device_memory(waves, read_base(waves) + read_lane(waves) + (fixed + offset), size)

    return locate


class Buffer:
    """An address within a descriptor's range. A lane that is past its end takes no part.

    The wave's offset counts towards the range. Only the sum of the other two wraps at 32 bits.
    """

    def __init__(
        self, instruction: Instruction, per_lane: str, descriptor: str, per_wave: str
    ) -> None:
        instruction.take_flag("offen")  # without it, `per_lane` is `off`
        self._fixed = instruction.take_number("offset")
        self._mode = instruction.architecture.raw_buffer_mode
        self._read_lane, self._read_wave = _optional(per_lane), reader(per_wave, U32)
        self._read_base = reader(descriptor, TYPES["i64"])
        self._read_range, self._read_flags = reader(descriptor, U32, 8), reader(descriptor, U32, 12)

    def _offsets(self, waves: Waves, offset: int) -> Array:
        within = self._read_lane(waves) + np.uint32(self._fixed + offset)
        offsets: Array = within.astype(np.int64) + self._read_wave(waves)
        return offsets

    def straddles_end(self, waves: Waves, size: int) -> bool:
        """Whether some lane's access begins within the range and ends past it."""
        room = self._read_range(waves) - self._offsets(waves, 0)
        return bool(((room > 0) & (room < size)).any())

    def __call__(self, waves: Waves, offset: int, size: int) -> Access:
        base, flags = self._read_base(waves), self._read_flags(waves)
        if (flags & SCRATCH_DESCRIPTOR[3]).any():
            # The wave's offset counts the bytes of all its lanes.
            own = self._read_lane(waves) + np.uint32(self._fixed + offset)
            return in_scratch(waves, own + self._read_wave(waves) // waves.shape[1], size)
        if ((base >> 48) | (flags >> 28 != self._mode)).any():
            raise NotEmulatedError("a buffer with a stride, or with another kind of range check")
        offsets = self._offsets(waves, offset)
        is_within = (offsets + size <= self._read_range(waves)) & waves.active
        lanes: Lanes = True if is_within.all() else _spread(is_within, waves.shape)
        return in_device_memory(waves, base + offsets, size, lanes)
