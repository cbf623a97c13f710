"""One instruction, as LLVM's disassembler prints it."""

import re
from typing import NamedTuple

from ck_gen.emulator.architectures import Architecture
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.names import usual_name

# This marks a constant that takes a dword of its own, though it has a short form.
_LITERAL = re.compile(r"\blit(?:64)?\((\w+)\)")


class Instruction(NamedTuple):
    name: str
    """As the tables know it."""
    operands: list[str]
    modifiers: dict[str, str]
    """Whoever understands a modifier takes it out. One that is left isn't emulated."""
    architecture: Architecture

    @classmethod
    def parse(cls, text: str, architecture: Architecture) -> "Instruction":
        """Such as `ds_read_b64 v[0:1], v2 offset:16`. Only operands have `, ` between them."""
        name, _, rest = text.partition(" ")
        if "lit" in rest:
            rest = _LITERAL.sub(r"\1", rest)
        *operands, last = rest.split(", ")
        words = last.split()
        modifiers = dict(word.partition(":")[::2] for word in words[1:])
        return cls(usual_name(name), operands + words[:1], modifiers, architecture)

    def take_flag(self, name: str) -> bool:
        return self.modifiers.pop(name, None) is not None

    def take_number(self, name: str) -> int:
        return int(self.modifiers.pop(name, "0"), 0)

    def take_bits(self, name: str, count: int, default: int = 0) -> list[int]:
        """A modifier such as `op_sel:[0,1]`, which has a bit for each operand."""
        if name not in self.modifiers:
            return [default] * count
        bits = [int(bit) for bit in self.modifiers.pop(name).strip("[]").split(",")]
        if len(bits) != count:
            raise NotEmulatedError(f"{name} with {len(bits)} bits")
        return bits

    def require_no_modifiers(self) -> None:
        if self.modifiers:
            raise NotEmulatedError(f"the modifier {min(self.modifiers)}")
