"""The registers of waves that run in step."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ck_gen.emulator.memory import Array, DeviceMemory, LocalMemory

LANES = 64
# The special registers have these numbers among the scalar ones. SCC has none, and gets the next.
VCC, M0, EXEC, SCC = 106, 124, 126, 128
SCALAR_REGISTERS = 130


class Memories(NamedTuple):
    device: DeviceMemory
    lds: LocalMemory
    scratch: LocalMemory


class Waves:
    """Waves of different blocks that are at the same instruction.

    NumPy takes hardly longer for many waves than for one, so each instruction serves them all.
    A value is an array with a row for each wave, and a column for each lane or one for all.
    """

    def __init__(
        self, files: dict[str, Array], blocks: Array, threads: Array, memories: Memories
    ) -> None:
        self.files = files
        """The bytes of the `s`, `v` and `a` registers, by wave, lane and byte."""
        self.blocks, self.threads = blocks, threads
        """For each lane, whose LDS and whose scratch memory it uses."""
        self.memories = memories
        self.position = 0
        """The number of the next instruction."""
        self.is_at_barrier = False
        self.active: Array | Literal[True] = True
        """The lanes that EXEC enables, or True for all."""
        self._views: dict[tuple[str, np.dtype[Any]], Array] = {}
        self.exec_changed()

    def view(self, file: str, dtype: "np.dtype[Any]") -> Array:
        """A register file as elements of one type."""
        key = file, dtype
        if key not in self._views:
            self._views[key] = self.files[file].view(dtype)
        return self._views[key]

    def mask(self, register: int) -> Array:
        """A pair of scalar registers as one truth value for each lane."""
        pair = self.files["s"][:, 0, 4 * register : 4 * register + 8]
        return np.unpackbits(pair, axis=1, bitorder="little").view(bool)

    def set_mask(self, register: int, lanes: Array) -> None:
        packed = np.packbits(np.broadcast_to(lanes, self.blocks.shape), axis=1, bitorder="little")
        self.files["s"][:, 0, 4 * register : 4 * register + 8] = packed

    def exec_changed(self) -> None:
        lanes = self.mask(EXEC)
        self.active = True if lanes.all() else lanes

    def part(self, chosen: Array, position: int) -> "Waves":
        """Some of the waves, which go on at another instruction than the rest."""
        files = {name: file[chosen] for name, file in self.files.items()}
        waves = Waves(files, self.blocks[chosen], self.threads[chosen], self.memories)
        waves.position = position
        return waves


Step = Callable[[Waves], list[Waves] | None]
"""Carries out one instruction. It returns None if the waves simply go on, and else what becomes
of them: two parts after a branch that divides them, and nothing at the kernel's end."""
