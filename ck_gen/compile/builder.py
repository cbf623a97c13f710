"""Turn instances into object files: from the cache, on this machine or on a cluster."""

import contextlib
import functools
import logging
import re
from collections.abc import Generator, Iterable, Sequence
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.ck.tree import CkTree
from ck_gen.compile.cluster import Cluster
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.groups import Group, halves, plan_groups
from ck_gen.compile.headers import Headers, HeaderState
from ck_gen.compile.job import CompileJob
from ck_gen.compile.local import Machine
from ck_gen.compile.store import Built, Store
from ck_gen.emit import cpp
from ck_gen.emit.library_plan import DEFAULT_NAME, LibraryPlan
from ck_gen.emit.safeguards import Safeguards
from ck_gen.emit.savings import Savings
from ck_gen.io import progress
from ck_gen.io.digests import digest_of
from ck_gen.io.inputs import Inputs
from ck_gen.parse.system_headers import HIPCC_VARIABLES

_MATRIX_OPERATION = re.compile("xdl|wmma", re.IGNORECASE)

log = logging.getLogger(__name__)


class _Key(NamedTuple):
    digest: str
    headers: HeaderState
    """The digest names a result only if these were still the same when it was compiled."""


class Builder:
    """Each outcome is stored as it arrives, so an interrupted run loses only the running jobs."""

    def __init__(
        self,
        catalog: Catalog,
        tree: CkTree,
        compiler: Compiler,
        savings: Savings,
        *,
        jobs: int | None,
        timeout: float,
        cluster: str | None,
        library: LibraryPlan | None = None,
    ) -> None:
        """With `library`, the catalog is one of its parts `by_gpus`."""
        self._gpus = library.gpus_of(catalog.entries[0]) if library else (catalog.gpu,)
        self._names = tuple(gpu.name for gpu in self._gpus)
        names = (library.name, library.namespace) if library else (DEFAULT_NAME, DEFAULT_NAME)
        self._safeguards = Safeguards(tree, self._gpus, *names)
        configured = library.gpus if library else self._gpus
        self._gpu, self._options = catalog.gpu, catalog.context.options
        self._tree, self._compiler, self._savings = tree, compiler, savings
        self._at_once, self._timeout, self._cluster = jobs, timeout, cluster
        for gpu in self._gpus:
            compiler.require(gpu)
        self._environment = Inputs()
        self._environment.add(*(f"env:{name}" for name in HIPCC_VARIABLES if name != "ROCM_PATH"))
        folders = [f"-I{folder}" for folder in tree.include_dirs]
        self._headers = Headers(compiler, self._gpu, [*folders, *self._options], tree.root)
        self._config = {"ck/config.h": cpp.config_header(tree, configured)}
        self._common_llvm = common_options(tree, configured).llvm
        self._store = Store()
        self._instance_flags = functools.cache(self._ask_for_flags)
        self.compiled = 0
        """How many instances didn't come from the cache."""

    def flags_of(self, entry: Entry) -> tuple[str, ...]:
        return self._instance_flags(entry.llvm_options)

    def build(self, catalog: Catalog, *, device_only: bool = False) -> dict[str, Built]:
        """By id. With `device_only`, the result may lack an object file."""
        self._safeguards.report(catalog)
        keys = {entry.id: self._key(self._job((entry,), suffix="")) for entry in catalog}
        built = {}
        for id_, key in keys.items():
            known = self._store.get(key.digest)
            if known and (known.object_file or known.outcome.status == "failed" or device_only):
                built[id_] = known
        missing = [entry for entry in catalog if entry.id not in built]
        with contextlib.closing(self._compile(missing, keys, device_only)) as running:
            for id_, result in progress.track(running, len(missing), "Compiling", lines=True):
                built[id_] = result
        self.compiled += len(missing)
        return built

    def build_host_code(self, sources: Iterable[str]) -> dict[str, Built]:
        """By source, for those that need CK's headers but no kernel."""
        flags = self._flags(["-O1"])
        jobs = {
            source: CompileJob(source, self._config, self._names, flags, {}) for source in sources
        }
        keys = {source: self._key(job) for source, job in jobs.items()}
        built = {s: known for s, key in keys.items() if (known := self._store.get(key.digest))}
        if missing := {source: job for source, job in jobs.items() if source not in built}:
            with self._workers() as workers, contextlib.closing(workers.run(missing)) as running:
                for source, ended in progress.track(running, len(missing), "Drivers", lines=True):
                    built[source] = Built(ended.whole, self._store.put_object(ended.object_code))
                    self._remember(keys[source], built[source])
        return built

    def _compile(
        self, entries: Sequence[Entry], keys: dict[str, _Key], device_only: bool
    ) -> Generator[tuple[str, Built]]:
        """A source that fails is halved, until the instance at fault is alone in one."""
        if not entries:
            return
        with self._workers() as workers:
            pending = plan_groups(entries, self._gpu, workers.count)
            while pending:
                # Two object files may hold the same instance, so their factories differ in name.
                groups = {"_" + digest_of([keys[e.id].digest for e in g])[:8]: g for g in pending}
                jobs = {name: self._job(g, name, device_only) for name, g in groups.items()}
                pending = []
                with contextlib.closing(workers.run(jobs)) as running:
                    for suffix, ended in running:
                        group = groups[suffix]
                        outcomes = ended.instances
                        if len(group) == 1 and not outcomes:
                            outcomes = {group[0].id: ended.whole}
                        file = self._store.put_object(ended.object_code)
                        results = {id_: Built(o, file, suffix) for id_, o in outcomes.items()}
                        for id_, result in results.items():
                            self._remember(keys[id_], result)
                        pending += halves(tuple(e for e in group if e.id not in results))
                        yield from results.items()

    def _job(self, group: Group, suffix: str, device_only: bool = False) -> CompileJob:
        namespace = self._safeguards.namespace
        return CompileJob(
            cpp.instance_source(group, self._savings, self._safeguards, suffix),
            self._config | self._safeguards.headers(group),
            self._names,
            self.flags_of(group[0]),
            factories={
                entry.id: cpp.factory_symbol(entry.id, suffix, namespace) for entry in group
            },
            device_only=device_only and len(group) == 1,  # host code tells instances apart
            uses_matrix_cores=bool(_MATRIX_OPERATION.search(group[0].instance.operation.name)),
        )

    def _workers(self) -> contextlib.closing[Machine | Cluster]:
        what = self._compiler, self._tree, self._timeout
        return contextlib.closing(
            Cluster(*what, self._cluster) if self._cluster else Machine(*what, self._at_once)
        )

    def _flags(self, own: Iterable[str]) -> tuple[str, ...]:
        return *base_flags(*self._gpus), "-fPIC", *own, *self._options

    def _ask_for_flags(self, own_llvm: tuple[str, ...]) -> tuple[str, ...]:
        wanted = self._savings.llvm_options([*self._common_llvm, *own_llvm])
        return self._flags(llvm_flags(self._compiler.accepted(wanted, self._gpu)))

    def _key(self, job: CompileJob) -> _Key:
        headers = self._headers.state([job.source, *job.headers.values()])
        inputs = [self._compiler.version, self._environment.account, headers.digest, job]
        return _Key(digest_of(inputs), headers)

    def _remember(self, key: _Key, built: Built) -> None:
        if file := key.headers.changed_file():
            log.warning("%s has changed during the run, so this result is not cached", file)
        else:
            self._store.put(key.digest, built)
