"""What CK's own build does for a GPU: its macros, its options and its sources."""

import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ck_gen.ck.cmake.ask import ask_cmake
from ck_gen.ck.cmake.project import LIST, Project, has_cmake_files, read_project
from ck_gen.ck.cmake.records import NO_OPTIONS, BuildOptions, CMakeAnswer
from ck_gen.ck.gpus import GPUS, Gpu, find_gpu
from ck_gen.ck.tree import LIBRARY, CkTree
from ck_gen.errors import Location, UsageError
from ck_gen.io.files import read_bytes
from ck_gen.io.inputs import Inputs

_SOURCE_SUFFIXES = (".cpp", ".hip", ".in")
_IN_EVERY_CK = ("gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201")
_GPU_MACRO = re.compile(rb"__(gfx\d{2,3}[0-9a-f]|gfx\d+(?:_\d)?_generic)__")
_GPU_NAME = re.compile(rb"\bgfx(9\d|1\d\d)([0-9a-f]?)\b")  # or its start, such as gfx115
_CONDITION = re.compile(rb"^\s*if\s*\(", re.IGNORECASE | re.MULTILINE)

log = logging.getLogger(__name__)


class LibrarySources(NamedTuple):
    listed: dict[Path, BuildOptions]
    """What CK builds for the GPU, each with the options that it has beyond the common ones."""
    abandoned: list[Path]
    """What CK builds for no GPU, though its name suits this one. It may no longer compile."""
    for_other_gpus: list[Path]

    @property
    def to_read(self) -> dict[Path, BuildOptions]:
        return dict(sorted((self.listed | dict.fromkeys(self.abandoned, NO_OPTIONS)).items()))


def common_options(tree: CkTree, gpus: Sequence[Gpu], inputs: Inputs | None = None) -> BuildOptions:
    """The macros and the options with which every instance is built."""
    return ask_cmake(tree, read_project(tree, [], inputs or Inputs()), gpus).common


def library_sources(
    tree: CkTree, gpu: Gpu, folders: Sequence[str], inputs: Inputs
) -> LibrarySources:
    project = read_project(tree, folders, inputs)
    answer = ask_cmake(tree, project, [gpu])
    elsewhere = _listed_for_others(tree, project, answer, gpu)
    abandoned = [name for name in answer.unlisted if name not in elsewhere]
    present = {name for name in project if _folder(name) and name.endswith(_SOURCE_SUFFIXES)}
    others = present.difference(answer.listed, abandoned)
    return LibrarySources(
        {tree.root / name: options for name, options in answer.listed.items()},
        [tree.root / name for name in abandoned],
        [tree.root / name for name in sorted(others)],
    )


def _listed_for_others(tree: CkTree, project: Project, answer: CMakeAnswer, gpu: Gpu) -> set[str]:
    """Asks only about folders that are skipped here or have conditions, as others list alike."""
    built = set(map(_folder, answer.listed))
    conditional = {_folder(name) for name, text in project.items() if _CONDITION.search(text)}
    in_doubt = {f for f in map(_folder, answer.unlisted) if f in conditional or f not in built}
    if not in_doubt:
        return set()
    part = {name: text for name, text in project.items() if _folder(name) in {"", *in_doubt}}
    named = _GPU_NAME.findall(b" ".join(text for name, text in part.items() if _folder(name)))
    names = {(b"gfx" + start + (end or b"0")).decode() for start, end in named}
    others = {*GPUS.values(), *map(find_gpu, names)} - {gpu}
    with ThreadPoolExecutor() as threads:
        answers = threads.map(lambda other: ask_cmake(tree, part, [other]), others)
        return {name for answer in answers for name in answer.listed}


def _folder(name: str) -> str:
    """The folder of the instance library that holds a file; empty if there is none."""
    folder, slash, _ = name.removeprefix(f"{LIBRARY}/").partition("/")
    return folder if slash and name.startswith(f"{LIBRARY}/") else ""


def require_support(tree: CkTree, gpus: Sequence[Gpu]) -> None:
    """Refuse a GPU that this CK has no code for, and say where ck-gen has to assume."""
    for gpu in gpus:
        if gpu.name not in _IN_EVERY_CK:
            _require_known(tree, gpu)
        if gpu.is_assumed:
            log.warning("%s is new to ck-gen, whose rules take it for a %s", gpu.name, gpu.model)
    if not has_cmake_files(tree):
        log.warning(
            "%s has no %s for its library, so built-in rules choose the sources and macros",
            tree.root,
            LIST,
        )


def _require_known(tree: CkTree, gpu: Gpu) -> None:
    known = set()
    for header in (tree.root / "include/ck/ck.hpp", *tree.headers()):
        known |= {m.decode().replace("_", "-") for m in _GPU_MACRO.findall(read_bytes(header))}
        # A macro such as `__gfx103__` stands for a family, and not for a GPU.
        whole = [name for name in known if not any(o.startswith(name) for o in known - {name})]
        if gpu.name in whole:
            return
    names = ", ".join(sorted({*whole, *_IN_EVERY_CK}, key=lambda name: (len(name), name)))
    message = f"this CK doesn't know {gpu.name}; use a newer one with --ck, or one of {names}"
    raise UsageError(message, Location(str(tree.root)))
