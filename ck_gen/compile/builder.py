"""Turn jobs into object files: from the cache, on this machine or on a cluster."""

import contextlib
import functools
import re
from collections.abc import Mapping
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.tree import CkTree
from ck_gen.compile import cluster as on_cluster
from ck_gen.compile import local
from ck_gen.compile.assembly import Resources
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.job import CompileJob, Outcome
from ck_gen.emit import cpp, own_types
from ck_gen.io import progress
from ck_gen.io.cache import cache_dir, read_record, write_record
from ck_gen.io.digests import digest, digest_of, fingerprint
from ck_gen.io.files import write_atomically

_MATRIX_OPERATION = re.compile("xdl|wmma", re.IGNORECASE)


class Builder:
    """Each outcome is stored as it arrives, so an interrupted run loses only the running jobs."""

    def __init__(
        self,
        catalog: Catalog,
        tree: CkTree,
        compiler: Compiler,
        *,
        jobs: int | None,
        timeout: float,
        cluster: str | None,
    ) -> None:
        self._catalog, self._tree, self._compiler = catalog, tree, compiler
        self._at_once, self._timeout, self._cluster = jobs, timeout, cluster
        compiler.require(catalog.gpu)
        headers = {str(file.relative_to(tree.root)): fingerprint(file) for file in tree.headers()}
        self._inputs = [compiler.version, digest_of([headers, own_types.verify(catalog, tree)])]
        self._config = cpp.config_header([catalog.gpu])
        self._accepted_flags = functools.cache(self._ask_for_accepted_flags)
        self._tree_flags = self._accepted_flags(tree.llvm_options())
        self.compiled = 0
        """How many outcomes didn't come from the cache."""

    def instance_job(self, entry: Entry, *, device_only: bool = False) -> CompileJob:
        llvm = [*self._tree_flags, *self._accepted_flags(entry.llvm_options)]
        return CompileJob(
            source=cpp.instance_source([entry]),
            config=self._config,
            flags=self._flags(llvm),
            device_only=device_only,
            uses_matrix_cores=bool(_MATRIX_OPERATION.search(entry.instance.operation.short_name)),
        )

    def host_job(self, source: str) -> CompileJob:
        """For a source that needs CK's headers but no kernel. It ends as `empty` if it compiles."""
        return CompileJob(
            source, self._config, self._flags(["-O1"]), device_only=False, uses_matrix_cores=False
        )

    def run(self, work: Mapping[str, CompileJob]) -> dict[str, Outcome]:
        outcomes = {key: outcome for key, job in work.items() if (outcome := self.cached(job))}
        missing = {key: job for key, job in work.items() if key not in outcomes}
        if not missing:
            return outcomes
        what = missing, self._compiler, self._tree, self._timeout
        if self._cluster:
            running = on_cluster.run_jobs(*what, self._cluster)
        else:
            running = local.run_jobs(*what, self._at_once)
        with contextlib.closing(running):
            for key, outcome in progress.track(running, len(missing), "Compiling", lines=True):
                outcomes[key] = self.store(work[key], outcome)
        self.compiled += len(missing)
        return outcomes

    def object_file(self, job: CompileJob) -> Path:
        return self._record_file(job).with_suffix(".o")

    def _flags(self, own: list[str]) -> tuple[str, ...]:
        return *base_flags(self._catalog.gpu), "-fPIC", *own, *self._catalog.context.options

    def _ask_for_accepted_flags(self, llvm_options: tuple[str, ...]) -> list[str]:
        return llvm_flags(self._compiler.accepted(llvm_options, self._catalog.gpu))

    def _record_file(self, job: CompileJob) -> Path:
        key = digest_of([self._inputs, job])
        return cache_dir() / "compiled" / key[:2] / key

    def cached(self, job: CompileJob) -> Outcome | None:
        record = read_record(self._record_file(job))
        if not record or record["object"] != fingerprint(self.object_file(job)):
            return None
        status, error, used, seconds = record["outcome"]
        return Outcome(status, error, Resources(*used) if used else None, seconds)

    def store(self, job: CompileJob, outcome: Outcome) -> Outcome:
        """Returns the outcome without its object code, which would fill the memory."""
        if outcome.status != "unfinished":
            write_atomically(self.object_file(job), outcome.object_code)
            summary = [outcome.status, outcome.error, outcome.resources, outcome.seconds]
            record = {"outcome": summary, "object": digest(outcome.object_code)}
            write_record(self._record_file(job), record)
        return outcome._replace(object_code=b"")
