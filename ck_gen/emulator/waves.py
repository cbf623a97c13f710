"""The registers of waves that run in step."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ck_gen.emulator.in_flight import InFlight
from ck_gen.emulator.memory import Array, DeviceMemory, LocalMemory
from ck_gen.emulator.races import LdsLog

# The special registers have these numbers among the scalar ones. SCC has none, and gets the next.
VCC, TTMP, M0, EXEC, SCC = 106, 108, 124, 126, 128
SCALAR_REGISTERS = 130


class Memories(NamedTuple):
    device: DeviceMemory
    lds: LocalMemory
    scratch: LocalMemory
    lds_log: LdsLog


class Owners(NamedTuple):
    """For each lane, the numbers of its block, its wave and its thread among all that run."""

    blocks: Array
    waves: Array
    threads: Array


class _Registers(dict[tuple[str, int, np.dtype[Any]], Array]):
    def __init__(self, files: dict[str, Array]) -> None:
        self._files = files

    def __missing__(self, key: tuple[str, int, np.dtype[Any]]) -> Array:
        file, start, dtype = key
        self[key] = self._files[file][:, :, start : start + dtype.itemsize].view(dtype)[:, :, 0]
        return self[key]


class Waves:
    """Waves that are at the same instruction, of one block or of several.

    NumPy takes hardly longer for many waves than for one, so each instruction serves them all.
    A value is an array with a row for each wave, and a column for each lane or one for all.
    """

    def __init__(
        self, files: dict[str, Array], owners: Owners, memories: Memories, in_flight: InFlight
    ) -> None:
        self.files = files
        """The bytes of the `s`, `v` and `a` registers, by wave, lane and byte."""
        self.owners, self.memories, self.in_flight = owners, memories, in_flight
        self.shape = owners.blocks.shape
        """The number of waves, and of the lanes in each."""
        self.position = 0
        """The number of the next instruction."""
        self.has_signalled = False
        """Whether they are between the two halves of a split barrier."""
        self.is_at_barrier = False
        self.active: Array | Literal[True] = True
        """The lanes that EXEC enables, or True for all."""
        self.registers = _Registers(files)
        """By file, first byte and type, a value that can be read and written."""
        self.exec_changed()

    def mask(self, register: int) -> Array:
        """One or two scalar registers as a truth value for each lane."""
        return np.unpackbits(self._mask_bytes(register), axis=1, bitorder="little").view(bool)

    def set_mask(self, register: int, lanes: Array) -> None:
        packed = np.packbits(np.broadcast_to(lanes, self.shape), axis=1, bitorder="little")
        self._mask_bytes(register)[:] = packed
        if register == EXEC:
            self.exec_changed()

    def _mask_bytes(self, register: int) -> Array:
        return self.files["s"][:, 0, 4 * register : 4 * register + self.shape[1] // 8]

    def exec_changed(self) -> None:
        lanes = self.mask(EXEC)
        self.active = True if lanes.all() else lanes

    def part(self, chosen: Array, position: int) -> "Waves":
        """Some of the waves, which go on at another instruction than the rest."""
        files = {name: file[chosen] for name, file in self.files.items()}
        owners = Owners(*(numbers[chosen] for numbers in self.owners))
        waves = Waves(files, owners, self.memories, self.in_flight.copy())
        waves.position, waves.has_signalled = position, self.has_signalled
        return waves


Step = Callable[[Waves], list[Waves] | None]
"""Carries out one instruction. It returns None if the waves simply go on, and else what becomes
of them: two parts after a branch that divides them, and nothing at the kernel's end."""


class Decoded(NamedTuple):
    step: Step
    uses: int = 0
    """A bit for each half of a register that no load may be on its way into."""
