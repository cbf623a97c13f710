"""Run CMake on a copy of a project, and keep its records by the project's content."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ck_gen.ck.cmake.project import LIST, Project
from ck_gen.ck.cmake.records import CMakeAnswer, read_records
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import LIBRARY, CkTree
from ck_gen.errors import CkGenError, Location
from ck_gen.io import process
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import code_digest, digest, digest_of

_HERE = Path(__file__).parent
_SECONDS = 300
_TOP = "top.cmake"
"""The name of the tree's top CMakeLists.txt in the copy, where ours takes its place."""
_COMMAND = re.compile(rb"^[ \t]*([A-Za-z]\w*)[ \t]*\(", re.MULTILINE)
_ERROR = re.compile(r"CMake Error(?: at (.+?):(\d+).*)?:\s+((?:.+\n)+)")
_DRIVER = """\
cmake_minimum_required(VERSION 3.20)
project(composable_kernel NONE)
set(CK_GEN_LIBRARY "${{CMAKE_SOURCE_DIR}}/{library}")
include(stand_ins.cmake)
foreach(command {commands})
  if(NOT COMMAND ${{command}})
    function(${{command}})
    endfunction()
  endif()
endforeach()
include({top})
if(NOT EXISTS "${{CMAKE_BINARY_DIR}}/answer")
  add_subdirectory({library})
endif()
"""


def ask_cmake(tree: CkTree, project: Project, gpus: Sequence[Gpu]) -> CMakeAnswer:
    options = _options(gpus)
    files = {name: digest(content) for name, content in project.items()}
    record_file = cache_dir() / "cmake" / digest_of([code_digest(_HERE), options, files])
    if record := read_record(record_file):
        return CMakeAnswer.from_json(record)
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        answer = _run(tree, project, options, Path(name).resolve())
    write_record(record_file, answer)
    return answer


def _options(gpus: Sequence[Gpu]) -> list[str]:
    options = [f"-DGPU_TARGETS={';'.join(gpu.name for gpu in gpus)}"]
    # The DL and DPP kernels serve GPUs without matrix instructions. Older trees build them only
    # on request, and newer ones unless told not to.
    prefix = "DISABLE_" if all(gpu.instructions for gpu in gpus) else ""
    return [*options, f"-D{prefix}DL_KERNELS=ON", f"-D{prefix}DPP_KERNELS=ON"]


def _run(tree: CkTree, project: Project, options: list[str], scratch: Path) -> CMakeAnswer:
    import cmake

    copy, output = scratch / "ck", scratch / "build"
    files = _with_stand_ins(project)
    for folder in {(copy / name).parent for name in files}:
        folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (copy / name).write_bytes(content)
    command = [
        f"{cmake.CMAKE_BIN_DIR}/cmake",
        *("-S", str(copy), "-B", str(output), "-G", "Unix Makefiles", "-Wno-dev"),
        f"-DCMAKE_MAKE_PROGRAM={shutil.which('true')}",
        "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
        *options,
    ]
    # The cache's key can't hold the variables that some CMake file may read, so none gets through.
    ended = process.run(command, scratch, _SECONDS, environment={})
    if ended.status != 0:
        raise _as_error(ended, tree, copy)
    return read_records(output / "answer", copy)


def _with_stand_ins(project: Project) -> Project:
    files = dict(project)
    if LIST not in files or f"{LIBRARY}/{LIST}" not in files:
        files[f"{LIBRARY}/{LIST}"] = (_HERE / "built_in.cmake").read_bytes()
    commands = {name.lower().decode() for text in files.values() for name in _COMMAND.findall(text)}
    files[_TOP] = files.get(LIST, b"")
    files["stand_ins.cmake"] = (_HERE / "stand_ins.cmake").read_bytes()
    files[LIST] = _DRIVER.format(library=LIBRARY, commands=" ".join(commands), top=_TOP).encode()
    return files


def _as_error(ended: process.ProcessResult, tree: CkTree, copy: Path) -> CkGenError:
    first = _ERROR.search(ended.output.replace(f"{copy}/", ""))
    if not first:
        cause = f"gave up after {_SECONDS} s" if ended.status is None else ended.error
        return CkGenError(f"cannot run CMake: {cause}", Location(str(tree.root / LIST)))
    file, line, message = first.groups()
    where = Location(str(tree.root / (LIST if file in (None, _TOP) else file)), int(line or 0))
    cause = " ".join(message.partition("Call Stack")[0].split())
    return CkGenError(f"CMake stops here: {cause}", where)
