"""Kernel names as C++. Profilers leave many mangled, since their demanglers lack `_Float16`."""

import re
import shutil
import subprocess

from ck_gen.ck.rocm import places_in_rocm
from ck_gen.errors import CkGenError

_LONGEST_MANGLED = 32_000  # a demangler recurses, and a longer name could overflow its stack
_DESCRIPTOR_SUFFIX = re.compile(r"(\.kd| \[clone \.kd\]| \(\.kd\))$")


def demangled(name: str) -> str:
    name = _DESCRIPTOR_SUFFIX.sub("", name)
    if not name.startswith("_Z") or len(name) > _LONGEST_MANGLED:
        return name
    try:
        import pycxxfilt
    except ImportError:
        # pycxxfilt is installed only on Python 3.11 and later.
        return _with_llvm_cxxfilt(name)
    try:
        return str(pycxxfilt.demangle(name) or name)
    except ValueError:
        return name


def _with_llvm_cxxfilt(name: str) -> str:
    places = ["llvm-cxxfilt", *places_in_rocm(["llvm-cxxfilt"])]
    program = next(filter(None, map(shutil.which, places)), None)
    if not program:
        raise CkGenError("mangled kernel names need Python 3.11 or later, or llvm-cxxfilt on PATH")
    done = subprocess.run([program], input=name, capture_output=True, text=True, check=False)
    return done.stdout.strip() or name
