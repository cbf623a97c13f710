"""Loads, stores and atomic additions: their operands, and how they are counted and logged."""

import re
from collections.abc import Sequence

import numpy as np

from ck_gen.emulator.architectures import Transfer
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.in_flight import EarlyUseError, Started
from ck_gen.emulator.isa import addressing
from ck_gen.emulator.isa.addressing import Access, Addressing, Buffer, of_lanes
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.moves import Move, move
from ck_gen.emulator.isa.operands import APERTURES, TYPES, U32, halves_named, reader, registers
from ck_gen.emulator.memory import opaque, windows
from ck_gen.emulator.races import LdsAccess
from ck_gen.emulator.waves import Decoded, Step, Waves

_MEMORY = re.compile(r"(buffer|global|scratch|flat)_(load|store|atomic)_(\w+)")
_LDS = re.compile(r"ds_(read|write)(2|2st64)?_(\w+)")
_SCALAR_LOAD = re.compile(r"s_load_(dword(x\d+)?|b\d+|[iu](8|16))")
# These steer the caches, which the emulator doesn't have.
_CACHE_HINTS = ("glc", "slc", "dlc", "sc0", "sc1", "nt", "scope", "th")
_ASKS_FOR_OLD_VALUE = re.compile(r"\b(glc|sc0|TH_ATOMIC_\w*RETURN)\b")
_INTO_LDS = {"dword": 4, "dwordx4": 16}


def decode(instruction: Instruction) -> Decoded | None:
    """None for any other instruction."""
    if match := _MEMORY.fullmatch(instruction.name):
        return _decode_memory(instruction, *match.groups())
    if match := _LDS.fullmatch(instruction.name):
        return _decode_lds(instruction, *match.groups())
    if _SCALAR_LOAD.fullmatch(instruction.name):
        return Decoded(_scalar_load_step(instruction), halves_named(instruction.operands[1:]))
    return None


def _decode_memory(instruction: Instruction, space: str, action: str, what: str) -> Decoded:
    if action == "atomic" and _ASKS_FOR_OLD_VALUE.search(str(instruction.modifiers)):
        raise NotEmulatedError("an atomic that returns a value")
    for hint in _CACHE_HINTS:
        instruction.take_flag(hint)
    address = list(instruction.operands)
    if instruction.take_flag("lds") or what.startswith("lds_"):
        step = _into_lds_step(instruction, space, what.removeprefix("lds_"))
        return Decoded(step, halves_named([*address, "m0"]))

    data = registers(address.pop(0 if space == "buffer" or action == "load" else 1))
    whole = move(action, what, data, keeps_halves=instruction.architecture.keeps_high_halves)
    kind = Transfer.LOAD if whole.is_load else Transfer.STORE
    if space == "flat":
        step = _flat_step(instruction, address[0], whole, kind)
    elif space == "buffer":
        step = _counted(_buffer_step(action, whole, Buffer(instruction, *address)), kind, whole)
    else:
        within = addressing.global_ if space == "global" else addressing.scratch
        step = _counted(_step(within(instruction, *address), [whole], [0]), kind, whole)
    return Decoded(step, halves_named(address) | _halves([whole], are_loads=False))


def _decode_lds(instruction: Instruction, action: str, twice: str | None, what: str) -> Decoded:
    if action == "read":
        result, address = instruction.operands
        places = registers(result).split(2 if twice else 1)
        keeps = instruction.architecture.keeps_high_halves
        moves = [move("load", what, place, keeps_halves=keeps) for place in places]
    else:
        address, *inputs = instruction.operands
        moves = [move("store", what, registers(text)) for text in inputs]
    if twice:
        unit = moves[0].size * (64 if twice == "2st64" else 1)
        offsets = [unit * instruction.take_number(each) for each in ("offset0", "offset1")]
    else:
        offsets = [instruction.take_number("offset")]
    locate, results = addressing.lds(address), _halves(moves, are_loads=True)

    def run(waves: Waves) -> None:
        accesses = [locate(waves, at, each.size) for each, at in zip(moves, offsets, strict=True)]
        writes = []
        for each, access in zip(moves, accesses, strict=True):
            writes += _move_in_lds(waves, each, access)
        waves.in_flight.start(Transfer.LDS, Started(waves.position - 1, results, writes))

    return Decoded(run, halves_named([address]) | _halves(moves, are_loads=False))


def _step(locate: Addressing, moves: Sequence[Move], offsets: Sequence[int]) -> Step:
    def run(waves: Waves) -> None:
        # All addresses come first, since a load may overwrite the register that holds them.
        accesses = [locate(waves, at, each.size) for each, at in zip(moves, offsets, strict=True)]
        for each, access in zip(moves, accesses, strict=True):
            each.run(waves, access)

    return run


def _halves(moves: Sequence[Move], *, are_loads: bool) -> int:
    halves = 0
    for each in moves:
        halves |= each.place.halves if each.is_load == are_loads else 0
    return halves


