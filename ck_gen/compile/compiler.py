"""Find the user's HIP compiler, and what it accepts."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.compile import process
from ck_gen.errors import CkGenError, Location
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest_of
from ck_gen.io.files import report_os_errors
from ck_gen.io.paths import StrPath

_NAMES = ("hipcc", "amdclang++", "clang++")
_PROBE = "#include <hip/hip_runtime.h>\n__global__ void probe() {}\n"


class Compiler(NamedTuple):
    path: str
    version: str

    def require(self, gpu: Gpu) -> None:
        """Fail once, rather than for each instance, if it can't compile for this GPU at all."""
        if error := self._probe(base_flags(gpu)):
            raise CkGenError(f"cannot compile HIP for {gpu.name}: {error}", Location(self.path))

    def accepted(self, options: Iterable[str], gpu: Gpu) -> list[str]:
        return [
            o
            for o in options
            if not self._probe([*base_flags(gpu), *llvm_flags([o])], keep_failure=True)
        ]

    def _probe(self, flags: list[str], *, keep_failure: bool = False) -> str:
        slot = cache_dir() / "compiled/probes" / digest_of([self, flags])
        if (error := read_record(slot)) is None:
            with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
                Path(folder, "probe.cpp").write_text(_PROBE)
                command = [self.path, *flags, "--cuda-device-only", "-S", "probe.cpp"]
                ended = process.run(command, Path(folder), 300)
            error = "" if ended.status == 0 else ended.error
            if not error or (keep_failure and ended.status == 1):
                write_record(slot, error)
        return str(error)


def find_compiler(named: StrPath | None = None) -> Compiler:
    """The named one, else the first in `ROCM_PATH`, else the first on `PATH`."""
    if named:
        if not (path := shutil.which(named)):
            raise CkGenError("no such compiler", Location(os.fspath(named)))
    else:
        rocm = os.environ.get("ROCM_PATH")
        folders = [*([f"{rocm}/bin", f"{rocm}/llvm/bin"] if rocm else []), None, "/opt/rocm/bin"]
        found = (shutil.which(name, path=folder) for folder in folders for name in _NAMES)
        if not (path := next(filter(None, found), None)):
            raise CkGenError(
                "found no hipcc or clang++; name one with --compiler, or set ROCM_PATH"
            )
    path = str(Path(path).absolute())  # not resolved: clang acts on the name it is called by
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder, report_os_errors(path, "run it"):
        lines = process.run([path, "--version"], Path(folder), 60).output.splitlines()
    return Compiler(path, "; ".join(line.strip() for line in lines if "version" in line.lower()))
