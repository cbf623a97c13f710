"""Run a kernel's grid: some blocks at a time, whose waves take turns from barrier to barrier."""

import math
from collections.abc import Sequence

import numpy as np

from ck_gen.emulator.code_object import Kernel
from ck_gen.emulator.faults import KernelError
from ck_gen.emulator.isa.program import Program
from ck_gen.emulator.launch_state import Grid, WaveMaker, argument_segment, dispatch_packet
from ck_gen.emulator.memory import Array, DeviceMemory, LocalMemory
from ck_gen.emulator.sampling import Blocks, blocks_to_run
from ck_gen.emulator.waves import LANES, Memories, Waves

_BLOCKS_AT_ONCE = 32
_LDS_BYTES = 64 << 10


def launch(
    kernel: Kernel,
    grid: Grid,
    values: Sequence[bytes],
    device: DeviceMemory,
    which: Blocks = Blocks.ALL,
) -> None:
    threads, most = math.prod(grid.threads), kernel.metadata.max_flat_workgroup_size
    if not 0 < threads <= most:
        raise KernelError(f"is launched with {threads} threads in a block, but takes 1 to {most}")
    if kernel.metadata.group_segment_fixed_size + grid.dynamic_lds > _LDS_BYTES:
        raise KernelError(f"is launched with more than the GPU's {_LDS_BYTES} bytes of LDS")
    arguments = device.store(argument_segment(kernel.metadata, grid, values))
    packet = device.store(dispatch_packet(grid))
    maker = WaveMaker(kernel, grid, arguments, packet)
    numbers = blocks_to_run(grid.blocks, which, multiplies=kernel.program.multiplies)
    # Overflows and NaNs are ordinary results of machine instructions.
    with np.errstate(all="ignore"):
        for first in range(0, len(numbers), _BLOCKS_AT_ONCE):
            _run_blocks(kernel, grid, maker, numbers[first : first + _BLOCKS_AT_ONCE], device)
    device.free(packet)
    device.free(arguments)


def _run_blocks(
    kernel: Kernel, grid: Grid, maker: WaveMaker, blocks: Array, device: DeviceMemory
) -> None:
    lds_size = kernel.metadata.group_segment_fixed_size + grid.dynamic_lds
    threads = len(blocks) * grid.waves_per_block * LANES
    memories = Memories(
        device,
        lds=LocalMemory("LDS", len(blocks), lds_size),
        scratch=LocalMemory("scratch memory", threads, kernel.metadata.private_segment_fixed_size),
    )
    # Neighbouring blocks run their waves in opposite orders. Where a barrier is missing, some wave
    # then reads LDS before it is written or after it is overwritten, whichever wave writes it.
    last = grid.waves_per_block - 1
    waiting = [
        maker.start(blocks, np.where(blocks % 2, last - turn, turn), memories)
        for turn in range(grid.waves_per_block)
    ]
    while waiting:
        waiting = [part for waves in waiting for part in _run_to_barrier(kernel.program, waves)]


def _run_to_barrier(program: Program, waves: Waves) -> list[Waves]:
    waves.is_at_barrier = False
    running = [waves]
    waiting: list[Waves] = []
    while running:
        for part in program.run(running.pop()):
            (waiting if part.is_at_barrier else running).append(part)
    return waiting
