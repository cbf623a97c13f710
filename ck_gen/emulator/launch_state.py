"""What a kernel finds when it starts: its arguments in memory, and its first registers."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ck_gen.compile.gpu_code import KernelMetadata
from ck_gen.emulator.code_object import Kernel
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.addressing import SCRATCH_DESCRIPTOR
from ck_gen.emulator.memory import Array, poisoned
from ck_gen.emulator.waves import EXEC, LANES, SCALAR_REGISTERS, Memories, Waves

Triple = tuple[int, int, int]


class Grid(NamedTuple):
    blocks: Triple
    threads: Triple
    """Of one block."""
    dynamic_lds: int = 0

    @property
    def waves_per_block(self) -> int:
        return math.ceil(math.prod(self.threads) / LANES)


def argument_segment(metadata: KernelMetadata, grid: Grid, values: Sequence[bytes]) -> bytes:
    """The program's arguments, and the hidden ones that the runtime adds."""
    hidden = {"hidden_grid_dims": 3, "hidden_dynamic_lds_size": grid.dynamic_lds}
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

    def __init__(self, kernel: Kernel, grid: Grid, arguments: int, packet: int) -> None:
        self._metadata, self._grid = kernel.metadata, grid
        self._resources, wanted, preloaded = struct.unpack_from("<IHH", kernel.descriptor, 52)
        if preloaded:
            raise NotEmulatedError("kernel arguments that are preloaded into registers")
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

    def start(self, blocks: Array, numbers: Array, memories: Memories) -> Waves:
        """Wave `numbers[i]` of block `blocks[i]`, which is the i-th owner of LDS."""
        count = len(blocks)
        files = {
            "s": poisoned(count, 1, 4 * SCALAR_REGISTERS),
            "v": poisoned(count, LANES, _file_size(self._metadata.vgpr_count)),
            "a": poisoned(count, LANES, _file_size(self._metadata.agpr_count)),
        }
        files["s"][:, 0, : len(self._common)] = np.frombuffer(self._common, np.uint8)
        scalars = files["s"].view(np.uint32)[:, 0]
        for register, value in enumerate(self._per_block(blocks), len(self._common) // 4):
            scalars[:, register] = value

        threads = numbers[:, None] * LANES + np.arange(LANES)
        x, y, z = _coordinates(threads, self._grid.threads)
        files["v"].view(np.uint32)[:, :, 0] = x | y << 10 | z << 20

        owners = np.repeat(np.arange(count)[:, None], LANES, axis=1)
        waves = Waves(
            files, owners, owners * self._grid.waves_per_block * LANES + threads, memories
        )
        waves.set_mask(EXEC, threads < math.prod(self._grid.threads))
        waves.exec_changed()
        return waves

    def _per_block(self, blocks: Array) -> list[Array | int]:
        """The block's x, y and z, and the wave's offset in scratch memory, as far as wanted."""
        if self._resources >> 10 & 1:
            raise NotEmulatedError("the register with a block's information")
        x, y, z = _coordinates(blocks, self._grid.blocks)
        by_bit: dict[int, Array | int] = {7: x, 8: y, 9: z, 0: 0}
        return [value for bit, value in by_bit.items() if self._resources >> bit & 1]


def _coordinates(numbers: Array, sizes: Triple) -> tuple[Array, Array, Array]:
    width, height, _ = sizes
    return numbers % width, numbers // width % height, numbers // (width * height)


def _file_size(registers: int) -> int:
    """An odd number of cache lines, so that one register's lanes don't evict each other."""
    return 64 * (math.ceil(registers / 16) | 1)
