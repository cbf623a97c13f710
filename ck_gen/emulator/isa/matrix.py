"""The matrix cores, MFMA and WMMA: D = A B + C, with each matrix spread over a wave's lanes."""

import functools
import re
from collections.abc import Callable

import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, U32, Dtype, Reader, is_constant, reader, registers
from ck_gen.emulator.memory import Array
from ck_gen.emulator.waves import Step, Waves

PREFIXES = ("v_mfma_", "v_wmma_")
# Such as v_mfma_f32_32x32x8_f16, v_mfma_f32_32x32x8bf16_1k and v_wmma_f32_16x16x16_fp8_bf8.
_NAME = re.compile(
    r"v_(?:mfma|wmma)_(?P<scaled>scale_)?(?P<sum>f64|f32|i32|f16|bf16)_(?P<n>16|32)x(?P=n)x(?P<k>\d+)_?"
    r"(?P<a>f16|bf16|f64|f32|xf32|i8|iu8|fp8|bf8|f8f6f4)(?:_(?P<b>fp8|bf8)|_1k)?"
)
_XF32_BITS = 0xFFFFE000  # it is an f32 whose last 13 bits don't count
# What `cbsz` says of A, and `blgp` of B, in the instructions for several formats.
_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_BITS = {"fp6": 6, "bf6": 6, "fp4": 4}
_K_OF_A_SCALE = 32


def matrix_step(instruction: Instruction) -> Step:
    name = _NAME.fullmatch(instruction.name)
    if not name:
        raise NotEmulatedError("this matrix instruction")
    n, sum_type = int(name["n"]), TYPES[name["sum"]]
    lanes, layout = instruction.architecture.lanes, instruction.architecture.matrix
    d, _, _, c = instruction.operands[:4]
    # Unless they are packed, each result of 16 bits has one half of a register.
    step = 1 if layout.packs_results else 4 // sum_type.itemsize
    own = slice(instruction.take_bits("op_sel", 3)[2] if step > 1 else 0, None, step)
    if registers(d).size // sum_type.itemsize // step * lanes != n * n:
        raise NotEmulatedError("a matrix instruction on several blocks")
    read_a, read_b = _factors(instruction, name)
    read_c, results = _elements(c, sum_type, own), _elements(d, sum_type, own)
    exact = sum_type if sum_type.itemsize > 2 else np.dtype(np.float32)
    rows = 1 if sum_type.itemsize == 8 else layout.rows_in_a_run
    saturates = sum_type.kind == "i" and instruction.take_flag("clamp")

    def run(waves: Waves) -> None:
        product = read_a(waves) @ read_b(waves).transpose(0, 2, 1)
        runs = product.reshape(len(product), -1, lanes // n, rows, n)
        by_lane = runs.transpose(0, 2, 4, 1, 3).reshape(*waves.shape, -1)
        if saturates:
            results(waves)[:] = np.clip(
                by_lane.astype(np.int64) + read_c(waves), -(2**31), 2**31 - 1
            )
        else:
            results(waves)[:] = by_lane.astype(exact, copy=False) + read_c(waves)

    return run


def _elements(text: str, dtype: Dtype, own: slice) -> Reader:
    """The values in an operand's registers, along a third axis."""
    if is_constant(text):
        return reader(text, dtype)
    place = registers(text)
    return lambda waves: place.bytes_in(waves).view(dtype)[:, :, own]


def _factors(instruction: Instruction, name: re.Match[str]) -> list[Reader]:
    """A and B, each as n rows along K."""
    n, types = int(name["n"]), [name["a"], name["b"] or name["a"]]
    if name["a"] == "iu8":
        types = ["i8" if signed else "u8" for signed in instruction.take_bits("neg_lo", 3)[:2]]
    elif name["a"] == "f8f6f4":
        types = [_FORMATS[instruction.take_number(modifier)] for modifier in ("cbsz", "blgp")]
    factors = [
        _factor(instruction, text, type_name, n)
        for text, type_name in zip(instruction.operands[1:3], types, strict=True)
    ]
    if not name["scaled"]:
        return factors
    low, high = instruction.take_bits("op_sel", 3), instruction.take_bits("op_sel_hi", 3)
    return [
        _scaled(factors[i], instruction.operands[4 + i], byte=low[i] + 2 * high[i], n=n)
        for i in range(2)
    ]


def _factor(instruction: Instruction, text: str, type_name: str, n: int) -> Reader:
    """Lane l holds row l % n, for the (l / n)-th run of K."""
    place, architecture = registers(text), instruction.architecture
    widen = _widening(type_name, architecture.gpu.fp8)
    # Eight registers of 8-bit values are two sets of four, each for one half of K.
    sets = 2 if type_name in ("fp8", "bf8") and place.size == 32 else 1

    def read(waves: Waves) -> Array:
        content = np.ascontiguousarray(place.bytes_in(waves))
        if architecture.matrix.repeats_inputs:
            content, repeated = content[:, :n], content[:, n:]
            if not np.array_equal(content, repeated):
                raise NotEmulatedError("a matrix that differs between the halves of the wave")
        runs = widen(content).reshape(len(content), content.shape[1] // n, n, sets, -1)
        return runs.transpose(0, 2, 3, 1, 4).reshape(len(content), n, -1)

    return read


def _scaled(read: Reader, scale: str, byte: int, n: int) -> Reader:
    """Lane l has the power of two for row l % n, in the (l / n)-th block of K."""
    read_scale = reader(scale, U32)
    powers = np.arange(256, dtype=np.uint8).view(TYPES["e8m0"]).astype(np.float32)

    def read_scaled(waves: Waves) -> Array:
        codes = np.broadcast_to((read_scale(waves) >> 8 * byte) & 0xFF, waves.shape)
        scales = powers[codes].reshape(len(codes), -1, n).transpose(0, 2, 1)
        scaled: Array = read(waves) * scales.repeat(_K_OF_A_SCALE, axis=2)
        return scaled

    return read_scaled


@functools.cache
def _widening(type_name: str, fp8: str) -> Callable[[Array], Array]:
    """From bytes to floats. An f32 holds any narrower input, and a sum of products of integers."""
    if type_name in ("f32", "f64"):
        return lambda content: content.view(TYPES[type_name])
    if type_name == "xf32":
        return lambda content: (content.view(U32) & _XF32_BITS).view(np.float32)
    dtype = TYPES.get(type_name) or TYPES[f"{type_name}_{fp8}"]
    code = np.dtype(f"u{dtype.itemsize}")
    # Looking a value up is several times quicker than converting it.
    values = np.arange(1 << 8 * dtype.itemsize, dtype=code).view(dtype).astype(np.float32)
    if type_name not in _BITS:
        return lambda content: values.take(content.view(code))
    return lambda content: values.take(_fields(content, _BITS[type_name]))


def _fields(content: Array, bits: int) -> Array:
    """Bytes that hold values of fewer bits end to end, as one value in each byte."""
    columns = np.unpackbits(content, axis=-1, bitorder="little")
    return np.packbits(columns.reshape(*content.shape[:-1], -1, bits), -1, "little")[..., 0]
