"""Where the user's HIP compiler lies."""

import os
import shutil
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import StrPath

_NAMES = ("hipcc", "amdclang++", "clang++")
_DEFAULT_ROOT = "/opt/rocm"


def named_compiler(name: StrPath) -> str:
    if not (path := shutil.which(name)):
        raise CkGenError("no such compiler", Location(os.fspath(name)))
    # Links stay unresolved, because clang acts on the name that it is called by.
    return str(Path(path).absolute())


def places_in_rocm() -> list[str]:
    """Where the compiler of `ROCM_PATH`, or else of the usual installation, may lie."""
    root = Path(os.environ.get("ROCM_PATH") or _DEFAULT_ROOT).absolute()
    return [f"{root}/{folder}/{name}" for folder in ("bin", "llvm/bin") for name in _NAMES]


def installed_compiler() -> str:
    """The first in `ROCM_PATH`, else the first on `PATH`, else that of the usual installation."""
    in_rocm = places_in_rocm() if os.environ.get("ROCM_PATH") else []
    for place in (*in_rocm, *_NAMES, f"{_DEFAULT_ROOT}/bin/hipcc"):
        if shutil.which(place):
            return named_compiler(place)
    raise CkGenError("found no hipcc or clang++; name one with --compiler, or set ROCM_PATH")
