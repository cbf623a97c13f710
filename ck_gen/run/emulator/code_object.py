"""The kernels in a program's GPU code: what each expects at its start, and its instructions."""

import io
import struct
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from elftools.elf.elffile import ELFFile

from ck_gen.run.emulator.faults import NotEmulatedError
from ck_gen.run.emulator.isa.program import Constants, Program
from ck_gen.run.emulator.memory import DeviceMemory

_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"


class KernelArgument(msgspec.Struct, rename=lambda name: f".{name}"):
    offset: int
    size: int
    value_kind: str

    @property
    def is_hidden(self) -> bool:
        return self.value_kind.startswith("hidden_")


class KernelMetadata(msgspec.Struct, rename=lambda name: f".{name}"):
    name: str
    kernarg_segment_size: int
    group_segment_fixed_size: int
    private_segment_fixed_size: int
    max_flat_workgroup_size: int
    vgpr_count: int
    agpr_count: int = 0
    args: list[KernelArgument] = []


class _Note(msgspec.Struct):
    kernels: list[KernelMetadata] = msgspec.field(name="amdhsa.kernels")


class Kernel(NamedTuple):
    metadata: KernelMetadata
    descriptor: bytes
    """The 64 bytes that tell the GPU which registers to set for a new wave."""
    program: Program


def unbundle(read: Callable[[int, int], bytes], gpu: str) -> bytes:
    """The code object for a GPU, from clang's bundle. `read` takes an offset and a size."""
    if read(0, len(_BUNDLE_MAGIC)) != _BUNDLE_MAGIC:
        raise NotEmulatedError("compressed GPU code; compile without --offload-compress")
    (count,) = struct.unpack("<Q", read(len(_BUNDLE_MAGIC), 8))
    position = len(_BUNDLE_MAGIC) + 8
    others = []
    for _ in range(count):
        offset, size, name_size = struct.unpack("<QQQ", read(position, 24))
        target = read(position + 24, name_size).decode()
        name = target.partition("--")[2].partition(":")[0]
        if name == gpu:
            return read(offset, size)
        others.append(name)
        position += 24 + name_size
    raise NotEmulatedError(f"code for {' '.join(others).strip()} while its --arch is {gpu}")


class CodeObject:
    def __init__(self, content: bytes, objdump: str, device: DeviceMemory) -> None:
        self._content, self._objdump = content, objdump
        self._elf = ELFFile(io.BytesIO(content))
        self._symbols = {
            symbol.name: symbol
            for symbol in self._elf.get_section_by_name(".dynsym").iter_symbols()
        }
        (note,) = self._elf.get_section_by_name(".note").iter_notes()
        kernels = msgspec.msgpack.decode(note["n_descdata"], type=_Note).kernels
        self._metadata = {kernel.name: kernel for kernel in kernels}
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
        return Program(listed.stdout.decode(), self._constants)
