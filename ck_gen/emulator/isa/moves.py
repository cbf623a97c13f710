"""What a load, a store or an atomic addition does to each lane's bytes, once they are located."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.isa.addressing import Access, of_lanes
from ck_gen.emulator.isa.operands import TYPES, Dtype, Registers
from ck_gen.emulator.memory import opaque, windows
from ck_gen.emulator.waves import Waves

_WHOLE_REGISTERS = re.compile(r"dword(x\d+)?|b(32|64|96|128|256|512)")
# The types that are less than a register, by their names in the generations and memories.
_NARROW = {
    **dict.fromkeys(["ubyte", "byte", "u8", "b8"], "u8"),
    **dict.fromkeys(["sbyte", "i8"], "i8"),
    **dict.fromkeys(["ushort", "short", "u16", "b16"], "u16"),
    **dict.fromkeys(["sshort", "i16"], "i16"),
}
_SIDE = 8
# These loads transpose squares of 8 by 8 elements. Each has the elements' type, and of every 16
# lanes those that read the first square's rows and then the second's. AMD's simulator has the
# plain order for bytes too, but CK and other programs for real GPUs rely on this one.
_TRANSPOSED = {
    "tr_b128": ("u16", range(16)),
    "tr_b64": ("u8", (0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15)),
}
_ADDED = {
    "add": "u32",
    "add_f32": "f32",
    "add_f64": "f64",
    "pk_add_f16": "f16",
    "pk_add_bf16": "bf16",
}


class Move(NamedTuple):
    """Moves `size` bytes for each lane between registers and memory."""

    place: Registers
    size: int
    is_load: bool
    run: Callable[[Waves, Access], None]


def move(action: str, what: str, data: Registers, *, keeps_halves: bool = False) -> Move:
    if action == "atomic" and what in _ADDED:
        return _atomic_add(data, TYPES[_ADDED[what]])
    if action != "atomic" and _WHOLE_REGISTERS.fullmatch(what):
        return _load(data) if action == "load" else _store(data)
    if action == "load" and what in _TRANSPOSED:
        return _transposing_load(data, *_TRANSPOSED[what])
    narrow, is_half, high = what.partition("_d16")
    if narrow in _NARROW:
        dtype, start = TYPES[_NARROW[narrow]], data.start + (2 if high else 0)
        if action == "store":
            return _store(Registers(data.file, start, start + dtype.itemsize))
        if action == "load" and not is_half:
            return _load(data, dtype)
        if action == "load" and keeps_halves:
            return _load(Registers(data.file, start, start + 2), dtype)
    raise NotEmulatedError("this kind of access")


def _load(place: Registers, narrow: Dtype | None = None) -> Move:
    """A narrow type is extended to fill the place."""
    dtype = narrow or opaque(place.size)
    key = place.file, place.start, np.dtype(f"i{place.size}") if narrow else dtype
    zero = np.zeros((), key[2])

    def run(waves: Waves, access: Access) -> None:
        loaded, target = windows(access.memory, dtype)[access.starts], waves.registers[key]
        if access.lanes is True:
            target[:] = loaded
        else:
            # An active lane that takes no part is past the end of its buffer, and reads zero.
            np.copyto(target, zero, where=waves.active)
            target[access.lanes] = loaded

    return Move(place, dtype.itemsize, True, run)


def _transposing_load(place: Registers, type_name: str, readers: Sequence[int]) -> Move:
    dtype = TYPES[type_name]
    if place.size != _SIDE * dtype.itemsize:
        raise NotEmulatedError("a transposing load in waves of 64")
    plain = _load(place)

    def run(waves: Waves, access: Access) -> None:
        if waves.active is not True:
            raise NotEmulatedError("a transposing load by lanes that aren't all active")
        plain.run(waves, access)
        elements = place.bytes_in(waves).view(dtype)
        rows = elements.reshape(-1, len(readers), _SIDE).take(readers, axis=1)
        elements[:] = rows.reshape(-1, _SIDE, _SIDE).swapaxes(1, 2).reshape(elements.shape)

    return plain._replace(run=run)


def _store(place: Registers) -> Move:
    dtype = opaque(place.size)
    key = place.file, place.start, dtype

    def run(waves: Waves, access: Access) -> None:
        windows(access.memory, dtype)[access.starts] = of_lanes(waves.registers[key], access.lanes)

    return Move(place, place.size, False, run)


def _atomic_add(place: Registers, dtype: Dtype) -> Move:
    def run(waves: Waves, access: Access) -> None:
        if (access.starts % place.size).any():
            raise KernelError(
                f"adds atomically at an address that is not a multiple of {place.size}"
            )
        content = place.bytes_in(waves)
        values = (content if access.lanes is True else content[access.lanes]).view(dtype)
        elements = access.starts[..., None] // dtype.itemsize + np.arange(values.shape[-1])
        np.add.at(access.memory.view(dtype), elements, values)

    return Move(place, place.size, False, run)
