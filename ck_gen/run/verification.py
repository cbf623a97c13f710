"""`verify`: compile instances, link each with its driver, run it and judge the result."""

import contextlib
import functools
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.compile import local
from ck_gen.compile.builder import Builder
from ck_gen.compile.compiler import Compiler, find_compiler
from ck_gen.compile.store import Built
from ck_gen.emit.cpp import factory_symbol
from ck_gen.emit.driver import FACTORY, driver_source
from ck_gen.emit.library import as_table, ready_to_emit
from ck_gen.emit.savings import choose_savings
from ck_gen.families.shared.shapes import Shape
from ck_gen.io import process, progress
from ck_gen.io.paths import StrPath
from ck_gen.run.devices import choose_device, run_on
from ck_gen.run.emulator.messages import Setup
from ck_gen.run.helpers import emulator_setup, why_not_emulated
from ck_gen.run.problems import Size, choose_problems
from ck_gen.run.verdicts import Verdict, VerifyReport, judge
from ck_gen.workload.tuned import TunedTable

# The problems that verify picks take seconds, so a longer run is a hang.
_SECONDS_FOR_TRIALS = 300


def verify(
    catalog: Catalog,
    sizes: Size | Iterable[Size] = (),
    *,
    device: str = "auto",
    ck: StrPath | None = None,
    compiler: StrPath | None = None,
    jobs: int | None = None,
    timeout: float = 1800,
    cluster: str | None = None,
    tuned: TunedTable | StrPath | None = None,
    lean: bool = False,
) -> VerifyReport:
    """Run each instance against a plain reference, on a GPU or on the emulator."""
    catalog, tree = ready_to_emit(catalog, ck)
    gpu = catalog.gpu
    given = [sizes] if isinstance(sizes, str | Shape) else list(sizes)
    problems, causes = choose_problems(catalog, given)
    tool = find_compiler(compiler or catalog.context.compiler)
    device = choose_device(device, tool, gpu)
    if device == "cpu" and not gpu.is_emulated:
        causes = dict.fromkeys(problems, why_not_emulated(gpu)) | causes
    verdicts = {
        id_: Verdict(id_, catalog[id_].name, "unjudged", why) for id_, why in causes.items()
    }

    if runnable := catalog.keep(lambda entry: entry.id not in verdicts):
        savings = choose_savings(runnable, tree, as_table(tuned, catalog), lean=lean)
        builder = Builder(
            runnable, tree, tool, savings, jobs=jobs, timeout=timeout, cluster=cluster
        )
        emulator = emulator_setup(tool, gpu) if device == "cpu" else None
        parts, unbuilt = _compile(runnable, builder)
        verdicts |= unbuilt
        runner = _Runner(
            tool, gpu, emulator, timeout if given else min(timeout, _SECONDS_FOR_TRIALS)
        )
        tasks = {
            id_: functools.partial(runner.run, catalog[id_], *parts[id_], problems[id_])
            for id_ in parts
        }
        with contextlib.closing(local.run_in_threads(tasks, jobs)) as running:
            verdicts |= progress.track(running, len(tasks), "Running", lines=True)
    return VerifyReport(gpu.name, device, tool.version, tuple(verdicts[e.id] for e in catalog))


def _compile(
    catalog: Catalog, builder: Builder
) -> tuple[dict[str, tuple[Built, Built]], dict[str, Verdict]]:
    """By id: each instance with its driver, or the verdict on one that can't be linked."""
    instances = builder.build(catalog)
    sources = {entry.id: driver_source(entry, catalog.gpu) for entry in catalog}
    drivers = builder.build_host_code(sources.values())

    parts, verdicts = {}, {}
    for entry in catalog:
        instance, driver = instances[entry.id], drivers[sources[entry.id]]
        if instance.outcome.status != "ok":
            cause = f"compile: {instance.outcome.status}: {instance.outcome.error}"
            verdicts[entry.id] = Verdict(entry.id, entry.name, "failed", cause)
        elif driver.outcome.status != "ok":
            cause = f"its reference doesn't compile for the CPU: {driver.outcome.error}"
            verdicts[entry.id] = Verdict(entry.id, entry.name, "unjudged", cause)
        else:
            parts[entry.id] = instance, driver
    return parts, verdicts


@attrs.frozen
class _Runner:
    compiler: Compiler
    gpu: Gpu
    emulator: Setup | None
    time_limit: float

    def run(self, entry: Entry, instance: Built, driver: Built, problems: Sequence[str]) -> Verdict:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
            folder = Path(name)
            if error := self._link(entry, instance, driver, folder):
                return Verdict(entry.id, entry.name, "failed", f"link: {error}")
            ending = run_on(self.emulator, ["./driver", *problems], folder, self.time_limit)
        verdict = judge(entry, problems, ending, self.time_limit)
        return verdict._replace(seconds=round(time.monotonic() - start, 1))

    def _link(self, entry: Entry, instance: Built, driver: Built, folder: Path) -> str:
        """The linker's error, or "" if it has made `driver` in the folder."""
        objects = [file for file in (instance.object_file, driver.object_file) if file]
        for file in objects:
            (folder / file.name).symlink_to(file)
        command = [
            self.compiler.path,
            *("--hip-link", f"--offload-arch={self.gpu.name}"),
            *(file.name for file in objects),
            f"-Wl,--defsym={FACTORY}={factory_symbol(entry.id, instance.suffix)}",
            *("-o", "driver"),
        ]
        linked = process.run(command, folder, seconds=300)
        return "" if linked.status == 0 else linked.error
