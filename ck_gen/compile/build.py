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
    work = _jobs_by_id(catalog, tree, tool, device_only=device_only)
    outcomes = {id_: outcome for id_, job in work.items() if (outcome := cache.get(job))}
    missing = {id_: job for id_, job in work.items() if id_ not in outcomes}
    if missing:
        if cluster:
            running = on_cluster.run_jobs(missing, tool, tree, timeout, cluster)
        else:
            running = local.run_jobs(missing, tool, tree, timeout, jobs)
        with contextlib.closing(running):
            for id_, outcome in progress.track(running, len(missing), "Compiling", lines=True):
                outcomes[id_] = cache.put(work[id_], outcome)

    results = [_result(entry, work[entry.id], outcomes[entry.id]) for entry in catalog]
    report = CompileReport(catalog.gpu.name, tool.version, tuple(results), len(missing))
    good = catalog.reject(lambda entry: outcomes[entry.id].error)
    if output and good:
        contents: dict[str, str | bytes] = {
            **library_files(good, tree, tuned),
            "report.json": report.to_json(),
        }
        objects = [cache.object_file(work[entry.id]) for entry in good]
        flags = [*base_flags(catalog.gpu), *(f"-I{folder}" for folder in tree.include_dirs)]
        contents[ARCHIVE] = _archive(contents, objects, tool, flags)
        write_folder(Path(output), contents, inputs={})
    return report


def _jobs_by_id(
    catalog: Catalog, tree: CkTree, tool: Compiler, *, device_only: bool
) -> dict[str, CompileJob]:
    @functools.cache
    def accepted_flags(llvm_options: tuple[str, ...]) -> list[str]:
        return llvm_flags(tool.accepted(llvm_options, catalog.gpu))

    config = cpp.config_header([catalog.gpu])
    common_flags = [*base_flags(catalog.gpu), "-fPIC", *accepted_flags(tree.llvm_options())]
    return {
        entry.id: CompileJob(
            source=cpp.instance_source([entry]),
            config=config,
            flags=(*common_flags, *accepted_flags(entry.llvm_options), *catalog.context.options),
            device_only=device_only,
            uses_matrix_cores=bool(_MATRIX_OPERATION.search(entry.instance.operation.short_name)),
        )
        for entry in catalog
    }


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


def _headers_digest(catalog: Catalog, tree: CkTree) -> str:
    ck = {str(file.relative_to(tree.root)): fingerprint(file) for file in tree.headers()}
    return digest_of([ck, own_types.verify(catalog, tree)])


class _Cache:
    """Each outcome is stored as it arrives, so an interrupted run loses only the running jobs."""

    def __init__(self, context: object) -> None:
        self._context = context

    def _record_file(self, job: CompileJob) -> Path:
        key = digest_of([self._context, job])
        return cache_dir() / "compiled" / key[:2] / key

    def object_file(self, job: CompileJob) -> Path:
        return self._record_file(job).with_suffix(".o")

    def get(self, job: CompileJob) -> Outcome | None:
        record = read_record(self._record_file(job))
        if not record or record["object"] != fingerprint(self.object_file(job)):
            return None
        status, error, used, seconds = record["outcome"]
        return Outcome(status, error, Resources(*used) if used else None, seconds)

    def put(self, job: CompileJob, outcome: Outcome) -> Outcome:
        """Returns the outcome without its object code, which would fill the memory."""
        if outcome.status != "unfinished":
            write_atomically(self.object_file(job), outcome.object_code)
            summary = [outcome.status, outcome.error, outcome.resources, outcome.seconds]
            record = {"outcome": summary, "object": digest(outcome.object_code)}
            write_record(self._record_file(job), record)
        return outcome._replace(object_code=b"")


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
