"""The command line that libclang reads CK with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.tree import CkTree
from ck_gen.io.paths import OWN_INCLUDES

STANDINS = Path(__file__).parent / "standins"

# CK is read as HIP for the host, because in plain C++ its host and device overloads would clash.
_LANGUAGE = ("-x", "hip", "-std=c++20", "--cuda-host-only", "-nogpuinc", "-nogpulib", "-w")
_HIP_STANDIN = STANDINS / "rocm"


class CommandLine(NamedTuple):
    """What all parses of one session have in common."""

    tree: CkTree
    macros: Mapping[str, str]
    system: Sequence[str]
    """The options that come from the environment and from an installed compiler."""
    has_real_hip: bool

    def arguments(self, options: Sequence[str] = (), *, first: Sequence[Path] = ()) -> list[str]:
        """Our stand-ins and this tree precede the user's folders, so that no other CK mixes in."""
        folders = [*first, STANDINS / "config", OWN_INCLUDES, *self.tree.include_dirs]
        forced = [option for option in self.system if option.startswith("-include")]
        if not self.has_real_hip:
            folders.append(_HIP_STANDIN)
            # A HIP compiler knows `__host__` and its like before any include.
            forced.append(f"-include{_HIP_STANDIN}/hip/hip_runtime.h")
        return [
            *_LANGUAGE,
            "-nostdinc",
            "-ferror-limit=100",
            "-D__CK_GEN__",
            *(f"-D{name}={value}" for name, value in self.macros.items()),
            *(f"-I{folder}" for folder in folders),
            *(f"--system-header-prefix={prefix}/" for prefix in ("ck", "ck_tile", "hip")),
            *forced,
            *options,
            *(option for option in self.system if option not in forced),
        ]
