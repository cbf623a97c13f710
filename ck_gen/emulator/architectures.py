"""How the emulated architectures differ. Importing this doesn't load NumPy.

No table says which instructions a GPU has, because LLVM's disassembler decodes only those.
"""

import enum
from collections.abc import Mapping
from typing import NamedTuple

import attrs

from ck_gen.ck.gpus import GPUS, Gpu


class Transfer(enum.Enum):
    """The kinds of access that go on while a wave runs its next instructions."""

    LOAD = enum.auto()
    STORE = enum.auto()
    LDS = enum.auto()
    SCALAR_LOAD = enum.auto()


class MatrixLayout(NamedTuple):
    """How the matrix cores spread their operands over a wave. Lane l always has column l % N."""

    rows_in_a_run: int
    """The lanes of a column take turns in holding so many rows of the result."""
    repeats_inputs: bool = False
    """Whether each half of the wave holds all of K, instead of a part of it."""
    packs_results: bool = True
    """Whether two results of 16 bits share a register."""


@attrs.frozen(kw_only=True, eq=False)
class Architecture:
    gpu: Gpu
    """It has the wave size, the size of LDS and the kind of fp8."""
    matrix: MatrixLayout
    counters: Mapping[Transfer, str]
    """The name under which a wave waits for each kind of access."""
    largest_counts: Mapping[str, int] = attrs.Factory(dict)
    """What `s_waitcnt` allows of a counter that its text leaves out."""
    keeps_high_halves: bool = False
    """Whether a result of 16 bits leaves the rest of its register, or zeroes it."""
    raw_buffer_mode: int = 0
    """Bits 28 and 29 of a descriptor's last word, where they ask for a check of each byte."""
    has_block_in_trap_registers: bool = False
    """Whether a wave finds its block's number there, instead of after its arguments."""

    @property
    def lanes(self) -> int:
        return self.gpu.wave_size


def _counters(*names: str) -> Mapping[Transfer, str]:
    return dict(zip(Transfer, names, strict=True))


_CDNA = Architecture(
    gpu=GPUS["gfx90a"],
    matrix=MatrixLayout(rows_in_a_run=4),
    counters=_counters("vmcnt", "vmcnt", "lgkmcnt", "lgkmcnt"),
    largest_counts={"vmcnt": 63, "lgkmcnt": 15},
)
ARCHITECTURES = {
    architecture.gpu.name: architecture
    for architecture in (
        _CDNA,
        attrs.evolve(_CDNA, gpu=GPUS["gfx942"]),
        attrs.evolve(_CDNA, gpu=GPUS["gfx950"]),
        Architecture(
            gpu=GPUS["gfx1100"],
            matrix=MatrixLayout(rows_in_a_run=1, repeats_inputs=True, packs_results=False),
            counters=_counters("vmcnt", "vscnt", "lgkmcnt", "lgkmcnt"),
            largest_counts={"vmcnt": 63, "lgkmcnt": 63},
            keeps_high_halves=True,
            raw_buffer_mode=3,
        ),
        Architecture(
            gpu=GPUS["gfx1201"],
            matrix=MatrixLayout(rows_in_a_run=8),
            counters=_counters("loadcnt", "storecnt", "dscnt", "kmcnt"),
            keeps_high_halves=True,
            raw_buffer_mode=3,
            has_block_in_trap_registers=True,
        ),
    )
}
"""By the name of a GPU that stands for all of its generation."""


def why_not_emulated(gpu: Gpu) -> str:
    """Empty for a GPU that the emulator knows."""
    if gpu.model in ARCHITECTURES and not gpu.is_assumed:
        return ""
    return f"the emulator knows the generations of {', '.join(ARCHITECTURES)}, but not {gpu.name}"
