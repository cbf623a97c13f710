"""Read the GPU code that a compiler has written: its bundle, and the notes on its kernels."""

import io
import struct
from collections.abc import Callable

import msgspec
from elftools.elf.elffile import ELFFile

from ck_gen.errors import CkGenError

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
    sgpr_count: int = 0
    vgpr_spill_count: int = 0


class _Note(msgspec.Struct):
    kernels: list[KernelMetadata] = msgspec.field(name="amdhsa.kernels")


def unbundle(read: Callable[[int, int], bytes], gpu: str) -> bytes:
    """The code object for a GPU, from clang's bundle. `read` takes an offset and a size."""
    if read(0, len(_BUNDLE_MAGIC)) != _BUNDLE_MAGIC:
        raise CkGenError("compressed GPU code; compile without --offload-compress")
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
    raise CkGenError(f"code for {' '.join(others).strip()} while its --arch is {gpu}")


def code_object_in(output: bytes, gpu: str) -> bytes:
    """From a host object file, or from what `--cuda-device-only` writes."""
    bundle = output
    if output.startswith(b"\x7fELF"):
        elf = ELFFile(io.BytesIO(output))
        if elf["e_machine"] == "EM_AMDGPU":
            return output
        section = elf.get_section_by_name(".hip_fatbin")
        if section is None:
            raise CkGenError("no finished GPU code; compile without -fgpu-rdc")
        bundle = section.data()
    return unbundle(lambda offset, size: bundle[offset : offset + size], gpu)


def kernels_in(code_object: ELFFile) -> dict[str, KernelMetadata]:
    notes = code_object.get_section_by_name(".note").iter_notes()
    (note,) = (note for note in notes if note["n_name"] == "AMDGPU")
    kernels = msgspec.msgpack.decode(note["n_descdata"], type=_Note).kernels
    return {kernel.name: kernel for kernel in kernels}
