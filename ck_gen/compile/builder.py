"""Turn instances into object files: from the cache, on this machine or on a cluster."""

import contextlib
import functools
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import base_flags, optional_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.compile.cluster import Cluster
from ck_gen.compile.compiler import find_compiler
from ck_gen.compile.estimate import CompileEstimate, Estimator
from ck_gen.compile.groups import Group, halves, plan_groups
from ck_gen.compile.job import CompileJob, run_job
from ck_gen.compile.keys import Key, Keys
from ck_gen.compile.local import Machine, default_parallelism
from ck_gen.compile.store import Built, Store
from ck_gen.compile.units import Unit
from ck_gen.emit import cpp
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.patches.report import report_patches
from ck_gen.emit.safeguards import Safeguards, name_of_objects
from ck_gen.errors import CkGenError, Location
from ck_gen.io import progress
from ck_gen.io.digests import digest_of
from ck_gen.io.paths import StrPath

_CORE_OF_CK = '#include "ck/ck.hpp"\n#include "ck/utility/common_header.hpp"\n'
_IN_CORE = re.compile(r"\b(ck/utility|hip)/")
_MATRIX_OPERATION = re.compile("xdl|wmma", re.IGNORECASE)

OnEstimate = Callable[[CompileEstimate], None] | None
"""It is called before the first instance is compiled, and may raise to stop there."""

log = logging.getLogger(__name__)


class BuildOptions(NamedTuple):
    compiler: StrPath | None = None
    """By default that of the catalog, else that of ROCm."""
    jobs: int | None = None
    timeout: float = 1800
    """In seconds, for each instance."""
    cluster: str | None = None
    on_estimate: OnEstimate = None


