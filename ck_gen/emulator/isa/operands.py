"""Read and write an instruction's operands: registers, parts of them, and constants."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.memory import Array
from ck_gen.emulator.waves import EXEC, M0, SCC, TTMP, VCC, Waves

Dtype = np.dtype[Any]
Reader = Callable[[Waves], Array]
Writer = Callable[[Waves, Array], None]

TYPES: dict[str, Dtype] = {
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "ui" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    "f16x2": np.dtype("u4"),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp8_fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "bf8_fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "fp8_ocp": np.dtype(ml_dtypes.float8_e4m3fn),
    "bf8_ocp": np.dtype(ml_dtypes.float8_e5m2),
    "fp6": np.dtype(ml_dtypes.float6_e2m3fn),
    "bf6": np.dtype(ml_dtypes.float6_e3m2fn),
    "fp4": np.dtype(ml_dtypes.float4_e2m1fn),
    "e8m0": np.dtype(ml_dtypes.float8_e8m0fnu),
}
U32 = TYPES["u32"]

APERTURES = {"src_shared_base": 1 << 48, "src_private_base": 2 << 48}
"""Where LDS and scratch memory begin among the flat addresses."""

_NAMED_CONSTANTS = {"null": 0, **APERTURES}
_NUMBERED = re.compile(r"\b([sva]|ttmp)(?:(\d+)|\[(\d+):(\d+)\])(\.[lh])?")
_FIRST_HALF = {"s": 0, "v": 512, "a": 1024}
_INTEGER = re.compile(r"-?\d+|0x[0-9a-f]+")
_DECIMAL = re.compile(r"-?\d+\.\d+")


class Registers(NamedTuple):
    """Consecutive registers of one file, as a range of its bytes."""

    file: str
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def halves(self) -> int:
        """A set of halves of registers, as the bits of a number."""
        return ((1 << (self.size + 1) // 2) - 1) << (_FIRST_HALF[self.file] + self.start // 2)

    def split(self, parts: int) -> "list[Registers]":
        size = self.size // parts
        return [Registers(self.file, at, at + size) for at in range(self.start, self.stop, size)]

    def bytes_in(self, waves: Waves) -> Array:
        return waves.files[self.file][:, :, self.start : self.stop]


_SPECIAL = {
    name: Registers("s", 4 * first, 4 * (first + count))
    for name, first, count in [
        *[("vcc", VCC, 2), ("vcc_lo", VCC, 1), ("vcc_hi", VCC + 1, 1)],
        *[("exec", EXEC, 2), ("exec_lo", EXEC, 1), ("exec_hi", EXEC + 1, 1)],
        *[("flat_scratch_lo", 102, 1), ("flat_scratch_hi", 103, 1)],
        *[("m0", M0, 1), ("scc", SCC, 1)],
    ]
}


@functools.cache
def registers(text: str) -> Registers:
    if text in _SPECIAL:
        return _SPECIAL[text]
    match = _NUMBERED.fullmatch(text)
    if not match:
        raise NotEmulatedError(f"the operand {text}")
    file, only, first, last, half = match.groups()
    file, base = ("s", TTMP) if file == "ttmp" else (file, 0)
    start, stop = 4 * (base + int(only or first)), 4 * (base + int(only or last) + 1)
    return Registers(file, start + 2 * (half == ".h"), stop - 2 * (half == ".l"))


def halves_named(operands: Iterable[str]) -> int:
    halves = 0
    for text in operands:
        halves |= _halves_in(text)
    return halves


@functools.cache
def _halves_in(operand: str) -> int:
    if match := _NUMBERED.search(operand):
        return registers(match[0]).halves
    return _SPECIAL[operand].halves if operand in _SPECIAL else 0


def is_constant(text: str) -> bool:
    return text in _NAMED_CONSTANTS or bool(_INTEGER.fullmatch(text)) or is_float_constant(text)


def is_float_constant(text: str) -> bool:
    return bool(_DECIMAL.fullmatch(text))


def unsigned(size: int) -> Dtype:
    return TYPES[f"u{8 * size}"]


@functools.cache
def reader(text: str, dtype: Dtype, offset: int = 0) -> Reader:
    """Reads a value of this type, `offset` bytes into an operand."""
    if is_constant(text):
        value = _constant(text, dtype, offset)
        return lambda waves: value
    file, start, _ = registers(text)
    key = file, start + offset, dtype
    return lambda waves: waves.registers[key]


def _constant(text: str, dtype: Dtype, offset: int) -> Array:
    """An integer stands for its bits, whatever the type; `1.0` for a float of the type's size."""
    if is_float_constant(text):
        if offset or (dtype.itemsize < 4 and dtype != np.float16):
            raise NotEmulatedError(f"the constant {text} in this operand")
        return np.full((1, 1), float(text), f"f{dtype.itemsize}").view(dtype)
    number = _NAMED_CONSTANTS[text] if text in _NAMED_CONSTANTS else int(text, 0)
    # An instruction holds at most 32 bits of a constant, and those are printed in hexadecimal.
    if text.startswith("0x") and number < 1 << 32:
        if dtype == np.float64:
            number <<= 32
        elif dtype == np.int64 and number >= 1 << 31:
            number -= 1 << 32
    content = (number % (1 << 64)).to_bytes(8, "little")
    return np.frombuffer(content, dtype, count=1, offset=offset).reshape(1, 1)


def _discard(waves: Waves, value: Array) -> None:
    pass


@functools.cache
def writer(text: str, dtype: Dtype, offset: int = 0) -> Writer:
    """Writes a value of this type, `offset` bytes into an operand, and leaves its other bytes."""
    if text == "null":
        return _discard
    file, start, _ = registers(text)
    key = file, start + offset, dtype

    def write_vector(waves: Waves, value: Array) -> None:
        np.copyto(waves.registers[key], value, "unsafe", where=waves.active)

    def write_scalar(waves: Waves, value: Array) -> None:
        np.copyto(waves.registers[key], value, "unsafe")
        if text.startswith("exec"):
            waves.exec_changed()

    return write_scalar if file == "s" else write_vector


def mask_reader(text: str) -> Reader:
    if text == "null":
        return lambda waves: np.zeros((1, 1), bool)
    register = registers(text).start // 4
    return lambda waves: waves.mask(register)


def mask_writer(text: str) -> Writer:
    """A lane that is not active gets a zero."""
    if text == "null":
        return _discard
    register = registers(text).start // 4
    return lambda waves, lanes: waves.set_mask(register, lanes & waves.active)
