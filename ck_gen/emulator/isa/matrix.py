"""The matrix cores: D = A B + C, with each matrix spread over a wave's lanes."""

import re

import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, Dtype, Reader, is_constant, reader, registers
from ck_gen.emulator.memory import Array
from ck_gen.emulator.waves import LANES, Step, Waves

# Such as v_mfma_f32_32x32x8_f16 and v_mfma_f32_16x16x32_fp8_bf8, or v_mfma_f32_32x32x8bf16_1k.
_NAME = re.compile(
    r"v_mfma_(?P<sum>f32|i32)_(?P<n>16|32)x(?P=n)x(?P<k>\d+)_?"
    r"(?P<a>f16|bf16|f32|xf32|i8|fp8|bf8)(?:_(?P<b>fp8|bf8)|_1k)?"
)
_XF32_BITS = 0xFFFFE000  # it is an f32 whose last 13 bits don't count


def matrix_step(instruction: Instruction) -> Step:
    name = _NAME.fullmatch(instruction.name)
    if not name:
        raise NotEmulatedError("this matrix instruction")
    n, sum_type = int(name["n"]), TYPES[name["sum"]]
    d, a, b, c = instruction.operands
    result = registers(d)
    if result.size // 4 * LANES != n * n:
        raise NotEmulatedError("a matrix instruction on several blocks")
    read_a, read_b = _factor(a, name["a"], n), _factor(b, name["b"] or name["a"], n)
    read_c = _elements(c, sum_type)

    def run(waves: Waves) -> None:
        product = read_a(waves) @ read_b(waves).transpose(0, 2, 1)
        # Lane l holds column l % n. The rows go to the lanes of a column four at a time.
        by_lane = product.reshape(len(product), -1, LANES // n, 4, n).transpose(0, 2, 4, 1, 3)
        total = by_lane.reshape(len(product), LANES, -1).astype(sum_type) + read_c(waves)
        result.bytes_in(waves).view(sum_type)[:] = total

    return run


def _elements(text: str, dtype: Dtype) -> Reader:
    """All values in an operand's registers, along a third axis."""
    if is_constant(text):
        return reader(text, dtype)
    place = registers(text)
    return lambda waves: place.bytes_in(waves).view(dtype)


def _factor(text: str, type_name: str, n: int) -> Reader:
    """A or B as n rows along K. Lane l holds row l % n, for the (l / n)-th run of K."""
    place = registers(text)

    def read(waves: Waves) -> Array:
        content = np.ascontiguousarray(place.bytes_in(waves))
        if type_name == "xf32":
            values = (content.view(np.uint32) & _XF32_BITS).view(np.float32)
        else:
            # An f32 holds each input exactly, and also a sum of 32 products of 8-bit integers.
            values = content.view(TYPES[type_name]).astype(np.float32)
        runs = values.reshape(len(values), LANES // n, n, -1)
        return runs.transpose(0, 2, 1, 3).reshape(len(values), n, -1)

    return read