def _counted(step: Step, kind: Transfer, whole: Move) -> Step:
    results = _halves([whole], are_loads=True)

    def run(waves: Waves) -> None:
        waves.in_flight.start(kind, Started(waves.position - 1, results))
        step(waves)

    return run


def _lds_access(waves: Waves, access: Access, size: int, *, writes: bool) -> LdsAccess:
    numbers = of_lanes(waves.owners.waves, access.lanes)
    return LdsAccess(waves.position - 1, writes, size, access.starts, numbers)


def _move_in_lds(waves: Waves, each: Move, access: Access) -> list[LdsAccess]:
    """Returns what it has written."""
    log = waves.memories.lds_log
    touched = _lds_access(waves, access, each.size, writes=not each.is_load)
    if (load := log.load_arriving_at(touched)) is not None:
        raise EarlyUseError(load)
    log.add(touched, is_within_barrier=waves.has_signalled)
    each.run(waves, access)
    return [touched] if touched.writes else []


def _buffer_step(action: str, whole: Move, buffer: Buffer) -> Step:
    """The range is checked for each dword, which matters only where an access straddles its end."""
    at_once = _step(buffer, [whole], offsets=[0])
    if whole.size <= 4 or action == "atomic":
        return at_once
    moves = [move(action, "dword", dword) for dword in whole.place.split(whole.size // 4)]
    in_dwords = _step(buffer, moves, offsets=range(0, whole.size, 4))
    return lambda waves: (
        in_dwords(waves) if buffer.straddles_end(waves, whole.size) else at_once(waves)
    )


def _flat_step(instruction: Instruction, address: str, whole: Move, kind: Transfer) -> Step:
    """The high half of each lane's address says which memory it is in."""
    read, fixed = reader(address, TYPES["i64"]), instruction.take_number("offset")
    results = _halves([whole], are_loads=True)

    def run(waves: Waves) -> None:
        addresses, active = read(waves) + fixed, waves.active
        offsets, bases = addresses.astype(U32), addresses & -(1 << 32)
        are_lds = (bases == APERTURES["src_shared_base"]) & active
        are_scratch = (bases == APERTURES["src_private_base"]) & active
        if (is_lds := are_lds.any()) and "atomic" in instruction.name:
            raise NotEmulatedError("an atomic in LDS")
        waves.active = are_lds
        writes = _move_in_lds(waves, whole, addressing.in_lds(waves, offsets, whole.size))
        waves.active = are_scratch
        whole.run(waves, addressing.in_scratch(waves, offsets, whole.size))
        waves.active = ~are_lds & ~are_scratch & active
        whole.run(waves, addressing.in_device_memory(waves, addresses, whole.size))
        waves.active = active
        # It counts on both counters, and its result comes with that of its memory.
        position = waves.position - 1
        waves.in_flight.start(Transfer.LDS, Started(position, results if is_lds else 0, writes))
        waves.in_flight.start(kind, Started(position, 0 if is_lds else results))

    return run


def _into_lds_step(instruction: Instruction, space: str, what: str) -> Step:
    """The lanes fill consecutive bytes from M0 on. The fixed offset applies at both ends."""
    if what not in _INTO_LDS or space not in ("buffer", "global"):
        raise NotEmulatedError("this kind of load into LDS")
    size, fixed = _INTO_LDS[what], int(instruction.modifiers.get("offset", "0"), 0)
    within = Buffer if space == "buffer" else addressing.global_
    locate, read_m0 = within(instruction, *instruction.operands), reader("m0", U32)
    from_m0 = fixed + size * np.arange(instruction.architecture.lanes)

    def run(waves: Waves) -> None:
        content = np.zeros((*waves.shape, size // 4), U32)  # what is past a buffer's end stays zero
        for dword in range(size // 4):
            source = locate(waves, 4 * dword, 4)
            content[..., dword][source.lanes] = windows(source.memory, U32)[source.starts]
        target = addressing.in_lds(waves, read_m0(waves) + from_m0, size)
        for_each_lane = content.view(opaque(size))[..., 0]
        windows(target.memory, opaque(size))[target.starts] = of_lanes(for_each_lane, target.lanes)
        number = waves.memories.lds_log.start_load(_lds_access(waves, target, size, writes=True))
        waves.in_flight.start(Transfer.LOAD, Started(waves.position - 1, load_into_lds=number))

    return run


def _scalar_load_step(instruction: Instruction) -> Step:
    result, base, offset = instruction.operands
    place = registers(result)
    load = move("load", _SCALAR_LOAD.sub(r"\1", instruction.name), place)
    read_base, read_offset = reader(base, TYPES["i64"]), reader(offset, U32)
    fixed, results = instruction.take_number("offset"), place.halves

    def run(waves: Waves) -> None:
        device = waves.memories.device
        waves.in_flight.start(Transfer.SCALAR_LOAD, Started(waves.position - 1, results))
        addresses = (read_base(waves) + read_offset(waves) + fixed) & -min(load.size, 4)
        load.run(waves, Access(device.data, True, device.locate(addresses, load.size)))

    return run
