"""Where the user's HIP compiler lies."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import StrPath

ROOT_VARIABLES = ("ROCM_PATH", "ROCM_HOME")
_OF_ROCM = ("hipcc", "amdclang++")
_FOLDERS = ("bin", "llvm/bin", "lib/llvm/bin")
_DEFAULT_ROOT = "/opt/rocm"


def named_compiler(name: StrPath) -> str:
    if not (path := shutil.which(name)):
        raise CkGenError("no such compiler", Location(os.fspath(name)))
    # Links stay unresolved, because clang acts on the name that it is called by.
    return str(Path(path).absolute())


def _named_root() -> str | None:
    return next(filter(None, map(os.environ.get, ROOT_VARIABLES)), None)


def places_in_rocm(names: Sequence[str] = (*_OF_ROCM, "clang++")) -> list[str]:
    """Where these programs may lie in the ROCm that a variable names, or else in the usual one."""
    root = Path(_named_root() or _DEFAULT_ROOT).absolute()
    return [f"{root}/{folder}/{name}" for folder in _FOLDERS for name in names]


def installed_compiler() -> str:
    """A `clang++` on `PATH` comes last, since it is likely a distribution's and not ROCm's."""
    places = [*places_in_rocm(), *_OF_ROCM] if _named_root() else [*_OF_ROCM, *places_in_rocm()]
    for place in (*places, "clang++"):
        if shutil.which(place):
            return named_compiler(place)
    raise CkGenError("found no hipcc or clang++; name one with --compiler, or set ROCM_PATH")
