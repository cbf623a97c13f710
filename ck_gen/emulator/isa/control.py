"""Branches, barriers and the other instructions that compute nothing."""

from collections.abc import Callable

from ck_gen.emulator.faults import KernelError
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, U32, reader, registers
from ck_gen.emulator.waves import Step, Waves

# The emulator finishes each instruction before it starts the next, so it never has to wait.
WITHOUT_EFFECT = ("s_nop", "s_waitcnt", "s_setprio", "s_sleep", "s_icache_inv", "v_nop")
# Each with the register that it tests, and whether it jumps if that is zero or if it is not.
BRANCHES = {
    "s_branch": ("0", True),
    "s_cbranch_scc0": ("scc", True),
    "s_cbranch_scc1": ("scc", False),
    "s_cbranch_vccz": ("vcc", True),
    "s_cbranch_vccnz": ("vcc", False),
    "s_cbranch_execz": ("exec", True),
    "s_cbranch_execnz": ("exec", False),
}


def _wait_at_barrier(waves: Waves) -> list[Waves]:
    waves.is_at_barrier = True
    return [waves]


def _trap(waves: Waves) -> None:
    raise KernelError("traps")


SIMPLE: dict[str, Step] = {
    "s_barrier": _wait_at_barrier,
    "s_endpgm": lambda waves: [],
    "s_trap": _trap,
}


def branch_step(instruction: Instruction, position_after: Callable[[int], int]) -> Step:
    """`position_after` finds the instruction that is so many bytes past the next one."""
    dwords = int(instruction.operands[0], 0)
    if dwords >= 1 << 15:
        dwords -= 1 << 16
    target = position_after(4 * dwords)
    tested, jumps_if_zero = BRANCHES[instruction.name]
    read = reader(tested, U32 if tested == "scc" else TYPES["u64"])

    def run(waves: Waves) -> list[Waves] | None:
        jumps = (read(waves)[:, 0] == 0) == jumps_if_zero
        if jumps.all():
            waves.position = target
        elif jumps.any():
            return [waves.part(jumps, target), waves.part(~jumps, waves.position)]
        return None

    return run


def jump_step(target: int) -> Step:
    def run(waves: Waves) -> None:
        waves.position = target

    return run


def constant_step(instruction: Instruction, value: int) -> Step:
    """Put 64 bits into a pair of scalar registers."""
    place = registers(instruction.operands[0])

    def run(waves: Waves) -> None:
        place.bytes_in(waves).view(TYPES["u64"])[:] = value

    return run


def write_lane_step(instruction: Instruction) -> Step:
    """`v_writelane_b32`, with which the compiler parks a scalar in a lane, active or not."""
    result, value, lane = instruction.operands
    place, read_value, read_lane = registers(result), reader(value, U32), reader(lane, U32)

    def run(waves: Waves) -> None:
        target = place.bytes_in(waves).view(U32)[..., 0]
        target[range(len(target)), read_lane(waves)[:, 0] % 64] = read_value(waves)[:, 0]

    return run
