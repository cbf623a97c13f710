"""Instructions that move values between the lanes of a wave."""

from collections.abc import Callable

import numpy as np

from ck_gen.emulator.architectures import Transfer
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.in_flight import Started
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import U32, Reader, reader, registers, writer
from ck_gen.emulator.memory import Array
from ck_gen.emulator.waves import Step, Waves

_ROW = 16


def _write_lane(instruction: Instruction) -> Step:
    """With this, the compiler parks a scalar in a lane, active or not."""
    result, value, lane = instruction.operands
    place, read_value, read_lane = registers(result), reader(value, U32), reader(lane, U32)

    def run(waves: Waves) -> None:
        target = place.bytes_in(waves).view(U32)[..., 0]
        count, lanes = waves.shape
        target[range(count), read_lane(waves)[:, 0] % lanes] = read_value(waves)[:, 0]

    return run


def _from_lanes(waves: Waves, values: Array, sources: Array) -> Array:
    """A lane that is not active gives zero."""
    offered = values if waves.active is True else np.where(waves.active, values, 0)
    return np.take_along_axis(offered, sources.astype(np.intp), axis=1)


def from_group_of_8(read: Reader, instruction: Instruction) -> Reader:
    """With `dpp8`, each lane takes an instruction's first input from another of its group."""
    lanes = np.arange(instruction.architecture.lanes)
    sources = (lanes & -8) + np.array(instruction.take_bits("dpp8", 8))[lanes % 8]
    return lambda waves: _from_lanes(waves, read(waves), sources[None])


def _permute_rows(instruction: Instruction) -> Step:
    """Each lane names one of its own row of 16, or with `permlanex16` one of the other row."""
    result, value, low, high = instruction.operands
    takes_inactive, zeroes_inactive = instruction.take_bits("op_sel", 2)
    write, read = writer(result, U32), reader(value, U32)
    read_low, read_high = reader(low, U32), reader(high, U32)
    lanes = np.arange(instruction.architecture.lanes)
    rows = (lanes & -_ROW) ^ (_ROW if "x16" in instruction.name else 0)

    def run(waves: Waves) -> None:
        if waves.active is not True and not (takes_inactive or zeroes_inactive):
            raise NotEmulatedError("a permutation of lanes that aren't all active")
        selectors = np.where(lanes % _ROW < 8, read_low(waves), read_high(waves))
        sources = rows + ((selectors >> (4 * (lanes % 8))) & 15)
        if takes_inactive:
            write(waves, np.take_along_axis(read(waves), sources, axis=1))
        else:
            write(waves, _from_lanes(waves, read(waves), sources))

    return run


def _permute_through_lds(instruction: Instruction) -> Step:
    """It uses the wiring of LDS, and so its counter, but none of its bytes."""
    result, address, value = instruction.operands
    offset, results = instruction.take_number("offset"), registers(result).halves
    write, read_address, read = writer(result, U32), reader(address, U32), reader(value, U32)

    def run(waves: Waves) -> None:
        sources = (read_address(waves) + offset) // 4 % waves.shape[1]
        waves.in_flight.start(Transfer.LDS, Started(waves.position - 1, results))
        write(waves, _from_lanes(waves, read(waves), sources))

    return run


BETWEEN_LANES: dict[str, Callable[[Instruction], Step]] = {
    "v_writelane_b32": _write_lane,
    "v_permlane16_b32": _permute_rows,
    "v_permlanex16_b32": _permute_rows,
    "ds_bpermute_b32": _permute_through_lds,
}
