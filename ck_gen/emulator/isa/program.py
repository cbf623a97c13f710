"""A kernel's disassembly as steps that can be run."""

import functools
import re
from typing import NamedTuple

from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.isa import arithmetic, control, matrix, packed, transfers
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.scalar_table import SCALAR
from ck_gen.emulator.isa.vector_table import VECTOR
from ck_gen.emulator.waves import Step, Waves

# A line of llvm-objdump: the instruction, and in a comment its address and its encoding.
_LINE = re.compile(r"^\t(\S.*?)\s*// ([0-9A-F]+):", re.MULTILINE)
_ADDS_DISTANCE = re.compile(r"s_add_u32 s\d+, s\d+, (0x[0-9a-f]+)")
_ARITHMETIC = SCALAR | VECTOR


class Constants(NamedTuple):
    """A code object's read-only data."""

    addresses: range
    """As the disassembly counts them."""
    on_device: int
    """Where the first of them lies."""


class Program:
    """An instruction becomes a step when it is first reached, so only those must be known."""

    def __init__(self, disassembly: str, constants: Constants | None = None) -> None:
        self._constants = constants
        lines = _LINE.findall(disassembly)
        self._texts = [text for text, _ in lines]
        self._addresses = [int(address, 16) for _, address in lines]
        self._positions = {address: number for number, address in enumerate(self._addresses)}
        self._steps: dict[int, Step] = {}
        self.multiplies = any(text.startswith("v_mfma") for text in self._texts)

    def run(self, waves: Waves) -> list[Waves]:
        """Run waves until they divide, reach a barrier or end. Returns what is left of them."""
        steps = self._steps
        left = None
        while left is None:
            position = waves.position
            waves.position += 1
            try:
                if position not in steps:
                    steps[position] = self._step_at(position)
                left = steps[position](waves)
            except KernelError as error:
                raise KernelError(f"{error}: `{self._texts[position]}`") from None
            except NotEmulatedError as error:
                raise NotEmulatedError(f"{error}: `{self._texts[position]}`") from None
        return left

    def _step_at(self, position: int) -> Step:
        text = self._texts[position]
        if text.split()[0] in control.BRANCHES:
            branch = Instruction.parse(text)
            return control.branch_step(branch, lambda size: self._past(position, size))
        if text.startswith("s_getpc_b64"):
            return self._relative_step(position)
        return _step_of_text(text)

    def _relative_step(self, position: int) -> Step:
        """Code adds a distance to its own address, to reach a constant or to jump far."""
        counter, constants = self._addresses[position + 1], self._constants
        addition = _ADDS_DISTANCE.fullmatch(self._texts[position + 1])
        target = (counter + int(addition[1], 0)) % 2**32 if addition else -1
        is_jump = any(text.startswith("s_setpc_b64") for text in self._texts[position + 3 :][:1])
        if is_jump and target in self._positions:
            return control.jump_step(self._positions[target])
        if constants is None or target not in constants.addresses:
            raise NotEmulatedError("calls and global variables")
        address = constants.on_device - constants.addresses.start + counter
        return control.constant_step(Instruction.parse(self._texts[position]), address)

    def _past(self, position: int, size: int) -> int:
        address = self._addresses[position] + 4 + size  # a branch itself takes 4 bytes
        if address not in self._positions:
            raise NotEmulatedError("a jump out of the kernel")
        return self._positions[address]


@functools.cache  # the kernels of one instance have many lines in common
def _step_of_text(text: str) -> Step:
    if text.split()[0] in control.WITHOUT_EFFECT:
        return lambda waves: None
    instruction = Instruction.parse(text)
    step = _step_for(instruction)
    if instruction.modifiers:
        raise NotEmulatedError(f"the modifier {min(instruction.modifiers)}")
    return step


def _step_for(instruction: Instruction) -> Step:
    name = instruction.name
    if name in _ARITHMETIC:
        return arithmetic.step(instruction, *_ARITHMETIC[name])
    if name in control.SIMPLE:
        return control.SIMPLE[name]
    if name == "v_writelane_b32":
        return control.write_lane_step(instruction)
    if name in packed.PACKED:
        return packed.packed_step(instruction)
    if name in packed.MIXED:
        return packed.mixed_step(instruction)
    if name == "v_pk_mov_b32":
        return packed.move_step(instruction)
    if name.startswith("v_mfma"):
        return matrix.matrix_step(instruction)
    if transfers.SCALAR_LOAD.fullmatch(name):
        return transfers.scalar_load_step(instruction)
    if match := transfers.MEMORY.fullmatch(name):
        return transfers.memory_step(instruction, match)
    if match := transfers.LDS.fullmatch(name):
        return transfers.lds_step(instruction, match)
    raise NotEmulatedError("this instruction")
