"""Put the compiled instances and the launcher together, as a library or as a program."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ck_gen.ck.flags import target_flags
from ck_gen.compile.builder import Builder
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.store import Built
from ck_gen.compile.units import Unit, launcher_units, lookup_units
from ck_gen.emit.launcher import exports
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.errors import CkGenError
from ck_gen.io import process

RESULT = "result"
_SECONDS = 1800


def objects_of(plan: LibraryPlan, built: Mapping[str, Built], builder: Builder) -> list[Path]:
    """Those of the plan's instances and of its launcher."""
    units = launcher_units(plan.name, plan.served, built, plan.gpus)
    # If two machines have compiled the same source, their files define the same symbols.
    instances = {built[entry.id].suffix: built[entry.id].object_file for entry in plan.whole}
    return [*filter(None, instances.values()), *_compiled(units, builder)]


def _compiled(units: Mapping[str, Unit], builder: Builder) -> list[Path]:
    built, files = builder.build_others(units.values()), []
    for name, unit in units.items():
        if not (file := built[unit].object_file):
            raise CkGenError(f"cannot compile {name}: {built[unit].outcome.error}")
        files.append(file)
    return files


def static_library(
    plan: LibraryPlan, objects: Sequence[Path], built: Mapping[str, Built], builder: Builder
) -> bytes:
    archiver = shutil.which("ar") or shutil.which("llvm-ar")
    if not archiver:
        raise CkGenError("found no ar to build the library with; install binutils")
    lookups = _compiled(lookup_units(plan, built), builder)
    return _made("the static library", [archiver, "qcsD", RESULT], [*lookups, *objects])


def shared_name(plan: LibraryPlan) -> str:
    return f"lib{plan.namespace}_launcher.so"


def shared_library(
    plan: LibraryPlan, objects: Sequence[Path], compiler: Compiler, *, names_hip: bool = True
) -> bytes:
    """Without `names_hip`, it takes HIP's runtime from the process that loads it."""
    command = link_command(plan, compiler) if names_hip else [compiler.clang(), "-o", RESULT]
    command += ["-shared", f"-Wl,-soname={shared_name(plan)}"]
    command += ["-Wl,--version-script=exports.map", "-Wl,--gc-sections"]
    return _made("the shared library", command, objects, {"exports.map": exports(plan.name)})


def link_command(plan: LibraryPlan, compiler: Compiler) -> list[str]:
    return [compiler.path, "--hip-link", *target_flags(*plan.gpus), "-o", RESULT]


def run_on_objects(command: Sequence[str], objects: Iterable[Path], folder: Path) -> str:
    """The command's error, or "" if it has made `RESULT` in the folder."""
    # Links give the objects plain names, which need no quoting in a response file.
    names = {file.name: file for file in objects}
    for name, file in names.items():
        (folder / name).symlink_to(file)
    (folder / "objects").write_text("\n".join(names))
    ended = process.run([*command, "@objects"], folder, _SECONDS)
    return "" if ended.status == 0 else ended.error


def _made(
    what: str, command: Sequence[str], objects: Iterable[Path], files: Mapping[str, str] = {}
) -> bytes:
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_text(text)
        if error := run_on_objects(command, objects, folder):
            raise CkGenError(f"cannot build {what}: {error}")
        return (folder / RESULT).read_bytes()
