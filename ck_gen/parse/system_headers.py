"""Ask an installed compiler for its headers, so that libclang reads what it would."""

import itertools
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.rocm import ROOT_VARIABLES, named_compiler, places_in_rocm
from ck_gen.errors import CkGenError
from ck_gen.io import process
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest_of
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import StrPath, absolute

FOLDER_VARIABLES = {"CPATH": "-I", "CPLUS_INCLUDE_PATH": "-isystem"}
"""The variables from which compilers take header folders, with the option that each stands for."""

HIPCC_VARIABLES = ("HIP_PATH", "HIP_CLANG_PATH", "HIPCC_COMPILE_FLAGS_APPEND")
_SECONDS = 60
# The options of clang's front end that decide what it reads, and what they are called outside it.
_WITH_A_VALUE = {
    **{flag: flag for flag in ("-I", "-isystem", "-idirafter", "-include", "-D", "-U")},
    **dict.fromkeys(("-internal-isystem", "-internal-externc-isystem"), "-isystem"),
}
_VARIADIC_DEVICE_FUNCTIONS = "-fcuda-allow-variadic-functions"


def without_folder_variables() -> dict[str, str]:
    """The environment for a compiler that gets these folders as options, or not at all."""
    return {name: value for name, value in os.environ.items() if name not in FOLDER_VARIABLES}


def environment_options(inputs: Inputs) -> list[str]:
    options = []
    for name, flag in FOLDER_VARIABLES.items():
        if folders := inputs.getenv(name):
            options += [f"{flag}{absolute(folder)}" for folder in folders.split(":")]
    return options


def hip_options(named: StrPath | None, gpu: Gpu, inputs: Inputs) -> list[str]:
    """How the named compiler, or else ROCm's, finds its headers. Empty if there is no such one."""
    inputs.add(*(f"env:{name}" for name in (*HIPCC_VARIABLES, *ROOT_VARIABLES)))
    for place in [named_compiler(named)] if named else places_in_rocm():
        inputs.add(f"stat:{place}")
        if shutil.which(place):
            dry_run = ["-###", "-x", "hip", "--cuda-host-only", f"--offload-arch={gpu.model}"]
            command = [place, *dry_run, "-nogpulib", "-fsyntax-only", os.devnull]
            return _ask(command, _front_end_options, inputs)
    return []


def standard_options(inputs: Inputs) -> list[str]:
    """The folders of the C++ library, from any compiler."""
    for compiler in (inputs.getenv("CXX"), "c++", "g++", "clang++", "amdclang++"):
        try:
            program, *arguments = shlex.split(compiler or "")
        except ValueError:
            continue
        if path := shutil.which(program):
            command = [named_compiler(path), *arguments, "-x", "c++", "-E", "-v", "-"]
            if options := _ask(command, _listed_folders, inputs):
                return options
    raise CkGenError(
        "found no C++ standard headers; install g++ or clang++, or name a compiler in CXX"
    )


def _ask(command: list[str], read: Callable[[str], list[str]], inputs: Inputs) -> list[str]:
    """The options in a compiler's output; empty unless they lead to the C++ library."""
    settings = [os.environ.get(name) for name in (*HIPCC_VARIABLES, *ROOT_VARIABLES)]
    record_file = cache_dir() / "system" / digest_of([command, settings])
    record = read_record(record_file)
    if record and inputs.adopt_if_current(record["inputs"]):
        return list(record["options"])
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
        environment = without_folder_variables() | {"LC_ALL": "C"}
        try:
            options = read(process.run(command, Path(folder), _SECONDS, environment).output)
        except (OSError, ValueError):
            return []
    folders = [Path(option.removeprefix("-isystem")) for option in options]
    library = [folder for folder in folders if (folder / "type_traits").is_file()]
    if not library:
        return []
    used = Inputs()
    used.add(f"stat:{command[0]}")
    used.add_paths(library[0].parent, library[0] / "type_traits")  # they change with the version
    write_record(record_file, {"options": options, "inputs": used.states})
    inputs.states |= used.states
    return options


def _listed_folders(output: str) -> list[str]:
    _, _, rest = output.partition("<...> search starts here:")
    listing, _, _ = rest.partition("End of")
    return [f"-isystem{absolute(line.strip())}" for line in listing.strip().splitlines()]


def _front_end_options(output: str) -> list[str]:
    words = shlex.split(next((line for line in output.splitlines() if '"-cc1"' in line), ""))
    pairs = [pair for pair in itertools.pairwise(words) if pair[0] in _WITH_A_VALUE]
    options = []
    # The front end searches the folders that the driver has added after those that were named.
    for flag, value in sorted(pairs, key=lambda pair: pair[0].startswith("-internal")):
        is_path = value.startswith("/")
        options.append(f"{_WITH_A_VALUE[flag]}{absolute(value) if is_path else value}")
    if _VARIADIC_DEVICE_FUNCTIONS in words:
        options.append(f"-Xclang={_VARIADIC_DEVICE_FUNCTIONS}")
    return list(dict.fromkeys(options))
