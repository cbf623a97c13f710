"""One compilation. It shares nothing with its caller, so it can run on another machine."""

import io
import math
import re
import struct
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ck_gen.ck.gpus import find_gpu
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.gpu_code import code_object_in, kernels_in
from ck_gen.compile.owners import SECTION_FLAGS, symbols_reached
from ck_gen.compile.resources import Resources, listings, worst_of
from ck_gen.errors import CkGenError
from ck_gen.io import process
from ck_gen.io.digests import digest_of
from ck_gen.io.files import as_bytes

Status = Literal["ok", "failed", "empty", "unfinished"]
HOST_ONLY = "--cuda-host-only"

# Only an error that the source causes is a verdict. Any other may be a fault of the machine.
_VERDICT = re.compile(
    r"^\S.*:\d+(:\d+)?: (fatal )?error: "
    r"|error: .*(local memory \(\d+\) exceeds|Cannot select|undefined hidden symbol)",
    re.MULTILINE,
)
_OF_THE_MACHINE = re.compile(
    r"No space left|Disk quota|File (size limit|too large)|Killed|out of memory|Cannot allocate"
    r"|Interrupt|Input/output error|Too many open files|Permission denied|Stale file handle"
)
_FOLDER_OF_A_HEADER = re.compile(r'(?<=#include ["<])/.*(?=/)')
_UNREADABLE = (CkGenError, ELFError, OSError, ValueError, struct.error, msgspec.DecodeError)


class CompileJob(NamedTuple):
    source: str
    headers: Mapping[str, str]
    """Those that ck-gen writes, such as `ck/config.h`, by their paths."""
    gpus: tuple[str, ...]
    flags: tuple[str, ...]
    factories: Mapping[str, str]
    """By id, the symbol that makes each instance. A source of host code has none."""
    device_only: bool = False
    uses_matrix_cores: bool = False

    @property
    def own_folders(self) -> list[str]:
        """Those with the user's headers."""
        named = (flag.removeprefix("-I") for flag in self.flags if flag.startswith("-I"))
        return [*named, *_FOLDER_OF_A_HEADER.findall(self.source)]

    def without_paths(self) -> "CompileJob":
        flags = tuple(flag for flag in self.flags if not flag.startswith("-I"))
        return self._replace(source=_FOLDER_OF_A_HEADER.sub("", self.source), flags=flags)


class Outcome(NamedTuple):
    status: Status
    error: str = ""
    resources: Resources | None = None
    seconds: float = 0
    cpu_seconds: float = 0


class Compiled(NamedTuple):
    whole: Outcome
    instances: Mapping[str, Outcome] = {}
    """Empty unless the source compiled and its kernels could be read."""
    object_code: bytes = b""


def run_job(
    job: CompileJob, compiler: Compiler, include_dirs: Sequence[Path], time_limit: float
) -> Compiled:
    """The time limit is for each instance."""
    time_limit *= max(len(job.factories), 1)
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        for header_name, text in job.headers.items():
            header = folder / "include" / header_name
            header.parent.mkdir(parents=True, exist_ok=True)
            header.write_bytes(as_bytes(text))
        (folder / "instance.cpp").write_bytes(as_bytes(job.source))
        start = time.monotonic()
        ended = process.run(_command(job, compiler, include_dirs), folder, time_limit)
        whole = Outcome(
            "ok", "", None, round(time.monotonic() - start, 1), round(ended.cpu_seconds, 1)
        )

        def stopped(status: Status, error: str) -> Compiled:
            return Compiled(whole._replace(status=status, error=error))

        if ended.status is None:
            return stopped("unfinished", f"timed out after {time_limit:g} s")
        if ended.status != 0:
            error = ended.error
            for path in include_dirs:
                error = error.replace(f"{path}/", "")
            is_verdict = _VERDICT.search(ended.output) and not _OF_THE_MACHINE.search(ended.output)
            return stopped("failed" if is_verdict else "unfinished", error)
        try:
            output = (folder / "instance.o").read_bytes()
            instances = _judge(job, output, compiler, folder, whole) if job.factories else {}
        except _UNREADABLE as error:
            return stopped("unfinished", f"cannot read what the compiler wrote: {error}")
        return Compiled(whole, instances, b"" if job.device_only else output)


def options_of(job: CompileJob) -> list[str]:
    """All but those that depend on where CK lies."""
    mode = ["--cuda-device-only"] if job.device_only else SECTION_FLAGS
    # The compiler would derive this id from the file's name, which is the same for every job.
    unit = f"-cuid={digest_of(job.without_paths())}"
    # Without a device pass, clang's driver doesn't hand it on.
    naming = ["-Xclang", unit] if HOST_ONLY in job.flags else [unit]
    return [*job.flags, *mode, *naming, "-ferror-limit=1"]


def _command(job: CompileJob, compiler: Compiler, include_dirs: Sequence[Path]) -> list[str]:
    includes = [f"-I{path}" for path in ("include", *include_dirs)]
    # Assertions name their files, and an object file may go to other machines.
    folders = [*map(str, include_dirs), *job.own_folders]
    unnamed = [f"-fmacro-prefix-map={folder}/=" for folder in folders if "=" not in folder]
    files = ["-c", "-o", "instance.o", "instance.cpp"]
    return [compiler.path, *includes, *unnamed, *options_of(job), *files]


def _judge(
    job: CompileJob, output: bytes, compiler: Compiler, folder: Path, whole: Outcome
) -> dict[str, Outcome]:
    """An instance is as good as on the worst of its GPUs."""
    by_gpu = [_judge_on(gpu, job, output, compiler, folder, whole) for gpu in job.gpus]
    return {
        id_: max((outcomes[id_] for outcomes in by_gpu), key=_badness)
        for id_ in job.factories
        if all(id_ in outcomes for outcomes in by_gpu)
    }


def _badness(outcome: Outcome) -> tuple[float, int]:
    used = outcome.resources
    return (used.spills, used.vgprs) if used else (math.inf, 0)


def _judge_on(
    gpu: str, job: CompileJob, output: bytes, compiler: Compiler, folder: Path, whole: Outcome
) -> dict[str, Outcome]:
    """Each instance gets a share of the time, by the size of its machine code."""
    code = code_object_in(output, gpu, compiler.bundler())
    kernels = kernels_in(ELFFile(io.BytesIO(code)))
    (folder / "code").write_bytes(code)
    listed = process.run([compiler.objdump(), "-d", "--no-show-raw-insn", "code"], folder, 600)
    by_name = listings(listed.output)
    if listed.status != 0 or not kernels.keys() <= by_name.keys():
        raise CkGenError(f"llvm-objdump: {listed.error}")

    owned = {id_: set(kernels) for id_ in job.factories}
    if len(job.factories) > 1:
        reached = symbols_reached(output, job.factories.values())
        owned = {id_: reached[symbol] & set(kernels) for id_, symbol in job.factories.items()}
    sizes = {id_: 1 + sum(by_name[name].instructions for name in owned[id_]) for id_ in owned}
    outcomes = {}
    for id_, names in owned.items():
        share = sizes[id_] / sum(sizes.values())
        times = round(whole.seconds * share, 1), round(whole.cpu_seconds * share, 1)
        working = [n for n in names if by_name[n].uses_matrix_cores or not job.uses_matrix_cores]
        if working:
            used = worst_of([kernels[name] for name in working], find_gpu(gpu))
            outcomes[id_] = Outcome("ok", "", used, *times)
        elif names or len(owned) == 1:  # if none was traced to it, it is compiled again alone
            outcomes[id_] = Outcome("empty", "no kernel holds a matrix instruction", None, *times)
    return outcomes
