"""Find the user's HIP compiler, and what it accepts."""

import functools
import itertools
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck import DEFAULT_ARCH
from ck_gen.ck.flags import base_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.rocm import installed_compiler, named_compiler
from ck_gen.errors import CkGenError, Location
from ck_gen.io import process
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest_of, fingerprint
from ck_gen.io.files import report_os_errors
from ck_gen.io.paths import StrPath

_REFUSAL = re.compile("unknown (command line )?argument|for the --?[\\w-]+ option", re.IGNORECASE)
_VERSION = re.compile(r"(^|\s)version\b", re.IGNORECASE)  # not as a part of a path
_NUMBER = re.compile(r"^#define (\w+) (\d+)$", re.MULTILINE)
# A path, or the option for a folder, since machines also differ in how many they search.
_OF_THIS_MACHINE = re.compile("(^|=)/|isystem$")
_PROBE = "#include <hip/hip_runtime.h>\n__global__ void probe() {}\n"


class Compiler(NamedTuple):
    path: str
    version: str

    def require(self, gpu: Gpu) -> None:
        """Fail once, rather than for each instance, if it can't compile for this GPU at all."""
        if error := self._probe(base_flags(gpu)):
            raise CkGenError(f"cannot compile HIP for {gpu.name}: {error}", Location(self.path))
        self.objdump()
        self.bundler()

    def objdump(self) -> str:
        return _tool_of(self, "llvm-objdump")

    def bundler(self) -> str:
        return _tool_of(self, "clang-offload-bundler")

    def clang(self) -> str:
        """Unlike hipcc, it links nothing of HIP unless it is told to."""
        return _tool_of(self, "clang++")

    def accepted(self, options: Iterable[Sequence[str]], gpu: Gpu) -> list[str]:
        """The words of those options that this compiler knows."""
        known: list[str] = []
        for words in options:
            if not self._probe([*base_flags(gpu), *words], cache_failure=True):
                known += words
        return known

    def real_options(self, gpu: Gpu) -> list[str]:
        """What it really hands to clang, with what a wrapper or a configuration file adds.

        Its device libraries count by their content, and no other path counts but in a macro.
        """
        command = [self.path, "-###", *base_flags(gpu), "-cuid=0", "-c", os.devnull]
        with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
            lines = process.run(command, Path(folder), seconds=60).output.splitlines()
        words = [word for line in lines if '"-cc1"' in line for word in shlex.split(line)]
        libraries = [fingerprint(word) for word in words if word.endswith(".bc")]
        others = [
            word
            for before, word in itertools.pairwise(words)
            if before == "-D" or not _OF_THIS_MACHINE.search(word)
        ]
        return [*others, *libraries]

    def numbers(self, macros: Sequence[str], headers: Iterable[str], gpu: Gpu) -> list[int]:
        """The values that these headers give the macros in host code."""
        with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
            Path(folder, "macros.cpp").write_text("".join(f"#include <{h}>\n" for h in headers))
            command = [self.path, *base_flags(gpu), "--cuda-host-only", "-dM", "-E", "macros.cpp"]
            defined = dict(_NUMBER.findall(process.run(command, Path(folder), 300).output))
        if lacking := [name for name in macros if name not in defined]:
            raise CkGenError(f"its headers don't define {lacking[0]}", Location(self.path))
        return [int(defined[name]) for name in macros]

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
        # Any other error may be a fault of the machine, and not happen again.
        if not error or (cache_failure and _REFUSAL.search(ended.output)):
            write_record(record_file, error)
        return error


@functools.cache
def _tool_of(compiler: Compiler, name: str) -> str:
    # Without a GPU's name, hipcc would look for the installed ones.
    question = [compiler.path, f"--offload-arch={DEFAULT_ARCH}", f"-print-prog-name={name}"]
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
        lines = process.run(question, Path(folder), seconds=60).output.splitlines()
    if path := next(filter(None, map(shutil.which, lines)), None):
        return path
    raise CkGenError(
        f"has no {name}, which ck-gen needs beside the compiler", Location(compiler.path)
    )


def find_compiler(named: StrPath | None = None) -> Compiler:
    path = named_compiler(named) if named else installed_compiler()
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder, report_os_errors(path, "run it"):
        lines = process.run([path, "--version"], Path(folder), seconds=60).output.splitlines()
    return Compiler(path, "; ".join(line.strip() for line in lines if _VERSION.search(line)))
