"""From an instruction's text to what carries it out."""

import functools

from ck_gen.emulator.architectures import Architecture
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa import arithmetic, control, lanes, matrix, packed, transfers
from ck_gen.emulator.isa.conversion_table import conversions
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import halves_named
from ck_gen.emulator.isa.scalar_table import SCALAR
from ck_gen.emulator.isa.vector_table import VECTOR
from ck_gen.emulator.waves import Decoded, Step


@functools.cache
def arithmetic_of(architecture: Architecture) -> arithmetic.Table:
    return SCALAR | VECTOR | conversions(architecture.gpu.fp8)


@functools.cache  # the kernels of one instance have many lines in common
def decode(text: str, architecture: Architecture) -> Decoded:
    if control.WITHOUT_EFFECT.match(text):
        return Decoded(lambda waves: None)
    if text.startswith("s_wait"):
        return Decoded(control.wait_step(text, architecture))
    if text.startswith("v_dual_"):
        return _decode_pair(text, architecture)
    instruction = Instruction.parse(text, architecture)
    if not (decoded := transfers.decode(instruction)):
        decoded = Decoded(_step_for(instruction), halves_named(instruction.operands))
    instruction.require_no_modifiers()
    return decoded


def _decode_pair(text: str, architecture: Architecture) -> Decoded:
    operations, uses = [], 0
    for half in text.split(" :: "):
        instruction = Instruction.parse(half, architecture)
        if instruction.name not in VECTOR:
            raise NotEmulatedError("this instruction")
        if instruction.name == "v_cndmask_b32":
            instruction.operands.append("vcc_lo")
        operations.append(arithmetic.operation(instruction, *VECTOR[instruction.name]))
        instruction.require_no_modifiers()
        uses |= halves_named(instruction.operands)
    return Decoded(arithmetic.step_of_pair(*operations), uses)


def _step_for(instruction: Instruction) -> Step:
    name, table = instruction.name, arithmetic_of(instruction.architecture)
    if name in table:
        return arithmetic.step(arithmetic.operation(instruction, *table[name]))
    if name in control.SIMPLE:
        return control.SIMPLE[name]
    if name in control.SPLIT_BARRIER:
        return control.split_barrier_step(instruction)
    if name in control.COUNTED:
        return control.counted_step(control.COUNTED[name])
    if name in lanes.BETWEEN_LANES:
        return lanes.BETWEEN_LANES[name](instruction)
    if name in packed.PACKED:
        return packed.packed_step(instruction)
    if name in packed.MIXED:
        return packed.mixed_step(instruction)
    if name == "v_pk_mov_b32":
        return packed.move_step(instruction)
    if name.startswith(matrix.PREFIXES):
        return matrix.matrix_step(instruction)
    raise NotEmulatedError("this instruction")
