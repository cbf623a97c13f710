"""The part of a CK tree that its CMake files see, as content that can be copied and hashed."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ck_gen.ck.tree import LIBRARY, CkTree
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import walk

Project = dict[str, bytes]
"""By path in the tree. Sources are empty, since only their names matter."""

LIST = "CMakeLists.txt"
_CMAKE_READS = (".cmake", ".txt", ".in", "VERSION")
_ABOVE_THE_FOLDERS = ("include/ck", LIBRARY, *map(str, Path(LIBRARY).parents))
_INCLUDED = re.compile(rb'include\s*\(\s*"?(?:\$\{\w+\}/)?([\w./-]+\.cmake)', re.IGNORECASE)


def has_cmake_files(tree: CkTree) -> bool:
    return (tree.root / LIST).is_file() and (tree.library / LIST).is_file()


def read_project(tree: CkTree, folders: Iterable[str], inputs: Inputs) -> Project:
    """Of the instance library it holds only these folders, so CMake spends no time on others."""
    project = {}

    def copy(folder: Path, names: Iterable[str], suffixes: tuple[str, ...]) -> None:
        for name in names:
            if name.endswith(suffixes):
                project[str((folder / name).relative_to(tree.root))] = inputs.read(folder / name)

    for folder in (tree.root / name for name in _ABOVE_THE_FOLDERS):
        inputs.add_paths(folder / LIST)
        if folder.is_dir():
            _, names = next(walk(folder))
            copy(folder, names, _CMAKE_READS)
    inputs.add_paths(tree.root / "cmake")
    if (tree.root / "cmake").is_dir():
        for folder, names in walk(tree.root / "cmake"):
            copy(folder, names, _CMAKE_READS)
    for top in folders:
        project[f"{LIBRARY}/{top}/{LIST}"] = b""  # CK's build opens one in every folder
        for folder, names in walk(tree.library / top):
            inputs.add_paths(folder)
            inside = folder.relative_to(tree.root)
            project |= {f"{inside}/{name}": b"" for name in names}
            copy(folder, names, (".cmake", ".txt"))
    _add_included(project, tree, inputs)
    return project


def _add_included(project: Project, tree: CkTree, inputs: Inputs) -> None:
    """Files of other folders that CMake may include, found by the end of their paths."""
    pending = list(project)
    while pending:
        includer = pending.pop()
        for name in _INCLUDED.findall(project[includer]):
            for folder in (tree.root, (tree.root / includer).parent):
                inputs.add_paths(file := Path(os.path.normpath(folder / os.fsdecode(name))))
                if file.is_file() and file.is_relative_to(tree.root):
                    inside = str(file.relative_to(tree.root))
                    pending += [inside] if inside not in project else []
                    project[inside] = inputs.read(file)
