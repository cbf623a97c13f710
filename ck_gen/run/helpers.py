"""The two small programs that running needs, compiled once for each compiler."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from ck_gen.ck.flags import base_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.headers import Headers
from ck_gen.emit.render import render
from ck_gen.emulator.messages import Setup
from ck_gen.errors import CkGenError, Location
from ck_gen.io import process
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest, digest_of, fingerprint
from ck_gen.io.files import write_atomically
from ck_gen.io.paths import PACKAGE

_HERE = Path(__file__).parent
_SECONDS = 300
_HIP_FUNCTION = re.compile(r"\bhipError_t\s+(hip\w+)\s*\(")

Compile = Callable[..., str]
"""Runs the compiler with these arguments, and returns its output."""


def gpu_lister(compiler: Compiler, gpu: Gpu) -> Path:
    return _built(_HERE / "list_gpus.cpp", compiler, gpu, _build_program)


def emulator_setup(compiler: Compiler, gpu: Gpu) -> Setup:
    library = _built(PACKAGE / "emulator/hip_runtime.cpp", compiler, gpu, _build_runtime)
    return Setup(gpu.name, gpu.compute_units, str(library), compiler.objdump(), compiler.bundler())


def _build_program(compile_: Compile, source: str, folder: Path) -> None:
    compile_(source, "--hip-link", "-o", "result")


def _build_runtime(compile_: Compile, source: str, folder: Path) -> None:
    """A call that we don't answer must not reach the real runtime, which would fail in silence."""
    declared = sorted(set(_HIP_FUNCTION.findall(compile_("--cuda-host-only", "-E", source))))
    (folder / "unknown.cpp").write_text(render("driver/unknown_calls.cpp", names=declared))
    compile_("-shared", "-fPIC", source, "unknown.cpp", "--hip-link", "-o", "result")


def _built(
    source: Path, compiler: Compiler, gpu: Gpu, build: Callable[[Compile, str, Path], None]
) -> Path:
    """The file `result` that `build` leaves in its folder, from the cache if it is there."""
    headers = Headers(compiler, gpu).state([source.read_text()])
    key = digest_of([compiler, fingerprint(source), headers.digest])
    record = cache_dir() / "compiled/helpers" / key
    result = record.with_suffix(".bin")
    if result.exists() and read_record(record) == fingerprint(result):
        return result
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)

        def compile_(*arguments: str) -> str:
            ended = process.run([compiler.path, *base_flags(gpu), *arguments], folder, _SECONDS)
            if ended.status != 0:
                raise CkGenError(
                    f"cannot build {source.name}: {ended.error}", Location(compiler.path)
                )
            return ended.output

        shutil.copy(source, folder)  # some versions of hipcc split a path at its spaces
        build(compile_, source.name, folder)
        content = (folder / "result").read_bytes()
    write_atomically(result, content)
    result.chmod(0o755)
    if not headers.changed_file():
        write_record(record, digest(content))
    return result
