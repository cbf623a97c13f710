"""A CK source tree: where its parts lie, and what its build does with them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, Location, UsageError, suggest
from ck_gen.io.paths import StrPath, absolute

DEFAULT_FOLDERS = (
    "gemm_universal",
    "gemm_universal_batched",
    "grouped_conv1d_fwd",
    "grouped_conv2d_fwd",
    "grouped_conv3d_fwd",
)

_LLVM_OPTION = re.compile(r"-mllvm[ ;]+(-[\w=.-]+)")
_GLOBAL_OPTIONS = re.compile(r"add_compile_options\(([^)]*)\)")
_SOURCE_OPTIONS = re.compile(r"set_source_files_properties\(([^)]*?)PROPERTIES([^)]*)\)")


@attrs.frozen
class CkTree:
    root: Path

    @property
    def include_dirs(self) -> tuple[Path, Path]:
        return self.root / "include", self.root / "library/include"

    @property
    def library(self) -> Path:
        return self.root / "library/src/tensor_operation_instance/gpu"

    def header(self, name: str) -> Path | None:
        """The file that `#include "name"` finds."""
        for folder in self.include_dirs:
            if (folder / name).is_file():
                return folder / name
        return None

    def headers(self) -> list[Path]:
        files = []
        for folder in self.include_dirs:
            files += [path for path in folder.rglob("*") if path.is_file()]
        return sorted(files)

    def folders(self, names: Iterable[str] = (), *, everything: bool = False) -> list[str]:
        """The named folders of the instance library, all GEMM and conv ones, or the defaults."""
        present = sorted(path.name for path in self.library.glob("*") if path.is_dir())
        chosen = {name.rstrip("/") for name in names}
        if unknown := chosen.difference(present):
            name = min(unknown)
            raise UsageError(f"CK's library has no folder '{name}'{suggest(name, present)}")
        if everything:
            chosen.update(name for name in present if "gemm" in name or "conv" in name)
        chosen = chosen or set(DEFAULT_FOLDERS).intersection(present)
        if not chosen:
            message = "found none of the instance folders; is this a whole CK source tree?"
            raise CkGenError(message, Location(str(self.library)))
        return sorted(chosen)

    def sources(self, folder: str, gpu: Gpu) -> list[Path]:
        """The registration sources of a folder that CK builds for a GPU."""
        unbuilt = re.compile("|".join(gpu.unbuilt_sources))
        return sorted(
            path
            for path in (self.library / folder).rglob("*")
            if path.suffix in (".cpp", ".in") and not unbuilt.search(path.name)
        )

    def is_abandoned(self, source: Path) -> bool:
        """Whether the CMake file that lists the sources of its folder leaves this one out."""
        folder = self.library / source.relative_to(self.library).parts[0]
        commands = _cmake_commands(folder)
        return "add_instance_library" in commands and source.name not in commands

    def llvm_options(self) -> tuple[str, ...]:
        """The `-mllvm` options of CK's whole build. A tree without CMake files has none."""
        commands = _GLOBAL_OPTIONS.findall(_cmake_commands(self.root))
        return tuple(dict.fromkeys(_LLVM_OPTION.findall(" ".join(commands))))

    def source_llvm_options(self, folder: str) -> dict[Path, tuple[str, ...]]:
        """The `-mllvm` options that CK adds for single sources of a folder."""
        options: dict[Path, set[str]] = defaultdict(set)
        for names, properties in _SOURCE_OPTIONS.findall(_cmake_commands(self.library / folder)):
            for name in names.split():
                options[self.library / folder / name].update(_LLVM_OPTION.findall(properties))
        return {source: tuple(sorted(found)) for source, found in options.items()}

    def portable(self, file: str) -> str:
        """A path as outputs record it: relative to this tree or the working folder, if inside."""
        for base in (f"{self.root}/", f"{Path.cwd()}/"):
            if file.startswith(base):
                return file.removeprefix(base)
        return file


def _cmake_commands(folder: Path) -> str:
    """The text of a folder's CMakeLists.txt, without its comments."""
    file = folder / "CMakeLists.txt"
    return re.sub("#.*", "", file.read_text(errors="replace")) if file.is_file() else ""


def find_tree(ck: StrPath | None = None) -> CkTree:
    """The tree in `ck`, else in `CK_DIR`, else the pinned one."""
    named = ck or os.environ.get("CK_DIR")
    if not named:
        from ck_gen.ck.download import fetch

        named = fetch()
    # In a checkout of rocm-libraries, CK lies in a subfolder.
    for root in (Path(named), Path(named) / "projects/composablekernel"):
        if (root / "include/ck/ck.hpp").is_file():
            if ";" in str(absolute(root)):
                message = "clang and CMake split a path at ';', so move the tree to one without it"
                raise CkGenError(message, Location(os.fspath(named)))
            return CkTree(absolute(root))
    cause = "it has no include/ck/ck.hpp" if Path(named).is_dir() else "there is no such folder"
    raise CkGenError(f"not a CK tree: {cause}", Location(os.fspath(named)))
