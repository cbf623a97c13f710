"""Carry out the instructions that scalar_table.py and vector_table.py describe.

An entry of those tables is a signature and a function. The signature `u32 mask = u32 u32` says
that the first two operands are results and the other two are inputs. Its words are:

    u32, i16, f32, ...  an operand of that type; a 16-bit result zeroes the register's other half
    f16.half, u16.half  a result that leaves the other half as it is
    mask                a pair of scalar registers, with a truth value for each lane

and, for what an instruction uses without naming it:

    scc, exec           those registers, as numbers
    active, vcc         EXEC and VCC, as masks
    old                 what the first operand held before
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa import modifiers, operands
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES, Reader, Writer
from ck_gen.emulator.waves import Step, Waves

Table = dict[str, tuple[str, Callable[..., Any]]]

COMPARISONS: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNNAMED_NUMBERS = {"scc": TYPES["u32"], "exec": TYPES["u64"]}
_UNNAMED_MASKS = {"active": "exec", "vcc": "vcc"}
_UNNAMED = {*_UNNAMED_NUMBERS, *_UNNAMED_MASKS, "old"}


def step(instruction: Instruction, signature: str, function: Callable[..., Any]) -> Step:
    results, inputs = (side.split() for side in signature.split("="))
    named_results = sum(word not in _UNNAMED for word in results)
    named_inputs = sum(word not in _UNNAMED for word in inputs)
    if len(instruction.operands) != named_results + named_inputs:
        raise NotEmulatedError(f"{len(instruction.operands)} operands")
    *high_inputs, high_result = instruction.take_bits("op_sel", named_inputs + 1)
    writers = _writers(instruction, results, high_result)
    readers = _readers(instruction, inputs, named_results, high_inputs, results[0])

    def run_with_one_result(waves: Waves) -> None:
        writers[0](waves, function(*[read(waves) for read in readers]))

    def run_with_several(waves: Waves) -> None:
        # A result may be a view of a register that an earlier result overwrites.
        values = [np.array(value) for value in function(*[read(waves) for read in readers])]
        for write, value in zip(writers, values, strict=True):
            write(waves, value)

    return run_with_one_result if len(writers) == 1 else run_with_several


def _writers(instruction: Instruction, words: list[str], high: int) -> list[Writer]:
    texts = iter(instruction.operands)
    writers = []
    for word in words:
        if word in _UNNAMED_NUMBERS:
            writers.append(operands.writer(word, _UNNAMED_NUMBERS[word]))
        elif word == "mask":
            writers.append(operands.mask_writer(next(texts)))
        elif word.endswith(".half"):
            dtype = TYPES[word.removesuffix(".half")]
            writers.append(operands.writer(next(texts), dtype, offset=2 * high))
        elif high:
            raise NotEmulatedError("op_sel on the result")
        else:
            part = instruction.modifiers.pop("dst_sel", "DWORD")
            rest = instruction.modifiers.pop("dst_unused", "UNUSED_PAD")
            writers.append(modifiers.destination(next(texts), TYPES[word], part, rest))
    return writers


def _readers(
    instruction: Instruction, words: list[str], first: int, high: list[int], result: str
) -> list[Reader]:
    named = enumerate(instruction.operands[first:])
    readers = []
    for word in words:
        if word in _UNNAMED_NUMBERS:
            readers.append(operands.reader(word, _UNNAMED_NUMBERS[word]))
        elif word in _UNNAMED_MASKS:
            readers.append(operands.mask_reader(_UNNAMED_MASKS[word]))
        elif word == "old":
            readers.append(
                operands.reader(instruction.operands[0], TYPES.get(result, TYPES["u32"]))
            )
        elif word == "mask":
            readers.append(operands.mask_reader(next(named)[1]))
        else:
            number, text = next(named)
            if high[number] and TYPES[word].itemsize != 2:
                raise NotEmulatedError(f"op_sel on an input of type {word}")
            part = instruction.modifiers.pop(f"src{number}_sel", "DWORD")
            readers.append(modifiers.source(text, TYPES[word], part, offset=2 * high[number]))
    return readers
