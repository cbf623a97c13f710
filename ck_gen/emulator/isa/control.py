"""Branches, barriers, waits and the other instructions that compute nothing."""

import re
from collections.abc import Callable

from ck_gen.emulator.architectures import Architecture, Transfer
from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.in_flight import Started
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, U32, reader, registers, unsigned
from ck_gen.emulator.waves import Step, Waves

# These concern only the timing of arithmetic, or caches.
WITHOUT_EFFECT = re.compile(
    r"(s_(nop|setprio|sleep|icache_inv|clause|delay_alu|waitcnt_depctr|wait_alu|inst_prefetch"
    r"|set_inst_prefetch_distance)|v_nop|buffer_(gl[01]_inv|inv|invl2|wbinvl1_vol))\b"
    r"|s_sendmsg sendmsg\(MSG_DEALLOC_VGPRS\)"
)
# These concern only caches too, but a wait count counts them.
COUNTED = {"global_inv": Transfer.LOAD, "global_wb": Transfer.STORE, "buffer_wbl2": Transfer.STORE}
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
_NAMED_COUNT = re.compile(r"(\w+cnt)\((\d+)\)")
_WHOLE_BLOCK = ("-1", "0xffff")


def _signal_barrier(waves: Waves) -> None:
    waves.has_signalled = True
    for write in waves.in_flight.lds_writes():
        waves.memories.lds_log.carry_over(write.of_waves(waves.owners.waves[:, 0]))


def _wait_for_signals(waves: Waves) -> list[Waves]:
    if not waves.has_signalled:
        raise KernelError("waits at a barrier that it hasn't signalled")
    waves.has_signalled, waves.is_at_barrier = False, True
    return [waves]


def _whole_barrier(waves: Waves) -> list[Waves]:
    _signal_barrier(waves)
    return _wait_for_signals(waves)


def _trap(waves: Waves) -> None:
    raise KernelError("traps")


SIMPLE: dict[str, Step] = {
    "s_barrier": _whole_barrier,
    "s_endpgm": lambda waves: [],
    "s_trap": _trap,
}
SPLIT_BARRIER: dict[str, Step] = {
    "s_barrier_signal": _signal_barrier,
    "s_barrier_wait": _wait_for_signals,
}


def split_barrier_step(instruction: Instruction) -> Step:
    if instruction.operands[0] not in _WHOLE_BLOCK:
        raise NotEmulatedError("a barrier for a part of the block")
    return SPLIT_BARRIER[instruction.name]


def counted_step(kind: Transfer) -> Step:
    return lambda waves: waves.in_flight.start(kind, Started(waves.position - 1))


def wait_step(text: str, architecture: Architecture) -> Step:
    counts = _wait_counts(text, architecture).items()

    def run(waves: Waves) -> None:
        for counter, most in counts:
            for access in waves.in_flight.wait(counter, most):
                if (load := access.load_into_lds) is not None:
                    waves.memories.lds_log.finish_load(load, waves.owners.waves[:, 0])

    return run


def _wait_counts(text: str, architecture: Architecture) -> dict[str, int]:
    """Each counter, and how many accesses it may still have."""
    name, *operands = text.replace(",", "").split()
    if name == "s_waitcnt":
        named = {counter: int(most) for counter, most in _NAMED_COUNT.findall(text)}
        return {**architecture.largest_counts, **named}
    counters = name.split("_")[2:]
    if operands[:-1] not in ([], ["null"]) or not all(each.endswith("cnt") for each in counters):
        raise NotEmulatedError("this kind of wait")
    # Two counters share the operand, with a byte for each.
    counts = int(operands[-1], 0).to_bytes(2, "big")[-len(counters) :]
    return dict(zip(counters, counts, strict=True))


def branch_step(instruction: Instruction, position_after: Callable[[int], int]) -> Step:
    """`position_after` finds the instruction that is so many bytes past the next one."""
    dwords = int(instruction.operands[0], 0)
    if dwords >= 1 << 15:
        dwords -= 1 << 16
    target = position_after(4 * dwords)
    tested, jumps_if_zero = BRANCHES[instruction.name]
    read = reader(tested, U32 if tested == "scc" else unsigned(instruction.architecture.lanes // 8))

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
