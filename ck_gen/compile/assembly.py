"""An object file as assembly text, for a compiler whose command can't name another input.

Each byte stays as it is, and each relocation becomes the expression that the assembler turns
into one again. All symbols become local, so that two such texts can't clash in one program.
"""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64

from ck_gen.compile.owners import RELOCATION
from ck_gen.errors import CkGenError
from ck_gen.io.digests import digest

_TYPE_NAMES = {number: name for name, number in ENUM_RELOC_TYPE_x64.items()}
# Any other, such as `.init_array` or `.hip_fatbin`, means something by its name, and keeps it.
_ORDINARY_SECTION = re.compile(r"\.(text|rodata|data|bss|gcc_except_table)\b")
_AS_TEXT = [chr(n) if 32 <= n < 127 and chr(n) not in '"\\' else f"\\{n:03o}" for n in range(256)]


def as_assembly(object_code: bytes, kept_names: Iterable[str]) -> str:
    """The source that includes it can call the functions in `kept_names`."""
    return "".join(f"{line}\n" for line in _Transcript(object_code).lines(kept_names))


class _Transcript:
    def __init__(self, object_code: bytes) -> None:
        self._elf = ELFFile(io.BytesIO(object_code))
        if self._elf["e_machine"] != "EM_X86_64":
            raise CkGenError("ops can be prebuilt only for x86-64 hosts")
        self._prefix = f".L{digest(object_code)[:8]}"
        self._symbols = list(self._elf.get_section_by_name(".symtab").iter_symbols())
        self._relocations = {
            table["sh_info"]: sorted(RELOCATION.iter_unpack(table.data()))
            for table in self._elf.iter_sections("SHT_RELA")
        }
        self._in_offset_table: set[int] = set()

    def lines(self, kept_names: Iterable[str]) -> Iterator[str]:
        for number, section in enumerate(self._elf.iter_sections()):
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOTE":
                yield f".pushsection {_name_and_flags(section)}"
                yield f".balign {max(section['sh_addralign'], 1)}"
                yield f"{self._prefix}_{number}:"
                yield from self._content(section.data(), self._relocations.get(number, []))
                yield ".popsection"

        # The linker's table of addresses takes no label with an offset, so this is our own.
        yield '.pushsection .data.prebuilt,"aw"\n.balign 8'
        for symbol in sorted(self._in_offset_table):
            yield f"{self._prefix}_at_{symbol}: .quad {self._address(symbol)}"
        yield ".popsection"

        numbers = {symbol.name: number for number, symbol in enumerate(self._symbols)}
        yield from (f".set {name}, {self._address(numbers[name])}" for name in kept_names)
        for symbol in self._symbols:
            if _is_undefined(symbol) and symbol["st_info"]["bind"] == "STB_WEAK":
                yield f".weak {symbol.name}"

    def _content(self, data: bytes, relocations: list[tuple[int, ...]]) -> Iterator[str]:
        start = 0
        for offset, type_, symbol, addend in relocations:
            yield from _bytes(data[start:offset])
            size, expression = self._relocated(_TYPE_NAMES.get(type_, str(type_)), symbol)
            yield f".{size}byte {expression}{addend:+d}"
            start = offset + size
        yield from _bytes(data[start:])

    def _relocated(self, type_: str, symbol: int) -> tuple[int, str]:
        """The size of the place, and its value apart from the addend."""
        match type_.removeprefix("R_X86_64_"):
            case "64":
                return 8, self._address(symbol)
            case "PLT32" if _is_undefined(self._symbols[symbol]):
                return 4, f"{self._address(symbol)}@PLT-."
            case "PC32" | "PLT32":
                return 4, f"{self._address(symbol)}-."
            case "GOTPCREL" | "GOTPCRELX" | "REX_GOTPCRELX":
                self._in_offset_table.add(symbol)
                return 4, f"{self._prefix}_at_{symbol}-."
        raise CkGenError(f"cannot prebuild ops whose host code has the relocation {type_}")

    def _address(self, number: int) -> str:
        symbol = self._symbols[number]
        if _is_undefined(symbol):
            return str(symbol.name)
        return f"{self._prefix}_{symbol['st_shndx']}+{symbol['st_value']}"


def _is_undefined(symbol: Any) -> bool:
    return bool(symbol["st_shndx"] == "SHN_UNDEF")


def _name_and_flags(section: Any) -> str:
    if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
        ordinary, flags = ".text", "ax"
    elif section["sh_flags"] & SH_FLAGS.SHF_WRITE:
        ordinary, flags = ".data", "aw"
    else:
        ordinary, flags = ".rodata", "a"
    # The includer is in the middle of its own `.text`.
    name = f"{ordinary}.prebuilt" if _ORDINARY_SECTION.match(section.name) else section.name
    return f'{name},"{flags}"'


def _bytes(data: bytes) -> Iterator[str]:
    if data:
        yield f'.ascii "{"".join(map(_AS_TEXT.__getitem__, data))}"'
