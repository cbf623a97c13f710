"""Instructions on both halves of their operands, and those that mix f16 with f32."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ck_gen.emulator.isa.bits import fused
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.modifiers import negated, source
from ck_gen.emulator.isa.operands import TYPES, U32, Dtype, Reader, reader, writer
from ck_gen.emulator.isa.vector_table import VECTOR
from ck_gen.emulator.waves import Step, Waves

# Each `v_pk_NAME` does to both halves what `v_NAME` does to one value.
_NAMES = """add_f16 mul_f16 fma_f16 min_f16 max_f16 add_f32 mul_f32 fma_f32 add_u16 sub_u16
    mul_lo_u16 min_u16 max_u16 min_i16 max_i16 lshlrev_b16 lshrrev_b16 ashrrev_i16"""
PACKED: dict[str, tuple[Dtype, Callable[..., Any]]] = {
    f"v_pk_{name}": (TYPES[name[-3:].replace("b", "u")], VECTOR[f"v_{name}"][1])
    for name in _NAMES.split()
}
PACKED["v_pk_sub_i16"] = PACKED["v_pk_sub_u16"]
PACKED["v_pk_mad_u16"] = TYPES["u16"], lambda a, b, c: a * b + c

# The type of the result, and its offset in the register.
MIXED = {"v_fma_mix_f32": ("f32", 0), "v_fma_mixlo_f16": ("f16", 0), "v_fma_mixhi_f16": ("f16", 2)}


def packed_step(instruction: Instruction) -> Step:
    dtype, function = PACKED[instruction.name]
    result = instruction.operands[0]
    low_inputs = _half_inputs(instruction, dtype, "op_sel", "neg_lo", default_half=0)
    high_inputs = _half_inputs(instruction, dtype, "op_sel_hi", "neg_hi", default_half=1)
    write_low, write_high = writer(result, dtype), writer(result, dtype, dtype.itemsize)

    def run(waves: Waves) -> None:
        low = function(*[read(waves) for read in low_inputs])
        high = function(*[read(waves) for read in high_inputs])
        write_low(waves, low)
        write_high(waves, high)

    return run


def _half_inputs(
    instruction: Instruction, dtype: Dtype, selector: str, negator: str, default_half: int
) -> list[Reader]:
    inputs = instruction.operands[1:]
    halves = instruction.take_bits(selector, len(inputs), default_half)
    signs = instruction.take_bits(negator, len(inputs))
    readers = []
    for text, half, is_negated in zip(inputs, halves, signs, strict=True):
        read = reader(text, dtype, half * dtype.itemsize)
        readers.append(negated(read, dtype) if is_negated else read)
    return readers


def move_step(instruction: Instruction) -> Step:
    """`v_pk_mov_b32` joins a half of its first input to a half of its second."""
    result, first, second = instruction.operands
    first_half, second_half = instruction.take_bits("op_sel", 2)
    read_low, read_high = reader(first, U32, 4 * first_half), reader(second, U32, 4 * second_half)
    write_low, write_high = writer(result, U32), writer(result, U32, 4)

    def run(waves: Waves) -> None:
        high = read_high(waves).copy()
        write_low(waves, read_low(waves))
        write_high(waves, high)

    return run


def mixed_step(instruction: Instruction) -> Step:
    """Here `op_sel_hi` says which inputs are f16, and `op_sel` in which half they lie."""
    result, *inputs = instruction.operands
    are_f16, halves = instruction.take_bits("op_sel_hi", 3), instruction.take_bits("op_sel", 3)
    readers = [
        source(text, TYPES["f16"], offset=2 * half) if is_f16 else source(text, TYPES["f32"])
        for text, is_f16, half in zip(inputs, are_f16, halves, strict=True)
    ]
    dtype, offset = MIXED[instruction.name]
    write = writer(result, TYPES[dtype], offset)
    return lambda waves: write(waves, fused(*[read(waves) for read in readers]).astype(np.float32))