class Builder:
    """Each outcome is stored as it arrives, so an interrupted run loses only the running jobs.

    The plan's name is no part of an instance's object file, so every library links the same one.
    """

    def __init__(self, plan: LibraryPlan, options: BuildOptions) -> None:
        self.plan, self.options = plan, options
        self.compiler = find_compiler(options.compiler or plan.whole.context.compiler)
        self.compiled = 0
        """How many instances didn't come from the cache."""

        folders = (f"-I{folder}" for folder in plan.tree.include_dirs)
        self._keys = Keys(self.compiler, [*folders, *plan.whole.context.options])
        self._config = {"ck/config.h": cpp.config_header(plan.tree, plan.gpus)}
        self._common = common_options(plan.tree, plan.gpus)
        self._store = Store()
        self._built: dict[str, Built] = {}
        self._safeguards = functools.cache(functools.partial(Safeguards, plan.tree))
        self._require_tree = functools.cache(self._try_tree)
        self._instance_flags = functools.cache(self._ask_for_flags)

    def flags_of(self, entry: Entry) -> tuple[str, ...]:
        return self._instance_flags(self.plan.gpus_of(entry), entry.llvm_options)

    def build(self, entries: Iterable[Entry], *, device_only: bool = False) -> dict[str, Built]:
        """By id, for instances of the plan. With `device_only`, one may lack an object file."""
        wanted = list(dict.fromkeys(entries))
        if new := [entry for entry in wanted if entry.id not in self._built]:
            try:
                self._build(new, device_only)
            finally:  # a dry run ends in an exception
                self._store.log_traffic()
        return {entry.id: self._built[entry.id] for entry in wanted}

    def _build(self, entries: Sequence[Entry], device_only: bool) -> None:
        for gpu in {gpu for entry in entries for gpu in self.plan.gpus_of(entry)}:
            self.compiler.require(gpu)
        report_patches(self.plan.tree, entries)
        keys = {entry.id: self._keys.of(self._job((entry,), suffix="_")) for entry in entries}
        for id_, key in keys.items():
            known = self._store.get(key.digest)
            if known and (known.object_file or known.outcome.status == "failed" or device_only):
                self._built[id_] = known
        missing = [entry for entry in entries if entry.id not in self._built]

        estimator = Estimator(self.plan, self.compiler)
        jobs = self.options.jobs or default_parallelism()
        estimate = estimator.estimate(self._groups(missing, jobs), len(entries), jobs)
        if self.options.on_estimate:
            self.options.on_estimate(estimate)
        for id_ in keys.keys() & self._built.keys():
            self._store.offer(keys[id_].digest)
        if not missing:
            return
        log.info("%s", estimate)
        with contextlib.closing(self._compile(missing, keys, device_only)) as running:
            self._built |= progress.track(running, len(missing), "Compiling", lines=True)
        self.compiled += len(missing)
        if not device_only:
            estimator.learn(estimate, [self._built[entry.id].outcome for entry in missing])

    def build_others(self, units: Iterable[Unit]) -> dict[Unit, Built]:
        jobs = {unit: self._job_of_unit(unit) for unit in units}
        keys = {unit: self._keys.of(job) for unit, job in jobs.items()}
        built = {u: known for u, key in keys.items() if (known := self._store.get(key.digest))}
        for unit in built:
            self._store.offer(keys[unit].digest)
        if missing := {unit: job for unit, job in jobs.items() if unit not in built}:
            with self._workers() as workers, contextlib.closing(workers.run(missing)) as running:
                for unit, ended in progress.track(running, len(missing), "Host code", lines=True):
                    built[unit] = Built(ended.whole, self._store.put_object(ended.object_code))
                    self._remember(keys[unit], built[unit])
        return built

    def _groups(self, entries: Iterable[Entry], workers: int) -> list[Group]:
        by_gpus = defaultdict(list)
        for entry in entries:
            by_gpus[self.plan.gpus_of(entry)].append(entry)
        return [g for gpus, own in by_gpus.items() for g in plan_groups(own, gpus[0], workers)]

    def _compile(
        self, entries: Sequence[Entry], keys: dict[str, Key], device_only: bool
    ) -> Generator[tuple[str, Built]]:
        """A source that fails is halved, until the instance at fault is alone in one."""
        with self._workers() as workers:
            pending = self._groups(entries, workers.count)
            while pending:
                # Two object files may hold the same instance, so its functions differ in name.
                groups = {"_" + digest_of([keys[e.id].digest for e in g])[:12]: g for g in pending}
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
        gpus = self.plan.gpus_of(group[0])
        safeguards = self._safeguards(gpus, name_of_objects())
        return CompileJob(
            cpp.instance_source(group, self.plan.speedups, safeguards, suffix),
            self._config | safeguards.headers(group) | cpp.own_headers(group),
            tuple(gpu.name for gpu in gpus),
            self.flags_of(group[0]),
            factories={entry.id: f"make_{entry.id}{suffix}" for entry in group},
            device_only=device_only and len(group) == 1,  # host code tells instances apart
            uses_matrix_cores=bool(_MATRIX_OPERATION.search(group[0].instance.operation.name)),
        )

    def _job_of_unit(self, unit: Unit) -> CompileJob:
        gpus = tuple(self.plan.gpus)
        ours = self._safeguards(gpus, unit.library).headers(()) | cpp.provided_headers()
        headers, flags = self._config | ours | dict(unit.headers), self._flags(gpus, unit.flags)
        return CompileJob(unit.source, headers, tuple(gpu.name for gpu in gpus), flags, {})

    def _workers(self) -> contextlib.closing[Machine | Cluster]:
        _, jobs, timeout, cluster, _ = self.options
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
        outcome = run_job(job, self.compiler, tree.include_dirs, self.options.timeout).whole
        if outcome.status == "failed":
            raise CkGenError(
                f"cannot compile this CK's own headers: {outcome.error}; name a CK that suits "
                f"this compiler ({self.compiler.version}) with --ck, or another with --compiler",
                Location(self.compiler.path),
            )

    def _remember(self, key: Key, built: Built) -> None:
        if file := key.headers.changed_file():
            log.warning("%s has changed during the run, so this result is not cached", file)
        else:
            self._store.put(key.digest, built)
