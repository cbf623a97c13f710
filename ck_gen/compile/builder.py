"""Turn instances into object files: from the cache, on this machine or on a cluster."""

import contextlib
import functools
import logging
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import base_flags, optional_flags
from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.compile.cluster import Cluster
from ck_gen.compile.compiler import find_compiler
from ck_gen.compile.groups import Group, halves, plan_groups
from ck_gen.compile.headers import Headers, HeaderState
from ck_gen.compile.job import CompileJob, run_job
from ck_gen.compile.local import Machine
from ck_gen.compile.store import Built, Store
from ck_gen.emit import cpp
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.patches.report import report_patches
from ck_gen.errors import CkGenError, Location
from ck_gen.io import progress
from ck_gen.io.digests import digest_of
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import StrPath
from ck_gen.parse.system_headers import HIPCC_VARIABLES

_CORE_OF_CK = '#include "ck/ck.hpp"\n#include "ck/utility/common_header.hpp"\n'
_IN_CORE = re.compile(r"\b(ck/utility|hip)/")
_MATRIX_OPERATION = re.compile("xdl|wmma", re.IGNORECASE)

log = logging.getLogger(__name__)


class _Key(NamedTuple):
    digest: str
    headers: HeaderState
    """The digest names a result only if these were still the same when it was compiled."""


class BuildOptions(NamedTuple):
    compiler: StrPath | None = None
    """By default that of the catalog, else that of ROCm."""
    jobs: int | None = None
    timeout: float = 1800
    """In seconds, for each instance."""
    cluster: str | None = None


