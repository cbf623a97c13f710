"""The command line that libclang reads CK with."""

import functools
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.errors import CkGenError

STANDINS = Path(__file__).parent / "standins"

# CK is read as HIP for the host, because in plain C++ its host and device overloads would clash.
_LANGUAGE = ("-x", "hip", "-std=c++20", "--cuda-host-only", "-nogpuinc", "-nogpulib", "-w")


def clang_arguments(
    tree: CkTree, gpu: Gpu, *, first: Sequence[Path] = (), options: Sequence[str] = ()
) -> list[str]:
    """Our stand-ins and this tree precede the user's folders, so that no other CK mixes in."""
    folders = (*first, STANDINS / "common", *tree.include_dirs)
    return [
        *_LANGUAGE,
        "-ferror-limit=1",
        "-D__CK_GEN__",
        *(f"-D{macro}=1" for macro in gpu.macros),
        *(f"-I{folder}" for folder in folders),
        *(f"--system-header-prefix={prefix}/" for prefix in ("ck", "ck_tile", "hip")),
        *options,
        "-nostdinc",
        *(f"-isystem{folder}" for folder in _standard_header_folders()),
    ]


@functools.cache
def _standard_header_folders() -> list[str]:
    """Ask an installed compiler: the libclang wheel has no headers, not even `stddef.h`."""
    for compiler in (os.environ.get("CXX"), "c++", "g++", "clang++", "amdclang++"):
        folders = _search_path(compiler) if compiler else []
        if any((Path(folder) / "type_traits").is_file() for folder in folders):
            return folders
    raise CkGenError(
        "found no C++ standard headers; install g++ or clang++, or name a compiler in CXX"
    )


def _search_path(compiler: str) -> list[str]:
    """The folders in which a compiler looks for `<...>` includes; none if it doesn't run."""
    try:
        probe = subprocess.run(
            [*shlex.split(compiler), "-x", "c++", "-E", "-v", "-"],
            input="",
            capture_output=True,
            text=True,
            env={**os.environ, "LC_ALL": "C"},
            check=False,
        )
    except (OSError, ValueError):
        return []
    _, _, rest = probe.stderr.partition("<...> search starts here:")
    listing, _, _ = rest.partition("End of")
    return [os.path.realpath(line.strip()) for line in listing.strip().splitlines()]
