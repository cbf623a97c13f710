"""Tell which kernels belong to which instance, where several share an object file.

An instance's factory leads through its class and its invoker to a handle for each of its kernels,
which has the kernel's name. With a section for each function, the relocations show that way.
"""

import io
import struct
from collections import defaultdict
from collections.abc import Iterable

from elftools.elf.elffile import ELFFile

SECTION_FLAGS = ("-ffunction-sections", "-fdata-sections")
RELOCATION = struct.Struct("<QIIq")  # offset, type, symbol, addend


def symbols_reached(host_object: bytes, roots: Iterable[str]) -> dict[str, set[str]]:
    """For each of these symbols, the symbols that it needs, directly or not."""
    elf = ELFFile(io.BytesIO(host_object))
    symbols = [(s.name, s["st_shndx"]) for s in elf.get_section_by_name(".symtab").iter_symbols()]
    section_of = dict(symbols)
    leads_to = defaultdict(set)
    for table in elf.iter_sections("SHT_RELA"):
        for _, _, number, _ in RELOCATION.iter_unpack(table.data()):
            _, section = symbols[number]
            leads_to[table["sh_info"]].add(section)

    def reached(root: str) -> set[str]:
        sections, pending = set(), [section_of.get(root)]
        while pending:
            if (section := pending.pop()) not in sections:
                sections.add(section)
                pending += leads_to[section]
        return {name for name, section in symbols if section in sections}

    return {root: reached(root) for root in roots}
