"""Compile a catalog: one cached job for each instance, and then an archive if one is wanted."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.flags import base_flags
from ck_gen.compile.builder import Builder
from ck_gen.compile.compiler import Compiler, find_compiler
from ck_gen.compile.job import CompileJob, Outcome
from ck_gen.compile.results import CompileReport, CompileResult
from ck_gen.emit.library import REGISTRY, library_files, ready_to_emit
from ck_gen.emit.writer import require_output_folder, write_folder
from ck_gen.errors import CkGenError, UsageError
from ck_gen.io import process
from ck_gen.io.paths import StrPath
from ck_gen.workload.tuned import TunedTable

ARCHIVE = "libck_gen_instances.a"


def compile_instances(
    catalog: Catalog,
    output: StrPath | None = None,
    *,
    ck: StrPath | None = None,
    compiler: StrPath | None = None,
    device_only: bool = False,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    tuned: TunedTable | None = None,
) -> CompileReport:
    """Compile each instance. With `output`, also write the library of the good ones there."""
    if output and device_only:
        raise UsageError("a library needs the host code too; drop -o or --device-only")
    catalog, tree = ready_to_emit(catalog, ck)
    if output:
        require_output_folder(tree, Path(output))
    tool = find_compiler(compiler)
    builder = Builder(catalog, tree, tool, jobs=jobs, timeout=timeout, cluster=cluster)
    work = {entry.id: builder.instance_job(entry, device_only=device_only) for entry in catalog}
    outcomes = builder.run(work)

    results = [_result(entry, work[entry.id], outcomes[entry.id]) for entry in catalog]
    report = CompileReport(catalog.gpu.name, tool.version, tuple(results), builder.compiled)
    good = catalog.reject(lambda entry: outcomes[entry.id].error)
    if output and good:
        contents: dict[str, str | bytes] = {
            **library_files(good, tree, tuned),
            "report.json": report.to_json(),
        }
        objects = [builder.object_file(work[entry.id]) for entry in good]
        flags = [*base_flags(catalog.gpu), *(f"-I{folder}" for folder in tree.include_dirs)]
        contents[ARCHIVE] = _archive(contents, objects, tool, flags)
        write_folder(Path(output), contents, inputs={})
    return report


def _result(entry: Entry, job: CompileJob, outcome: Outcome) -> CompileResult:
    return CompileResult(
        id=entry.id,
        name=entry.name,
        status=outcome.status,
        error=outcome.error,
        resources=outcome.resources,
        seconds=outcome.seconds,
        flags=job.flags,
    )


def _archive(
    library: dict[str, str | bytes], objects: Iterable[Path], tool: Compiler, flags: list[str]
) -> bytes:
    """A static library of the instances' objects and of the registry, which is compiled here."""
    archiver = shutil.which("ar") or shutil.which("llvm-ar")
    if not archiver:
        raise CkGenError("found no ar to build the library with; install binutils")
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        registry_sources = {
            path: text
            for path, text in library.items()
            if path == REGISTRY or path.startswith("include/")
        }
        write_folder(folder, registry_sources, inputs={})
        members = ["registry.o"]
        # Links give the objects plain names, which need no quoting in a response file.
        for file in objects:
            (folder / file.name).symlink_to(file)
            members.append(file.name)
        (folder / "members").write_text("\n".join(members))
        for command in (
            [tool.path, "-Iinclude", *flags, "-fPIC", "-c", REGISTRY, "-o", "registry.o"],
            [archiver, "qcsD", ARCHIVE, "@members"],
        ):
            ended = process.run(command, folder, seconds=1800)
            if ended.status != 0:
                raise CkGenError(f"cannot build {ARCHIVE}: {ended.error}")
        return (folder / ARCHIVE).read_bytes()
