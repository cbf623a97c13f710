"""A kernel's disassembly as steps that can be run."""

import re
from typing import NamedTuple

from ck_gen.emulator.architectures import Architecture
from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.in_flight import EarlyUseError
from ck_gen.emulator.isa import control, matrix
from ck_gen.emulator.isa.decoding import decode
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.waves import Decoded, Step, Waves

# A line of llvm-objdump: the instruction, and in a comment its address and its encoding.
_LINE = re.compile(r"^\t([^/\n]+)// ([0-9A-F]+):", re.MULTILINE)
_ADDS_DISTANCE = re.compile(r"s_add(?:_co)?_u32 s\d+, s\d+, (?:lit\()?(0x[0-9a-f]+)")
# From `s_getpc_b64` to `s_setpc_b64`, with the waits and the extension of the sign on gfx12.
_LONGEST_FAR_JUMP = 9


class Constants(NamedTuple):
    """A code object's read-only data."""

    addresses: range
    """As the disassembly counts them."""
    on_device: int
    """Where the first of them lies."""


class Program:
    """An instruction becomes a step when it is first reached, so only those must be known."""

    def __init__(
        self, disassembly: str, architecture: Architecture, constants: Constants | None = None
    ) -> None:
        self.architecture, self._constants = architecture, constants
        lines = _LINE.findall(disassembly)
        self._texts = [text.rstrip() for text, _ in lines]
        self._addresses = [int(address, 16) for _, address in lines]
        self._positions = {address: number for number, address in enumerate(self._addresses)}
        self._decoded: dict[int, Decoded] = {}
        self.multiplies = any(text.startswith(matrix.PREFIXES) for text in self._texts)

    def position_at(self, offset: int) -> int:
        """That of the instruction which is so many bytes into the kernel."""
        return self._positions[self._addresses[0] + offset]

    def quote(self, position: int) -> str:
        return f"`{self._texts[position]}` at {self._addresses[position]:#x}"

    def run(self, waves: Waves) -> list[Waves]:
        """Run waves until they divide, reach a barrier or end. Returns what is left of them."""
        decoded, in_flight = self._decoded, waves.in_flight
        left = None
        try:
            while left is None:
                position = waves.position
                waves.position += 1
                if position not in decoded:
                    decoded[position] = self._decode(position)
                step, uses = decoded[position]
                if uses & in_flight.awaited:
                    in_flight.require_arrived(uses)
                left = step(waves)
        except EarlyUseError as early:
            load, use = self.quote(early.load), self.quote(position)
            raise KernelError(f"doesn't wait for {load} before {use} touches its result") from None
        except KernelError as error:
            raise KernelError(f"{error}: `{self._texts[position]}`") from None
        except NotEmulatedError as error:
            raise NotEmulatedError(f"{error}: `{self._texts[position]}`") from None
        return left

    def _decode(self, position: int) -> Decoded:
        text = self._texts[position]
        if text.partition(" ")[0] in control.BRANCHES:
            branch = Instruction.parse(text, self.architecture)
            return Decoded(control.branch_step(branch, lambda size: self._past(position, size)))
        if text.startswith("s_getpc_b64"):
            return Decoded(self._relative_step(position))
        return decode(text, self.architecture)

    def _relative_step(self, position: int) -> Step:
        """Code adds a distance to its own address, to reach a constant or to jump far."""
        counter, constants = self._addresses[position + 1], self._constants
        following = self._texts[position + 1 : position + _LONGEST_FAR_JUMP]
        addition = next(filter(None, map(_ADDS_DISTANCE.match, following)), None)
        target = (counter + int(addition[1], 0)) % 2**32 if addition else -1
        if target in self._positions and any(text.startswith("s_setpc_b64") for text in following):
            return control.jump_step(self._positions[target])
        if constants is None or target not in constants.addresses:
            raise NotEmulatedError("calls and global variables")
        address = constants.on_device - constants.addresses.start + counter
        instruction = Instruction.parse(self._texts[position], self.architecture)
        return control.constant_step(instruction, address)

    def _past(self, position: int, size: int) -> int:
        address = self._addresses[position] + 4 + size  # a branch itself takes 4 bytes
        if address not in self._positions:
            raise NotEmulatedError("a jump out of the kernel")
        return self._positions[address]
