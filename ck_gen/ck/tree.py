"""A CK source tree: where its parts lie, and where it is found."""

import os
from collections.abc import Iterable
from pathlib import Path

import attrs

from ck_gen.errors import CkGenError, Location, UsageError, suggest
from ck_gen.io.paths import StrPath, files_below, resolved

DEFAULT_FOLDERS = (
    "gemm_universal",
    "gemm_universal_batched",
    "grouped_conv1d_fwd",
    "grouped_conv2d_fwd",
    "grouped_conv3d_fwd",
)

LIBRARY = "library/src/tensor_operation_instance/gpu"


@attrs.frozen
class CkTree:
    root: Path

    @property
    def include_dirs(self) -> tuple[Path, Path]:
        return self.root / "include", self.root / "library/include"

    @property
    def library(self) -> Path:
        return self.root / LIBRARY

    def header(self, name: str) -> Path | None:
        """The file that `#include "name"` finds."""
        for folder in self.include_dirs:
            if (folder / name).is_file():
                return folder / name
        return None

    def headers(self) -> list[Path]:
        return sorted(file for folder in self.include_dirs for file in files_below(folder))

    def present_folders(self) -> list[str]:
        return sorted(path.name for path in self.library.glob("*") if path.is_dir())

    def folders(self, names: Iterable[str] = (), *, everything: bool = False) -> list[str]:
        """The named folders of the instance library, all GEMM and conv ones, or the defaults."""
        present = self.present_folders()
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

    def portable(self, file: str) -> str:
        """A path as outputs record it: relative to this tree or the working folder, if inside."""
        for base in (f"{self.root}/", f"{Path.cwd()}/"):
            if file.startswith(base):
                return file.removeprefix(base)
        return file


def find_tree(ck: StrPath | None = None) -> CkTree:
    """The tree in `ck`, else in `CK_DIR`, else the pinned one."""
    named = ck or os.environ.get("CK_DIR")
    if not named:
        from ck_gen.ck.download import fetch

        named = fetch()
    # In a checkout of rocm-libraries, CK lies in a subfolder.
    for root in (Path(named), Path(named) / "projects/composablekernel"):
        if (root / "include/ck/ck.hpp").is_file():
            if ";" in str(resolved(root)):
                message = "clang and CMake split a path at ';', so move the tree to one without it"
                raise CkGenError(message, Location(os.fspath(named)))
            return CkTree(resolved(root))
    cause = "it has no include/ck/ck.hpp" if Path(named).is_dir() else "there is no such folder"
    raise CkGenError(f"not a CK tree: {cause}", Location(os.fspath(named)))
