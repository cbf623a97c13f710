"""What a kernel finds when it starts: its arguments in memory, and its first registers."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ck_gen.compile.gpu_code import KernelMetadata
from ck_gen.emulator.code_object import Kernel
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.in_flight import InFlight
from ck_gen.emulator.isa.addressing import SCRATCH_DESCRIPTOR
from ck_gen.emulator.memory import HOST_CALLS, Array, DeviceMemory, LocalMemory, poisoned
from ck_gen.emulator.races import LdsLog
from ck_gen.emulator.waves import EXEC, SCALAR_REGISTERS, TTMP, Memories, Owners, Waves

Triple = tuple[int, int, int]
_HAS_WAVES_OF_32 = 1 << 10
# A GPU that preloads arguments skips the code with which older ones load them.
_PRELOAD_PROLOGUE_BYTES = 256


class Grid(NamedTuple):
    blocks: Triple
    threads: Triple
    """Of one block."""
    dynamic_lds: int = 0


def argument_segment(metadata: KernelMetadata, grid: Grid, values: Sequence[bytes]) -> bytes:
    """The program's arguments, and the hidden ones that the runtime adds."""
    hidden = {"hidden_grid_dims": 3, "hidden_dynamic_lds_size": grid.dynamic_lds}
    hidden |= dict.fromkeys(("hidden_hostcall_buffer", "hidden_printf_buffer"), HOST_CALLS)
    for axis, blocks, threads in zip("xyz", grid.blocks, grid.threads, strict=True):
        hidden |= {f"hidden_block_count_{axis}": blocks, f"hidden_group_size_{axis}": threads}
    # The compiler may load a whole aligned group of dwords where it needs only the first.
    segment = bytearray(metadata.kernarg_segment_size // 64 * 64 + 64)
    given = iter(values)
    for argument in metadata.args:
        if argument.is_hidden:
            value = hidden.get(argument.value_kind, 0).to_bytes(argument.size, "little")
        else:
            value = next(given)
        segment[argument.offset : argument.offset + argument.size] = value
    return bytes(segment)


def dispatch_packet(grid: Grid) -> bytes:
    """The HSA packet, from which older code reads the sizes of the block and of the grid."""
    sizes = (blocks * threads for blocks, threads in zip(grid.blocks, grid.threads, strict=True))
    return struct.pack("<4x3H2x3I40x", *grid.threads, *sizes)


class WaveMaker:
    """Starts waves as the kernel's descriptor asks."""

    def __init__(
        self, kernel: Kernel, grid: Grid, device: DeviceMemory, arguments: int, packet: int
    ) -> None:
        self._metadata, self._grid, self._device = kernel.metadata, grid, device
        self._architecture = kernel.program.architecture
        self._resources, wanted, preload = struct.unpack_from("<IHH", kernel.descriptor, 52)
        self._lanes = 32 if wanted & _HAS_WAVES_OF_32 else 64
        if self._lanes != self._architecture.lanes:
            raise NotEmulatedError(f"waves of {self._lanes} on {self._architecture.gpu.name}")
        self.waves_of_a_block = math.ceil(math.prod(grid.threads) / self._lanes)
        self.lanes_of_a_block = self.waves_of_a_block * self._lanes
        self.lds_bytes = kernel.metadata.group_segment_fixed_size + grid.dynamic_lds

        # The first scalar registers hold those of these that the descriptor has a bit for.
        offered = [
            struct.pack("<4I", *SCRATCH_DESCRIPTOR),
            struct.pack("<Q", packet),
            struct.pack("<Q", 0),  # the queue
            struct.pack("<Q", arguments),
            struct.pack("<Q", 0),  # the dispatch's id
            struct.pack("<Q", 0),  # the address of scratch memory
            struct.pack("<I", kernel.metadata.private_segment_fixed_size),
        ]
        self._common = b"".join(value for bit, value in enumerate(offered) if wanted >> bit & 1)
        first_dword, dwords = divmod(preload, 128)
        self._common += device.span(arguments + 4 * first_dword, 4 * dwords).tobytes()
        self._entry = kernel.program.position_at(_PRELOAD_PROLOGUE_BYTES if dwords else 0)

    def start(self, blocks: Array) -> Waves:
        """All waves of the blocks with these numbers."""
        threads = np.arange(len(blocks) * self.lanes_of_a_block).reshape(-1, self._lanes)
        owners = Owners(threads // self.lanes_of_a_block, threads // self._lanes, threads)
        within_block = threads % self.lanes_of_a_block

        files = {
            "s": poisoned(len(threads), 1, 4 * SCALAR_REGISTERS),
            "v": poisoned(*threads.shape, _file_size(self._metadata.vgpr_count)),
            "a": poisoned(*threads.shape, _file_size(self._metadata.agpr_count)),
        }
        files["s"][:, 0, : len(self._common)] = np.frombuffer(self._common, np.uint8)
        scalars = files["s"].view(np.uint32)[:, 0]
        own = self._own_scalars(blocks[owners.blocks[:, 0]], within_block[:, 0] // self._lanes)
        for register, value in own.items():
            scalars[:, register] = value
        axes = _coordinates(within_block, self._grid.threads)[: 1 + (self._resources >> 11 & 3)]
        files["v"].view(np.uint32)[:, :, 0] = sum(at << 10 * axis for axis, at in enumerate(axes))

        memories = Memories(
            self._device,
            LocalMemory("LDS", len(blocks), self.lds_bytes),
            LocalMemory("scratch memory", threads.size, self._metadata.private_segment_fixed_size),
            LdsLog(len(blocks) * self.lds_bytes),
        )
        waves = Waves(files, owners, memories, InFlight(self._architecture.counters))
        waves.set_mask(EXEC, within_block < math.prod(self._grid.threads))
        waves.position = self._entry
        return waves

    def _own_scalars(self, blocks: Array, waves: Array) -> dict[int, Array | int]:
        """By register: the block's x, y and z, and the wave's place in it or in scratch memory."""
        x, y, z = _coordinates(blocks, self._grid.blocks)
        if self._architecture.has_block_in_trap_registers:
            return {TTMP + 9: x, TTMP + 7: y | z << 16, TTMP + 8: waves << 25}
        if self._resources >> 10 & 1:
            raise NotEmulatedError("the register with a block's information")
        by_bit: dict[int, Array | int] = {7: x, 8: y, 9: z, 0: 0}
        wanted = [value for bit, value in by_bit.items() if self._resources >> bit & 1]
        return dict(enumerate(wanted, start=self._resources >> 1 & 31))


def _coordinates(numbers: Array, sizes: Triple) -> tuple[Array, Array, Array]:
    width, height, _ = sizes
    return numbers % width, numbers // width % height, numbers // (width * height)


def _file_size(registers: int) -> int:
    """An odd number of cache lines, so that one register's lanes don't evict each other."""
    return 64 * (math.ceil(registers / 16) | 1)
