"""Operands with modifiers: signs, and the choice of a byte or a half of a register."""

import functools
import re
from collections.abc import Callable

import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.operands import (
    TYPES,
    U32,
    Dtype,
    Reader,
    Writer,
    is_constant,
    reader,
    unsigned,
    writer,
)
from ck_gen.emulator.memory import Array
from ck_gen.emulator.waves import Waves

# The parts of a register that SDWA can name, each as its offset and size in bytes.
_PARTS = {
    **{f"BYTE_{number}": (number, 1) for number in range(4)},
    **{f"WORD_{number}": (2 * number, 2) for number in range(2)},
}


@functools.cache
def source(text: str, dtype: Dtype, part: str = "DWORD", offset: int = 0) -> Reader:
    """Reads an operand such as `v1`, `-|v1|` or `sext(v1)`."""
    negation = re.fullmatch(r"-(.*)|neg\((.*)\)", text)
    if negation and not is_constant(text):
        return negated(source(negation[1] or negation[2], dtype, part, offset), dtype)
    if text.startswith("|"):
        _require_float(dtype)
        read = source(text.strip("|"), dtype, part, offset)
        return lambda waves: np.abs(read(waves))
    is_signed = text.startswith("sext(")
    text = text.removeprefix("sext(").removesuffix(")")
    if part == "DWORD":
        return reader(text, dtype, offset)
    offset, size = _PARTS[part]
    read_part = reader(text, TYPES[f"{'i' if is_signed else 'u'}{8 * size}"], offset)
    bits = unsigned(dtype.itemsize)
    return lambda waves: read_part(waves).astype(bits).view(dtype)


def negated(read: Reader, dtype: Dtype) -> Reader:
    _require_float(dtype)
    return lambda waves: -read(waves)


def clamped(function: Callable[..., Array]) -> Callable[..., Array]:
    """A float's result between 0 and 1. A NaN becomes 0."""
    return lambda *inputs: np.fmin(np.fmax(function(*inputs), 0), 1)


def _require_float(dtype: Dtype) -> None:
    if dtype.kind != "f":
        raise NotEmulatedError("a float's modifier on an integer")


def destination(text: str, dtype: Dtype, part: str = "DWORD", rest: str = "UNUSED_PAD") -> Writer:
    """Writes a result to a part of a register, and zeroes or preserves the rest of it."""
    if part == "DWORD" and dtype.itemsize >= 4:
        return writer(text, dtype)
    offset, size = _PARTS.get(part, (0, 4))
    whole, narrow = unsigned(dtype.itemsize), unsigned(size)

    def bits_of(value: Array) -> Array:
        return value.astype(dtype).view(whole).astype(narrow)

    if rest == "UNUSED_PRESERVE":
        write_part = writer(text, narrow, offset)
        return lambda waves, value: write_part(waves, bits_of(value))
    if rest != "UNUSED_PAD":
        raise NotEmulatedError(f"dst_unused:{rest}")
    write_whole = writer(text, U32)

    def write_padded(waves: Waves, value: Array) -> None:
        write_whole(waves, bits_of(value).astype(U32) << (8 * offset))

    return write_padded
