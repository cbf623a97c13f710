"""The two small programs that running needs, compiled once for each compiler."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ck_gen.ck.gpus import GPUS, Gpu
from ck_gen.compile import process
from ck_gen.compile.compiler import Compiler
from ck_gen.errors import CkGenError, Location
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest, digest_of, fingerprint
from ck_gen.io.files import write_atomically
from ck_gen.run.emulator.messages import Setup

_HERE = Path(__file__).parent
_SECONDS = 300


def installed_gpus(compiler: Compiler, gpu: Gpu) -> list[str]:
    """The GPUs that HIP finds on this machine, such as `gfx942`."""
    program = _compiled(_HERE / "list_gpus.cpp", compiler, gpu)
    listed = process.run([str(program)], program.parent, _SECONDS)
    lines = listed.output.splitlines()
    return [line.partition(":")[0] for line in lines if line.startswith("gfx")]


def why_not_emulated(gpu: Gpu) -> str:
    """Empty for a GPU that the emulator knows."""
    known = " and ".join(name for name, other in GPUS.items() if other.is_emulated)
    return "" if gpu.is_emulated else f"the emulator knows {known}, but not {gpu.name}"


def emulator_setup(compiler: Compiler, gpu: Gpu) -> Setup:
    library = _compiled(_HERE / "emulator/hip_runtime.cpp", compiler, gpu, ["-shared", "-fPIC"])
    asked = process.run(
        [compiler.path, f"--offload-arch={gpu.name}", "-print-prog-name=llvm-objdump"],
        library.parent,
        _SECONDS,
    )
    objdump = next(filter(None, map(shutil.which, asked.output.splitlines())), None)
    if not objdump:
        raise CkGenError("has no llvm-objdump, which the emulator needs", Location(compiler.path))
    return Setup(gpu.name, str(library), objdump)


def _compiled(source: Path, compiler: Compiler, gpu: Gpu, flags: Sequence[str] = ()) -> Path:
    record = cache_dir() / "compiled/helpers" / digest_of([compiler, fingerprint(source), flags])
    result = record.with_suffix(".bin")
    if result.exists() and read_record(record) == fingerprint(result):
        return result
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
        host_flags = ["-x", "hip", "--cuda-host-only", f"--offload-arch={gpu.name}", "-std=c++20"]
        shutil.copy(source, folder)  # some versions of hipcc split a path at its spaces
        command = [compiler.path, *host_flags, *flags, source.name, "--hip-link", "-o", "result"]
        ended = process.run(command, Path(folder), _SECONDS)
        if ended.status != 0:
            raise CkGenError(f"cannot build {source.name}: {ended.error}", Location(compiler.path))
        content = Path(folder, "result").read_bytes()
    write_atomically(result, content)
    result.chmod(0o755)
    write_record(record, digest(content))
    return result
