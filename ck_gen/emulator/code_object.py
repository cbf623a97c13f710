"""The kernels in a program's GPU code: what each expects at its start, and its instructions."""

import io
import subprocess
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from ck_gen.compile.gpu_code import KernelMetadata, kernels_in
from ck_gen.emulator.architectures import Architecture
from ck_gen.emulator.faults import NotEmulatedError
from ck_gen.emulator.isa.program import Constants, Program
from ck_gen.emulator.memory import DeviceMemory


class Kernel(NamedTuple):
    metadata: KernelMetadata
    descriptor: bytes
    """The 64 bytes that tell the GPU which registers to set for a new wave."""
    program: Program


class CodeObject:
    def __init__(
        self, content: bytes, architecture: Architecture, objdump: str, device: DeviceMemory
    ) -> None:
        self._content, self._architecture, self._objdump = content, architecture, objdump
        self._elf = ELFFile(io.BytesIO(content))
        self._symbols = {
            symbol.name: symbol
            for symbol in self._elf.get_section_by_name(".dynsym").iter_symbols()
        }
        self._metadata = kernels_in(self._elf)
        self._kernels: dict[str, Kernel] = {}
        read_only = self._elf.get_section_by_name(".rodata")
        addresses = range(read_only["sh_addr"], read_only["sh_addr"] + read_only["sh_size"])
        self._constants = Constants(addresses, device.store(read_only.data()))

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            (offset,) = self._elf.address_offsets(self._symbols[f"{name}.kd"]["st_value"])
            descriptor = self._content[offset : offset + 64]
            self._kernels[name] = Kernel(self._metadata[name], descriptor, self._program(name))
        return self._kernels[name]

    def _program(self, name: str) -> Program:
        start, size = self._symbols[name]["st_value"], self._symbols[name]["st_size"]
        command = [
            self._objdump,
            "-d",
            f"--start-address={start}",
            f"--stop-address={start + size}",
            "-",
        ]
        listed = subprocess.run(command, input=self._content, capture_output=True)
        if listed.returncode:
            raise NotEmulatedError(f"code that {self._objdump} can't disassemble")
        return Program(listed.stdout.decode(), self._architecture, self._constants)
