"""Compile a catalog: one cached job for each instance, and then an archive if one is wanted."""

import contextlib
import functools
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.tree import CkTree
from ck_gen.compile import cluster as on_cluster
from ck_gen.compile import local, process
from ck_gen.compile.assembly import Resources
from ck_gen.compile.compiler import Compiler, find_compiler
from ck_gen.compile.job import CompileJob, Outcome
from ck_gen.compile.results import CompileReport, CompileResult
from ck_gen.emit import cpp, own_types
from ck_gen.emit.library import REGISTRY, library_files, ready_to_emit
from ck_gen.emit.writer import require_output_folder, write_folder
from ck_gen.errors import CkGenError, UsageError
from ck_gen.io import progress
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest, digest_of, fingerprint
from ck_gen.io.files import write_atomically
from ck_gen.io.paths import StrPath
from ck_gen.workload.tuned import TunedTable

ARCHIVE = "libck_gen_instances.a"
_MATRIX_OPERATION = re.compile("xdl|wmma", re.IGNORECASE)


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
    tool.require(catalog.gpu)
    cache = _Cache([tool.version, _headers_digest(catalog, tree)])
    config = cpp.config_header([catalog.gpu])
    accepted = functools.cache(lambda options: llvm_flags(tool.accepted(options, catalog.gpu)))
    everywhere = [*base_flags(catalog.gpu), "-fPIC", *accepted(tree.llvm_options())]

    def job_of(entry: Entry) -> CompileJob:
        flags = (*everywhere, *accepted(entry.llvm_options), *catalog.context.options)
        uses_matrix_cores = bool(_MATRIX_OPERATION.search(entry.instance.operation.short_name))
        return CompileJob(
            cpp.instance_source([entry]), config, flags, device_only, uses_matrix_cores
        )

    work = {entry.id: job_of(entry) for entry in catalog}
    outcomes = {id_: outcome for id_, job in work.items() if (outcome := cache.get(job))}
    if missing := {id_: job for id_, job in work.items() if id_ not in outcomes}:
        if cluster:
            running = on_cluster.run_jobs(missing, tool, tree, timeout, cluster)
        else:
            running = local.run_jobs(missing, tool, tree, timeout, jobs)
        with contextlib.closing(running):
            for id_, outcome in progress.track(running, len(missing), "Compiling", lines=True):
                outcomes[id_] = cache.put(work[id_], outcome)

    results = (CompileResult(e.id, e.name, *outcomes[e.id][:4], work[e.id].flags) for e in catalog)
    report = CompileReport(catalog.gpu.name, tool.version, tuple(results), len(missing))
    good = catalog.reject(lambda entry: outcomes[entry.id].error)
    if output and good:
        contents: dict[str, str | bytes] = {
            **library_files(good, tree, tuned),
            "report.json": report.to_json(),
        }
        objects = [cache.object_file(work[entry.id]) for entry in good]
        contents[ARCHIVE] = _archive(
            contents,
            objects,
            tool,
            [*base_flags(catalog.gpu), *(f"-I{d}" for d in tree.include_dirs)],
        )
        write_folder(Path(output), contents, {})
    return report


def _headers_digest(catalog: Catalog, tree: CkTree) -> str:
    ck = {str(file.relative_to(tree.root)): fingerprint(file) for file in tree.headers()}
    return digest_of([ck, own_types.verify(catalog, tree)])


class _Cache:
    """Each outcome is stored as it arrives, so an interrupted run loses only the running jobs."""

    def __init__(self, context: object) -> None:
        self._context = context

    def _slot(self, job: CompileJob) -> Path:
        key = digest_of([self._context, job])
        return cache_dir() / "compiled" / key[:2] / key

    def object_file(self, job: CompileJob) -> Path:
        return self._slot(job).with_suffix(".o")

    def get(self, job: CompileJob) -> Outcome | None:
        record = read_record(self._slot(job))
        if not record or record["object"] != fingerprint(self.object_file(job)):
            return None
        status, error, used, seconds = record["outcome"]
        return Outcome(status, error, used and Resources(*used), seconds)

    def put(self, job: CompileJob, outcome: Outcome) -> Outcome:
        if outcome.status != "unfinished":
            write_atomically(self.object_file(job), outcome.object_code)
            record = {"outcome": outcome[:4], "object": digest(outcome.object_code)}
            write_record(self._slot(job), record)
        return outcome._replace(object_code=b"")


def _archive(
    library: dict[str, str | bytes], objects: Iterable[Path], tool: Compiler, flags: list[str]
) -> bytes:
    """The instances' objects, and the registry's."""
    archiver = shutil.which("ar") or shutil.which("llvm-ar")
    if not archiver:
        raise CkGenError("found no ar to build the library with; install binutils")
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
        folder = Path(name)
        write_folder(
            folder,
            {n: text for n, text in library.items() if n == REGISTRY or n.startswith("include/")},
            {},
        )
        members = ["registry.o"]
        for file in objects:  # by plain names, which need no quoting in a response file
            (folder / file.name).symlink_to(file)
            members.append(file.name)
        (folder / "members").write_text("\n".join(members))
        for command in (
            [tool.path, "-Iinclude", *flags, "-fPIC", "-c", REGISTRY, "-o", "registry.o"],
            [archiver, "qcsD", ARCHIVE, "@members"],
        ):
            if (ended := process.run(command, folder, 1800)).status != 0:
                raise CkGenError(f"cannot build {ARCHIVE}: {ended.error}")
        return (folder / ARCHIVE).read_bytes()
