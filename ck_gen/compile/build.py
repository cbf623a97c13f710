"""Compile a catalog: a cached result for each instance, and then an archive if one is wanted."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import attrs

from ck_gen.ck.flags import base_flags
from ck_gen.compile.builder import Builder, BuildOptions
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.results import CompileReport, CompileResult
from ck_gen.compile.store import Built
from ck_gen.emit.library import REGISTRY, library_files, registry_source
from ck_gen.emit.library_plan import DEFAULT_NAME, LibraryPlan
from ck_gen.emit.writer import require_output_folder, write_folder
from ck_gen.errors import CkGenError, UsageError
from ck_gen.io import process
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import Catalogs, Tables, plan_library


def compile_instances(
    catalog: Catalogs,
    output: StrPath | None = None,
    *,
    ck: StrPath | None = None,
    compiler: StrPath | None = None,
    device_only: bool = False,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    tuned: Tables = None,
    lean: bool = False,
    name: str = DEFAULT_NAME,
    drop_in: bool = False,
) -> CompileReport:
    """Compile each instance. With `output`, also write the library of the good ones there."""
    if output and device_only:
        raise UsageError("a library needs the host code too; drop -o or --device-only")
    if drop_in and not output:
        raise UsageError("--drop-in is about the library, which -o writes")
    plan = plan_library(catalog, ck, tuned, name, lean=lean, drop_in=drop_in)
    if output:
        require_output_folder(plan.tree, Path(output))
    builder = Builder(plan, BuildOptions(compiler, jobs, timeout, cluster))
    built: dict[str, Built] = {}
    for part in plan.by_gpus().values():
        built |= builder.build(part.entries, device_only=device_only)

    results = [
        CompileResult(entry.id, entry.name, *built[entry.id].outcome, builder.flags_of(entry))
        for entry in plan.whole
    ]
    arch, tool = ",".join(gpu.name for gpu in plan.gpus), builder.compiler
    report = CompileReport(arch, tool.version, tuple(results), builder.compiled)

    catalogs = tuple(each.reject(lambda e: built[e.id].outcome.error) for each in plan.catalogs)
    if output and any(catalogs):
        good = attrs.evolve(plan, catalogs=catalogs)
        files = library_files(good)
        archive = {f"lib{plan.namespace}_instances.a": _archive(good, files, built, tool)}
        write_folder(Path(output), {**files, "report.json": report.to_json(), **archive}, inputs={})
    return report


def _archive(
    plan: LibraryPlan, files: Mapping[str, str], built: Mapping[str, Built], tool: Compiler
) -> bytes:
    """A static library of the instances' objects and of the other sources, compiled here."""
    archiver = shutil.which("ar") or shutil.which("llvm-ar")
    if not archiver:
        raise CkGenError("found no ar to build the library with; install binutils")
    registry = registry_source(plan, {entry.id: built[entry.id].suffix for entry in plan.whole})
    sources = [name for name in files if Path(name).parent == Path(REGISTRY).parent]
    needed = {name: files[name] for name in files if name in sources or name.startswith("include/")}
    flags = [
        *base_flags(plan.gpus[0]),
        "-fPIC",
        *(f"-I{f}" for f in ("include", *plan.tree.include_dirs)),
    ]
    objects = sorted({file for entry in plan.whole if (file := built[entry.id].object_file)})

    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        write_folder(folder, needed | {REGISTRY: registry}, inputs={})
        # Links give the objects plain names, which need no quoting in a response file.
        for file in objects:
            (folder / file.name).symlink_to(file)
        members = [f"{file.stem}.o" for file in (*map(Path, sources), *objects)]
        (folder / "members").write_text("\n".join(members))
        commands = [[tool.path, *flags, "-c", s, "-o", f"{Path(s).stem}.o"] for s in sources]
        for command in (*commands, [archiver, "qcsD", "archive", "@members"]):
            ended = process.run(command, folder, seconds=1800)
            if ended.status != 0:
                raise CkGenError(f"cannot build the static library: {ended.error}")
        return (folder / "archive").read_bytes()
