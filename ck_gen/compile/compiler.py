"""Find the user's HIP compiler, and what it accepts."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, Location
from ck_gen.io import process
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
        """Those of these LLVM options that this compiler knows."""
        known = []
        for option in options:
            error = self._probe([*base_flags(gpu), *llvm_flags([option])], cache_failure=True)
            if not error:
                known.append(option)
        return known

    def _probe(self, flags: list[str], *, cache_failure: bool = False) -> str:
        """The error from compiling an empty kernel with these flags, or "" if there is none."""
        record_file = cache_dir() / "compiled/probes" / digest_of([self, flags])
        if (cached := read_record(record_file)) is not None:
            return str(cached)
        with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
            Path(folder, "probe.cpp").write_text(_PROBE)
            command = [self.path, *flags, "--cuda-device-only", "-S", "probe.cpp"]
            ended = process.run(command, Path(folder), seconds=300)
        error = "" if ended.status == 0 else ended.error
        # Status 1 is the compiler's own refusal. A crash or a time-out may not happen again.
        if not error or (cache_failure and ended.status == 1):
            write_record(record_file, error)
        return error


def find_compiler(named: StrPath | None = None) -> Compiler:
    """The named one, else the first in `ROCM_PATH`, else the first on `PATH`."""
    if named:
        path = shutil.which(named)
        if not path:
            raise CkGenError("no such compiler", Location(os.fspath(named)))
    else:
        path = _first_installed()
    # Links stay unresolved, because clang acts on the name that it is called by.
    path = str(Path(path).absolute())
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder, report_os_errors(path, "run it"):
        lines = process.run([path, "--version"], Path(folder), seconds=60).output.splitlines()
    return Compiler(path, "; ".join(line.strip() for line in lines if "version" in line.lower()))


def _first_installed() -> str:
    search_paths: list[str | None] = []
    if rocm := os.environ.get("ROCM_PATH"):
        search_paths += [f"{rocm}/bin", f"{rocm}/llvm/bin"]
    search_paths += [os.environ.get("PATH"), "/opt/rocm/bin"]
    for search_path in search_paths:
        for name in _NAMES:
            if path := shutil.which(name, path=search_path):
                return path
    raise CkGenError("found no hipcc or clang++; name one with --compiler, or set ROCM_PATH")
