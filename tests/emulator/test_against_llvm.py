"""The tables of instructions, against what LLVM's assembler knows of each GPU."""

import re
import subprocess

import pytest

from ck_gen.emulator.architectures import ARCHITECTURES
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.decoding import arithmetic_of, decode
from ck_gen.emulator.isa.instruction import Instruction
from ck_gen.emulator.isa.operands import TYPES
from tools.support.toolchain import llvm_beside_objdump

pytestmark = pytest.mark.toolchain

UNNAMED = {"scc", "exec", "exec_lo", "active", "vcc", "old", "lane", "bitop3"}
# By the start of a name, the operands that must be scalar registers or constants.
SPECIAL = {
    "v_readlane": {0: "s0", 2: "s2"},
    "v_readfirstlane": {0: "s0"},
    "v_accvgpr_read": {1: "a1"},
    "v_accvgpr_write": {0: "a0"},
    "v_accvgpr_mov": {0: "a0", 1: "a1"},
    "(._fmaak|v_madak)": {3: "0x1234"},
    "(._fmamk|v_madmk)": {2: "0x1234"},
    "s_(mov|add|mul|cmp)k": {1: "0x1234"},
}


def text_of(name, signature, lanes, half):
    """With a register of the signature's width for each operand."""
    file, operands = name[0], []
    words = [word for word in signature.replace("=", " ").split() if word not in UNNAMED]
    for number, word in enumerate(words):
        size = lanes // 8 if word == "mask" else TYPES[word.removesuffix(".half")].itemsize
        own, first = "s" if word == "mask" else file, 2 * number
        suffix = half if own == "v" and size == 2 else ""
        operands.append(f"{own}[{first}:{first + 1}]" if size == 8 else f"{own}{first}{suffix}")
    for start, fixed in SPECIAL.items():
        if re.match(start, name):
            operands = [fixed.get(number, text) for number, text in enumerate(operands)]
    return f"{name} {', '.join(operands)}"


def as_llvm_prints(texts, arch):
    """By text, for those that this GPU has. RDNA's assembler also takes the older names."""
    source = "".join(f"line{number}:\n{text}\n" for number, text in enumerate(texts))
    command = [llvm_beside_objdump("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    output = subprocess.run(command, input=source, capture_output=True, text=True).stdout
    return {texts[int(n)]: text for n, text in re.findall(r"line(\d+):\s*\n\t(\S.*)", output)}


def test_llvm_has_each_entry_with_those_operands_and_under_each_new_name():
    listed, known, refused = set(), set(), []
    for arch, architecture in ARCHITECTURES.items():
        table = arithmetic_of(architecture)
        names = {
            text_of(name, signature, architecture.lanes, half): name
            for name, (signature, _) in table.items()
            for half in ("", ".l")
            # CDNA's form has a second result. LLVM never emits it, and the emulator refuses it.
            if architecture.lanes == 32 or not name.startswith("v_cmpx")
        }
        listed |= table.keys()
        for text, printed in as_llvm_prints(list(names), arch).items():
            found = Instruction.parse(printed, architecture).name
            assert found == names[text], (arch, text, printed)
            try:
                decode(printed, architecture)
            except NotEmulatedError:
                refused.append(printed)
            known.add(found)
    assert not listed - known and not refused, " ".join([*sorted(listed - known), *refused])
