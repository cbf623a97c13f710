"""What an instance's kernels use of a GPU."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import msgspec

from ck_gen.ck.gpus import Gpu
from ck_gen.compile.gpu_code import KernelMetadata

_FUNCTION_START = re.compile(r"^[0-9a-f]+ <(.+)>:$", re.MULTILINE)
_MATRIX_INSTRUCTION = re.compile(r"\sv_(?:mfma|smfmac|wmma|swmmac)")


class Resources(msgspec.Struct, frozen=True):
    """The worst figures among an instance's kernels that hold matrix instructions."""

    vgprs: int
    """Vector registers, including the accumulation registers."""
    sgprs: int
    spills: int
    """Vector registers that go to scratch memory."""
    lds_bytes: int
    occupancy: int
    """Waves on each SIMD."""


class Listing(NamedTuple):
    """The disassembly of one kernel."""

    instructions: int
    uses_matrix_cores: bool


def listings(disassembly: str) -> dict[str, Listing]:
    _, *parts = _FUNCTION_START.split(disassembly)
    return {
        name: Listing(text.count("\n"), bool(_MATRIX_INSTRUCTION.search(text)))
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }


def worst_of(kernels: Collection[KernelMetadata], gpu: Gpu) -> Resources:
    return Resources(
        vgprs=max(kernel.vgpr_count for kernel in kernels),
        sgprs=max(kernel.sgpr_count for kernel in kernels),
        spills=max(kernel.vgpr_spill_count for kernel in kernels),
        lds_bytes=max(kernel.group_segment_fixed_size for kernel in kernels),
        occupancy=min(_occupancy(kernel, gpu) for kernel in kernels),
    )


def _occupancy(kernel: KernelMetadata, gpu: Gpu) -> int:
    """A code object doesn't state it, so this reckons as LLVM does for its assembly."""
    room = gpu.wave_room
    registers = math.ceil(max(kernel.vgpr_count, 1) / room.granule) * room.granule
    blocks = max(room.lds_bytes // max(kernel.group_segment_fixed_size, 1), 1)
    waves = blocks * math.ceil(kernel.max_flat_workgroup_size / gpu.wave_size)
    return max(min(room.most_waves, room.registers // registers, math.ceil(waves / gpu.simds)), 1)
