"""Read the GPU code that a compiler has written: its bundle, and the notes on its kernels."""

import io
import tempfile
from pathlib import Path

import msgspec
from elftools.elf.elffile import ELFFile

from ck_gen.errors import CkGenError
from ck_gen.io import process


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


class OtherGpuError(CkGenError):
    """A bundle has no code for the GPU."""


def unbundle(bundle: bytes, gpu: str, bundler: str) -> bytes:
    """The code object for a GPU. `bundler` is the compiler's clang-offload-bundler."""
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        (folder / "bundle").write_bytes(_without_trailing_bytes(bundle))

        def ask(*options: str) -> str:
            ended = process.run([bundler, "--type=o", "--input=bundle", *options], folder, 600)
            if ended.status != 0:
                raise CkGenError(f"GPU code that can't be unbundled: {ended.error}")
            return ended.output

        # A target is a triple and a GPU with its features, such as `...-amdhsa--gfx942:xnack-`.
        targets = {
            each.partition("--")[2].partition(":")[0]: each for each in ask("--list").split()
        }
        if gpu not in targets:
            others = " ".join(sorted(targets)).strip()
            raise OtherGpuError(f"GPU code for {others}, where that for {gpu} was expected")
        ask("--unbundle", f"--targets={targets[gpu]}", "--output=code")
        return (folder / "code").read_bytes()


def _without_trailing_bytes(bundle: bytes) -> bytes:
    """The bundler ignores those, unless the bundle is compressed. Then it states its size."""
    size_bytes = {b"CCOB\2\0": 4, b"CCOB\3\0": 8}.get(bundle[:6])  # by the format's version
    return bundle[: int.from_bytes(bundle[8 : 8 + size_bytes], "little")] if size_bytes else bundle


def code_object_in(output: bytes, gpu: str, bundler: str) -> bytes:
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
    return unbundle(bundle, gpu, bundler)


def kernels_in(code_object: ELFFile) -> dict[str, KernelMetadata]:
    notes = code_object.get_section_by_name(".note").iter_notes()
    (note,) = (note for note in notes if note["n_name"] == "AMDGPU")
    kernels = msgspec.msgpack.decode(note["n_descdata"], type=_Note).kernels
    return {kernel.name: kernel for kernel in kernels}
