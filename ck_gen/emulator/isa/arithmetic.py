"""Carry out the instructions that the tables describe.

An entry of those tables is a signature and a function. The signature `u32 mask = u32 u32` says
that the first two operands are results and the other two are inputs. Its words are:

    u32, i16, f32, ...  an operand of that type; on CDNA, one of 16 bits zeroes the other half
    f16.half, u16.half  a result that leaves the other half as it is
    f16x2               two halves in a register, as its 32 bits
    mask                one or two scalar registers, with a truth value for each lane

and, for what an instruction uses without naming it:

    scc, exec, exec_lo  those registers, as numbers
    active, vcc         EXEC and VCC, as masks
    lane                each lane's own number
    bitop3              the number in the modifier of that name
    old                 what the first operand held before
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa import lanes, modifiers, operands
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
# With a NaN, each of these is false, and its opposite (`nlt` for `lt`, `u` for `o`) is true.
_ORDERED: dict[str, Callable[..., Any]] = {
    **{name: compare for name, compare in COMPARISONS.items() if name != "ne"},
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: (a == a) & (b == b),
}
FLOAT_COMPARISONS = _ORDERED | {
    "u" if name == "o" else f"n{name}": lambda a, b, holds=compare: ~holds(a, b)
    for name, compare in _ORDERED.items()
}
_UNNAMED_NUMBERS = {"scc": TYPES["u32"], "exec": TYPES["u64"], "exec_lo": TYPES["u32"]}
_UNNAMED_MASKS = {"active": "exec", "vcc": "vcc"}
_UNNAMED = {*_UNNAMED_NUMBERS, *_UNNAMED_MASKS, "lane", "bitop3", "old"}


class Operation(NamedTuple):
    function: Callable[..., Any]
    readers: list[Reader]
    writers: list[Writer]


def for_each_type(name: str, types: str, signature: str, function: Callable[..., Any]) -> Table:
    """One entry for each type, which stands for the `T` in the name and in the signature."""
    return {name.replace("T", t): (signature.replace("T", t), function) for t in types.split()}


def operation(instruction: Instruction, signature: str, function: Callable[..., Any]) -> Operation:
    results, inputs, named_results, named_inputs = _words(signature)
    if len(instruction.operands) != named_results + named_inputs:
        raise NotEmulatedError(f"{len(instruction.operands)} operands")
    *high_inputs, high_result = instruction.take_bits("op_sel", named_inputs + 1)
    if high_result and "old" in inputs and ".h" not in instruction.operands[0]:
        raise NotEmulatedError("op_sel on a result that is an input too")
    if results[0] in ("f16", "f32") and instruction.take_flag("clamp"):
        function = modifiers.clamped(function)
    readers = _readers(instruction, inputs, named_results, high_inputs, results[0])
    if "dpp8" in instruction.modifiers:
        readers[0] = lanes.from_group_of_8(readers[0], instruction)
    return Operation(function, readers, _writers(instruction, results, high_result))


@functools.cache
def _words(signature: str) -> tuple[list[str], list[str], int, int]:
    """Those of the results and of the inputs, and how many of each are operands."""
    results, inputs = (side.split() for side in signature.split("="))
    named = [sum(word not in _UNNAMED for word in side) for side in (results, inputs)]
    return results, inputs, named[0], named[1]


def step(operation: Operation) -> Step:
    function, readers, writers = operation

    def run_with_one_result(waves: Waves) -> None:
        writers[0](waves, function(*[read(waves) for read in readers]))

    def run_with_several(waves: Waves) -> None:
        # A result may be a view of a register that an earlier result overwrites.
        values = [np.array(value) for value in function(*[read(waves) for read in readers])]
        for write, value in zip(writers, values, strict=True):
            write(waves, value)

    return run_with_one_result if len(writers) == 1 else run_with_several


def step_of_pair(first: Operation, second: Operation) -> Step:
    """RDNA's `v_dual_*`, of which each reads its inputs before either writes."""
    count = len(first.readers)

    def both(*inputs: Any) -> tuple[Any, Any]:
        return first.function(*inputs[:count]), second.function(*inputs[count:])

    return step(Operation(both, first.readers + second.readers, first.writers + second.writers))


def _offset(text: str, high: int) -> int:
    """Newer disassemblers show `op_sel` in the operand too, as in `v1.h`."""
    return 0 if ".h" in text else 2 * high


def _writers(instruction: Instruction, words: list[str], high: int) -> list[Writer]:
    texts = iter(instruction.operands)
    writers = []
    for word in words:
        if word in _UNNAMED_NUMBERS:
            writers.append(operands.writer(word, _UNNAMED_NUMBERS[word]))
        elif word in _UNNAMED_MASKS:
            writers.append(operands.mask_writer(_UNNAMED_MASKS[word]))
        elif word == "mask":
            writers.append(operands.mask_writer(next(texts)))
        else:
            writers.append(_writer(instruction, next(texts), word, high))
    return writers


def _writer(instruction: Instruction, text: str, word: str, high: int) -> Writer:
    dtype = TYPES[word.removesuffix(".half")]
    is_half = dtype.itemsize == 2 and text[0] == "v" and instruction.architecture.keeps_high_halves
    if is_half or word.endswith(".half"):
        return operands.writer(text, dtype, _offset(text, high))
    if high:
        raise NotEmulatedError("op_sel on the result")
    part = instruction.modifiers.pop("dst_sel", "DWORD")
    rest = instruction.modifiers.pop("dst_unused", "UNUSED_PAD")
    return modifiers.destination(text, dtype, part, rest)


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
        elif word == "lane":
            readers.append(lambda waves: np.arange(waves.shape[1])[None])
        elif word == "bitop3":
            readers.append(operands.reader(instruction.modifiers.pop(word, "0"), TYPES["u32"]))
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
            if word == "f16x2" and operands.is_float_constant(text):
                raise NotEmulatedError("a constant for two halves")
            part = instruction.modifiers.pop(f"src{number}_sel", "DWORD")
            if TYPES[word].itemsize == 1 and "byte_sel" in instruction.modifiers:
                part = f"BYTE_{instruction.take_number('byte_sel')}"
            readers.append(modifiers.source(text, TYPES[word], part, _offset(text, high[number])))
    return readers
