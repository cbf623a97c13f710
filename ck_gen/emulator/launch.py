"""Run a kernel's grid: some blocks at a time, whose waves all go from barrier to barrier."""

import math
from collections.abc import Sequence

import numpy as np

from ck_gen.emulator.code_object import Kernel
from ck_gen.emulator.faults import KernelError
from ck_gen.emulator.isa.program import Program
from ck_gen.emulator.launch_state import Grid, WaveMaker, argument_segment, dispatch_packet
from ck_gen.emulator.memory import DeviceMemory
from ck_gen.emulator.races import RaceError
from ck_gen.emulator.sampling import Blocks, blocks_to_run
from ck_gen.emulator.waves import Waves

# With more, the registers no longer fit into the processor's cache.
_THREADS_AT_ONCE = 4096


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
    lds_bytes = kernel.program.architecture.gpu.lds_bytes
    if kernel.metadata.group_segment_fixed_size + grid.dynamic_lds > lds_bytes:
        raise KernelError(f"is launched with more than the GPU's {lds_bytes} bytes of LDS")
    arguments = device.store(argument_segment(kernel.metadata, grid, values))
    packet = device.store(dispatch_packet(grid))
    maker = WaveMaker(kernel, grid, device, arguments, packet)
    numbers = blocks_to_run(grid.blocks, which, multiplies=kernel.program.multiplies)
    at_once = _THREADS_AT_ONCE // maker.lanes_of_a_block
    # Overflows and NaNs are ordinary results of machine instructions.
    with np.errstate(all="ignore"):
        for first in range(0, len(numbers), at_once):
            try:
                _run_to_end(kernel.program, maker.start(numbers[first : first + at_once]))
            except RaceError as race:
                raise KernelError(_describe(race, kernel.program, maker)) from None
    device.free(packet)
    device.free(arguments)


def _run_to_end(program: Program, waves: Waves) -> None:
    lds_log, waiting = waves.memories.lds_log, [waves]
    while waiting:
        waiting = [part for each in waiting for part in _run_to_barrier(program, each)]
        lds_log.pass_barrier()


def _run_to_barrier(program: Program, waves: Waves) -> list[Waves]:
    waves.is_at_barrier = False
    running = [waves]
    waiting: list[Waves] = []
    while running:
        for part in program.run(running.pop()):
            (waiting if part.is_at_barrier else running).append(part)
    return waiting


def _describe(race: RaceError, program: Program, maker: WaveMaker) -> str:
    first, second = (
        f"wave {access.waves[0] % maker.waves_of_a_block} "
        f"{'writes' if access.writes else 'reads'} it with {program.quote(access.position)}"
        for access in (race.first, race.second)
    )
    byte = race.byte % maker.lds_bytes
    is_unfinished = race.first.is_unfinished or race.second.is_unfinished
    lack = "no wait for that before the barrier" if is_unfinished else "no barrier between"
    return f"has a race on byte {byte} of LDS: {first}, and with {lack}, {second}"
