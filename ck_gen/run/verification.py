"""`verify`: compile instances, run each through the launcher, and judge the results."""

import contextlib
import functools
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from ck_gen.catalog.catalog import Catalog, require_catalog
from ck_gen.compile import local
from ck_gen.compile.builder import Builder, BuildOptions, OnEstimate
from ck_gen.compile.linking import RESULT
from ck_gen.compile.store import Built
from ck_gen.emulator.architectures import why_not_emulated
from ck_gen.emulator.messages import Setup
from ck_gen.io import progress
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import plan_library
from ck_gen.problems.shape import Shape
from ck_gen.run.devices import choose_device, run_on
from ck_gen.run.helpers import emulator_setup
from ck_gen.run.problems import Size, choose_problems, problems_of_rows
from ck_gen.run.programs import Linkable, Program, compile_programs
from ck_gen.run.verdicts import Verdict, VerifyReport, combined, judge
from ck_gen.tuning.table import TunedTable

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
    epilogue_state: Sequence[float] = (),
    on_estimate: OnEstimate = None,
) -> VerifyReport:
    """Run each instance against a plain reference, on a GPU or on the emulator."""
    require_catalog(catalog)
    plan = plan_library(catalog, ck, tuned, lean=lean)
    given = [sizes] if isinstance(sizes, str | Shape) else list(sizes)
    builder = Builder(plan, BuildOptions(compiler, jobs, timeout, cluster, on_estimate))
    return _verify(builder, plan.whole, device, given, epilogue_state)


def build_and_verify(builder: Builder, device: str) -> tuple[dict[str, Built], list[VerifyReport]]:
    """By id all of the builder's plan, and a report for each of its GPUs."""
    plan = builder.plan
    # The devices come first, so that a missing GPU shows before the long work.
    devices = [choose_device(device, builder.compiler, gpu) for gpu in plan.gpus]
    built = builder.build(plan.whole)
    return built, [_verify(builder, *each) for each in zip(plan.catalogs, devices, strict=True)]


def _verify(
    builder: Builder,
    catalog: Catalog,
    device: str,
    sizes: Sequence[Size] = (),
    epilogue_state: Sequence[float] = (),
) -> VerifyReport:
    """For one catalog of the builder's plan, with the object files that its library would have."""
    plan, options = builder.plan, builder.options
    gpu, uses = catalog.gpu, plan.ranked_uses | plan.tuned_uses
    table = next((each.within(catalog) for each in plan.tables if each.gpu == gpu), None)
    own, causes = choose_problems(catalog, sizes, uses, epilogue_state)
    rows = problems_of_rows(table, epilogue_state) if table and not sizes else {}

    device = choose_device(device, builder.compiler, gpu)
    if device == "cpu" and why_not_emulated(gpu):
        causes = dict.fromkeys(own, why_not_emulated(gpu)) | causes
    problems = {Program(catalog[id_]): texts for id_, texts in own.items()}
    for program, texts in rows.items():
        problems[program] = list(dict.fromkeys([*problems.get(program, ()), *texts]))
    problems = {each: texts for each, texts in problems.items() if each.entry.id not in causes}

    verdicts = {
        id_: [Program(catalog[id_]).verdict("unjudged", why)] for id_, why in causes.items()
    }
    if problems:
        emulator = emulator_setup(builder.compiler, gpu) if device == "cpu" else None
        seconds = options.timeout if sizes or uses else min(options.timeout, _SECONDS_FOR_TRIALS)
        runner = _Runner(emulator, seconds)
        tasks = {
            program: functools.partial(
                runner.run, program, compiled, problems[program], rows.get(program, ())
            )
            for program, compiled in compile_programs(problems, gpu, builder).items()
        }
        with contextlib.closing(local.run_in_threads(tasks, options.jobs)) as running:
            done = dict(progress.track(running, len(tasks), "Running", lines=True))
        for program in problems:
            verdicts.setdefault(program.entry.id, []).append(done[program])
    for row in table.rows if table else ():
        # An instance that is right on all else still hasn't shown that its table is.
        if row.refusal_in_pieces:
            cause = f"it refuses its row {row.shape or '*'}: {row.refusal_in_pieces}"
            verdicts[row.entry.id].append(Program(row.entry).verdict("unjudged", cause))
    results = tuple(combined(verdicts[entry.id]) for entry in catalog)
    return VerifyReport(gpu.name, device, builder.compiler.version, results)


@attrs.frozen
class _Runner:
    emulator: Setup | None
    time_limit: float

    def run(
        self,
        program: Program,
        compiled: Linkable | Verdict,
        problems: Sequence[str],
        rows: Sequence[str],
    ) -> Verdict:
        if isinstance(compiled, Verdict):
            return compiled
        entry, start = program.entry, time.monotonic()
        with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
            folder = Path(name)
            if error := compiled.link(folder):
                return program.verdict("failed", f"link: {error}")
            ending = run_on(self.emulator, [f"./{RESULT}", *problems], folder, self.time_limit)
        verdict = judge(entry.id, entry.name, problems, ending, self.time_limit, rows)
        if verdict.status == "wrong" and entry.precision_losses:
            verdict = verdict._replace(cause=f"{verdict.cause}; {entry.precision_losses[0]}")
        seconds, cpu_seconds = time.monotonic() - start, ending.process.cpu_seconds
        return verdict._replace(seconds=round(seconds, 1), cpu_seconds=round(cpu_seconds, 1))
