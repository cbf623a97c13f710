"""Loads, stores and atomic additions."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.isa import addressing
from ck_gen.emulator.isa.addressing import Access, Addressing, Buffer
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, U32, Dtype, Registers, reader, registers
from ck_gen.emulator.memory import Array, windows
from ck_gen.emulator.waves import Step, Waves

MEMORY = re.compile(r"(?P<space>buffer|global|scratch)_(?P<action>load|store|atomic)_(?P<what>\w+)")
LDS = re.compile(r"ds_(?P<action>read|write)(?P<twice>2|2st64)?_(?P<what>\w+)")
SCALAR_LOAD = re.compile(r"s_load_dword(x\d+)?")

_WHOLE_REGISTERS = re.compile(r"dword(x\d)?|b(32|64|96|128)")
# The types that are less than a register. LDS instructions have other names for them.
_NARROW = {
    **dict.fromkeys(["ubyte", "byte", "u8", "b8"], "u8"),
    **dict.fromkeys(["sbyte", "i8"], "i8"),
    **dict.fromkeys(["ushort", "short", "u16", "b16"], "u16"),
    **dict.fromkeys(["sshort", "i16"], "i16"),
}
_ADDED = {
    "add": "u32",
    "add_f32": "f32",
    "add_f64": "f64",
    "pk_add_f16": "f16",
    "pk_add_bf16": "bf16",
}
# These steer the caches, which the emulator doesn't have.
_CACHE_HINTS = ("glc", "slc", "sc0", "sc1", "nt")


class Move(NamedTuple):
    """Moves `size` bytes for each lane between registers and memory."""

    size: int
    run: Callable[[Waves, Access], None]


def memory_step(instruction: Instruction, name: re.Match[str]) -> Step:
    space, action, what = name.groups()
    hints = {hint for hint in _CACHE_HINTS if instruction.take_flag(hint)}
    if action == "atomic" and hints & {"glc", "sc0"}:
        raise NotEmulatedError("an atomic that returns a value")
    if "lds" in instruction.modifiers or "lds" in what:
        raise NotEmulatedError("a load directly into LDS")

    address = list(instruction.operands)
    data = registers(address.pop(0 if space == "buffer" or action == "load" else 1))
    if space == "buffer":
        return _buffer_step(action, what, data, Buffer(instruction, *address))
    within = addressing.global_ if space == "global" else addressing.scratch
    return _step(within(instruction, *address), [_move(action, what, data)], offsets=[0])


def _buffer_step(action: str, what: str, data: Registers, buffer: Buffer) -> Step:
    """The range is checked for each dword, which matters only where an access straddles its end."""
    whole = _step(buffer, [_move(action, what, data)], offsets=[0])
    dwords = data.split(data.size // 4)
    if len(dwords) == 1 or action == "atomic":
        return whole
    moves = [_move(action, "dword", dword) for dword in dwords]
    in_dwords = _step(buffer, moves, offsets=range(0, data.size, 4))
    return lambda waves: (
        in_dwords(waves) if buffer.straddles_end(waves, data.size) else whole(waves)
    )


def lds_step(instruction: Instruction, name: re.Match[str]) -> Step:
    if name["action"] == "read":
        result, address = instruction.operands
        places = registers(result).split(2 if name["twice"] else 1)
        moves = [_move("load", name["what"], place) for place in places]
    else:
        address, *inputs = instruction.operands
        moves = [_move("store", name["what"], registers(text)) for text in inputs]
    if name["twice"]:
        unit = moves[0].size * (64 if name["twice"] == "2st64" else 1)
        offsets = [unit * instruction.take_number(each) for each in ("offset0", "offset1")]
    else:
        offsets = [instruction.take_number("offset")]
    return _step(addressing.lds(address), moves, offsets)


def scalar_load_step(instruction: Instruction) -> Step:
    result, base, offset = instruction.operands
    place = registers(result)
    read_base, read_offset = reader(base, TYPES["i64"]), reader(offset, U32)
    fixed = instruction.take_number("offset")

    def run(waves: Waves) -> None:
        device = waves.memories.device
        starts = device.locate((read_base(waves) + read_offset(waves) + fixed) & ~3, place.size)
        place.bytes_in(waves)[:] = windows(device.data, place.size)[starts]

    return run


def _step(locate: Addressing, moves: Sequence[Move], offsets: Sequence[int]) -> Step:
    def run(waves: Waves) -> None:
        # All addresses come first, since a load may overwrite the register that holds them.
        accesses = [locate(waves, at, move.size) for move, at in zip(moves, offsets, strict=True)]
        for move, access in zip(moves, accesses, strict=True):
            move.run(waves, access)

    return run


def _move(action: str, what: str, data: Registers) -> Move:
    if action == "atomic" and what in _ADDED:
        return _atomic_add(data, TYPES[_ADDED[what]])
    if action != "atomic" and _WHOLE_REGISTERS.fullmatch(what):
        return _load(data) if action == "load" else _store(data)
    if action == "load" and what in _NARROW:
        return _load(data, narrow=TYPES[_NARROW[what]])
    if action == "store" and (narrow := _NARROW.get(what.removesuffix("_d16_hi"))):
        start = data.start + (2 if what.endswith("_d16_hi") else 0)
        return _store(Registers(data.file, start, start + TYPES[narrow].itemsize))
    raise NotEmulatedError("this kind of access")


def _load(place: Registers, narrow: Dtype | None = None) -> Move:
    size = narrow.itemsize if narrow else place.size

    def run(waves: Waves, access: Access) -> None:
        loaded = windows(access.memory, size)[access.starts]
        if narrow:
            loaded = loaded.view(narrow).astype(np.int32).view(np.uint8)
        target = place.bytes_in(waves)
        if access.lanes is True:
            target[:] = loaded
        else:
            # An active lane that takes no part is past the end of its buffer, and reads zero.
            target[waves.active] = 0
            target[access.lanes] = loaded

    return Move(size, run)


def _stored(place: Registers, waves: Waves, access: Access) -> Array:
    content = place.bytes_in(waves)
    return content if access.lanes is True else content[access.lanes]


def _store(place: Registers) -> Move:
    def run(waves: Waves, access: Access) -> None:
        windows(access.memory, place.size)[access.starts] = _stored(place, waves, access)

    return Move(place.size, run)


def _atomic_add(place: Registers, dtype: Dtype) -> Move:
    def run(waves: Waves, access: Access) -> None:
        if (access.starts % place.size).any():
            raise KernelError(
                f"adds atomically at an address that is not a multiple of {place.size}"
            )
        values = _stored(place, waves, access).view(dtype)
        elements = access.starts[..., None] // dtype.itemsize + np.arange(values.shape[-1])
        np.add.at(access.memory.view(dtype), elements, values)

    return Move(place.size, run)
