"""Compile a catalog: a cached result for each instance, and then an archive if one is wanted."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.flags import base_flags
from ck_gen.compile.builder import Builder
from ck_gen.compile.compiler import Compiler, find_compiler
from ck_gen.compile.results import CompileReport, CompileResult
from ck_gen.emit.library import REGISTRY, as_table, library_files, ready_to_emit, registry_source
from ck_gen.emit.savings import choose_savings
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
    tuned: TunedTable | StrPath | None = None,
    lean: bool = False,
) -> CompileReport:
    """Compile each instance. With `output`, also write the library of the good ones there."""
    if output and device_only:
        raise UsageError("a library needs the host code too; drop -o or --device-only")
    catalog, tree = ready_to_emit(catalog, ck)
    if output:
        require_output_folder(tree, Path(output))
    tool = find_compiler(compiler or catalog.context.compiler)
    table = as_table(tuned, catalog)
    savings = choose_savings(catalog, tree, table, lean=lean)
    builder = Builder(catalog, tree, tool, savings, jobs=jobs, timeout=timeout, cluster=cluster)
    built = builder.build(catalog, device_only=device_only)

    results = [
        CompileResult(entry.id, entry.name, *built[entry.id].outcome, builder.flags_of(entry))
        for entry in catalog
    ]
    report = CompileReport(catalog.gpu.name, tool.version, tuple(results), builder.compiled)
    good = catalog.reject(lambda entry: built[entry.id].outcome.error)
    if output and good:
        contents: dict[str, str | bytes] = {
            **library_files(good, tree, table, savings),
            "report.json": report.to_json(),
        }
        objects = {file for entry in good if (file := built[entry.id].object_file)}
        registry = registry_source(good, {entry.id: built[entry.id].suffix for entry in good})
        flags = [*base_flags(catalog.gpu), *(f"-I{folder}" for folder in tree.include_dirs)]
        contents[ARCHIVE] = _archive(contents | {REGISTRY: registry}, sorted(objects), tool, flags)
        write_folder(Path(output), contents, inputs={})
    return report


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