class Builder:
    """Each outcome is stored as it arrives, so an interrupted run loses only the running jobs."""

    def __init__(self, plan: LibraryPlan, options: BuildOptions) -> None:
        self.plan, self._options = plan, options
        self.compiler = find_compiler(options.compiler or plan.whole.context.compiler)
        self.compiled = 0
        """How many instances didn't come from the cache."""

        self._environment = Inputs()
        self._environment.add(*(f"env:{name}" for name in HIPCC_VARIABLES))
        self._config = {"ck/config.h": cpp.config_header(plan.tree, plan.gpus)}
        self._common = common_options(plan.tree, plan.gpus)
        self._store = Store()
        self._safeguards = functools.cache(plan.safeguards)
        self._headers = functools.cache(self._find_headers)
        self._require_tree = functools.cache(self._try_tree)
        self._instance_flags = functools.cache(self._ask_for_flags)

    def flags_of(self, entry: Entry) -> tuple[str, ...]:
        return self._instance_flags(self.plan.gpus_of(entry), entry.llvm_options)

    def build(self, entries: Iterable[Entry], *, device_only: bool = False) -> dict[str, Built]:
        """By id, for instances of the plan. With `device_only`, one may lack an object file."""
        by_gpus = defaultdict(list)
        for entry in dict.fromkeys(entries):
            by_gpus[self.plan.gpus_of(entry)].append(entry)
        built: dict[str, Built] = {}
        for alike in by_gpus.values():
            built |= self._build_for_same_gpus(alike, device_only)
        return built

    def _build_for_same_gpus(self, entries: Sequence[Entry], device_only: bool) -> dict[str, Built]:
        for gpu in {gpu for entry in entries for gpu in self.plan.gpus_of(entry)}:
            self.compiler.require(gpu)
        report_patches(self.plan.tree, entries)
        keys = {entry.id: self._key(self._job((entry,), suffix="")) for entry in entries}
        built = {}
        for id_, key in keys.items():
            known = self._store.get(key.digest)
            if known and (known.object_file or known.outcome.status == "failed" or device_only):
                built[id_] = known
        missing = [entry for entry in entries if entry.id not in built]
        with contextlib.closing(self._compile(missing, keys, device_only)) as running:
            for id_, result in progress.track(running, len(missing), "Compiling", lines=True):
                built[id_] = result
        self.compiled += len(missing)
        return built

    def build_others(
        self, sources: Iterable[str], *options: str, headers: Mapping[str, str] = {}
    ) -> dict[str, Built]:
        """By source, for those that hold no instance. `headers` are beside those of instances."""
        gpus = tuple(self.plan.gpus)
        names, flags = tuple(gpu.name for gpu in gpus), self._flags(gpus, options)
        ours = self._safeguards(gpus).headers(()) | cpp.own_headers(self.plan.whole)
        headers = {**self._config, **ours, **headers}
        jobs = {source: CompileJob(source, headers, names, flags, {}) for source in sources}
        keys = {source: self._key(job) for source, job in jobs.items()}
        built = {s: known for s, key in keys.items() if (known := self._store.get(key.digest))}
        if missing := {source: job for source, job in jobs.items() if source not in built}:
            with self._workers() as workers, contextlib.closing(workers.run(missing)) as running:
                for source, ended in progress.track(running, len(missing), "Host code", lines=True):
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
            pending = plan_groups(entries, self.plan.gpus_of(entries[0])[0], workers.count)
            while pending:
                # Two object files may hold the same instance, so their factories differ in name.
                groups = {"_" + digest_of([keys[e.id].digest for e in g])[:8]: g for g in pending}
                jobs = {name: self._job(g, name, device_only) for name, g in groups.items()}
                pending = []
                with contextlib.closing(workers.run(jobs)) as running:
                    for suffix, ended in running:
                        group = groups[suffix]
                        outcomes = ended.instances
                        if ended.whole.status == "failed" and _IN_CORE.search(ended.whole.error):
                            self._require_tree(self.plan.gpus_of(group[0]))
                        if len(group) == 1 and not outcomes:
                            outcomes = {group[0].id: ended.whole}
                        file = self._store.put_object(ended.object_code)
                        results = {id_: Built(o, file, suffix) for id_, o in outcomes.items()}
                        for id_, result in results.items():
                            self._remember(keys[id_], result)
                        pending += halves(tuple(e for e in group if e.id not in results))
                        yield from results.items()

    def _job(self, group: Group, suffix: str, device_only: bool = False) -> CompileJob:
        gpus, namespace = self.plan.gpus_of(group[0]), self.plan.namespace
        safeguards = self._safeguards(gpus)
        return CompileJob(
            cpp.instance_source(group, self.plan.speedups, safeguards, suffix),
            self._config | safeguards.headers(group) | cpp.own_headers(group),
            tuple(gpu.name for gpu in gpus),
            self.flags_of(group[0]),
            factories={
                entry.id: cpp.factory_symbol(entry.id, suffix, namespace) for entry in group
            },
            device_only=device_only and len(group) == 1,  # host code tells instances apart
            uses_matrix_cores=bool(_MATRIX_OPERATION.search(group[0].instance.operation.name)),
        )

    def _workers(self) -> contextlib.closing[Machine | Cluster]:
        _, jobs, timeout, cluster = self._options
        what = self.compiler, self.plan.tree, timeout
        return contextlib.closing(Cluster(*what, cluster) if cluster else Machine(*what, jobs))

    def _flags(self, gpus: Sequence[Gpu], own: Iterable[str]) -> tuple[str, ...]:
        return *base_flags(*gpus), "-fPIC", *own, *self.plan.whole.context.options

    def _ask_for_flags(self, gpus: Sequence[Gpu], own_llvm: tuple[str, ...]) -> tuple[str, ...]:
        llvm = self.plan.speedups.llvm_options([*self._common.llvm, *own_llvm])
        wanted = optional_flags(self._common.clang, llvm)
        return self._flags(gpus, self.compiler.accepted(wanted, gpus[0]))

    def _try_tree(self, gpus: tuple[Gpu, ...]) -> None:
        """Fail once, rather than for each instance, if CK's own core doesn't compile."""
        names, tree = tuple(gpu.name for gpu in gpus), self.plan.tree
        job = CompileJob(_CORE_OF_CK, self._config, names, self._flags(gpus, ()), {})
        outcome = run_job(job, self.compiler, tree.include_dirs, self._options.timeout).whole
        if outcome.status == "failed":
            raise CkGenError(
                f"cannot compile this CK's own headers: {outcome.error}; name a CK that suits "
                f"this compiler ({self.compiler.version}) with --ck, or another with --compiler",
                Location(self.compiler.path),
            )

    def _find_headers(self, arch: str) -> Headers:
        tree = self.plan.tree
        options = [*(f"-I{each}" for each in tree.include_dirs), *self.plan.whole.context.options]
        return Headers(self.compiler, find_gpu(arch), options, tree.root)

    def _key(self, job: CompileJob) -> _Key:
        headers = self._headers(job.gpus[0]).state([job.source, *job.headers.values()])
        inputs = [self.compiler.version, self._environment.states, headers.digest, job]
        return _Key(digest_of(inputs), headers)

    def _remember(self, key: _Key, built: Built) -> None:
        if file := key.headers.changed_file():
            log.warning("%s has changed during the run, so this result is not cached", file)
        else:
            self._store.put(key.digest, built)
