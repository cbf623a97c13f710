"""One compilation. It shares nothing with its caller, so it can run on another machine."""

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ck_gen.compile.assembly import Resources, resources
from ck_gen.compile.compiler import Compiler
from ck_gen.io import process

Status = Literal["ok", "failed", "empty", "unfinished"]
# These are faults of the machine, so another try may succeed.
_TRANSIENT = re.compile(r"No space left|Disk quota|Killed|out of memory|Cannot allocate|Interrupt")


class CompileJob(NamedTuple):
    source: str
    config: str
    """The content of `ck/config.h`."""
    flags: tuple[str, ...]
    device_only: bool
    uses_matrix_cores: bool


class Outcome(NamedTuple):
    status: Status
    error: str
    resources: Resources | None = None
    seconds: float = 0
    object_code: bytes = b""


def run_job(
    job: CompileJob, compiler: Compiler, include_dirs: Sequence[Path], time_limit: float
) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        (folder / "config/ck").mkdir(parents=True)
        (folder / "config/ck/config.h").write_text(job.config)
        (folder / "instance.cpp").write_text(job.source)
        start = time.monotonic()
        ended = process.run(_command(job, compiler, include_dirs), folder, time_limit)
        seconds = round(time.monotonic() - start, 1)

        if ended.status is None:
            return Outcome("unfinished", f"timed out after {time_limit:g} s", seconds=seconds)
        if ended.status != 0:
            error = ended.error
            for path in include_dirs:
                error = error.replace(f"{path}/", "")
            was_killed = ended.status < 0
            if was_killed or _TRANSIENT.search(ended.output):
                return Outcome("unfinished", error, seconds=seconds)
            return Outcome("failed", error, seconds=seconds)

        assembly = "".join(file.read_text(errors="replace") for file in folder.glob("*amdgcn*.s"))
        used = resources(assembly, matrix_only=job.uses_matrix_cores)
        code = b"" if job.device_only else (folder / "instance.o").read_bytes()
        if used is None:
            return Outcome("empty", "no kernel holds a matrix instruction", None, seconds, code)
        return Outcome("ok", "", used, seconds, code)


def _command(job: CompileJob, compiler: Compiler, include_dirs: Sequence[Path]) -> list[str]:
    """Both modes leave the GPU's assembly in a file whose name holds `amdgcn`."""
    if job.device_only:
        mode = ["--cuda-device-only", "-S", "-o", "instance-amdgcn.s"]
    else:
        mode = ["-save-temps", "-c", "-o", "instance.o"]
    includes = [f"-I{path}" for path in ("config", *include_dirs)]
    return [compiler.path, *includes, *job.flags, *mode, "-ferror-limit=1", "instance.cpp"]
