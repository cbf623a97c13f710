"""`verify`: compile instances, link each with its driver, run it and judge the result."""

import contextlib
import functools
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from ck_gen.catalog.catalog import Catalog, require_catalog
from ck_gen.catalog.entry import Entry
from ck_gen.compile import local
from ck_gen.compile.builder import Builder, BuildOptions
from ck_gen.compile.compiler import Compiler
from ck_gen.emulator.messages import Setup
from ck_gen.io import progress
from ck_gen.io.paths import StrPath
from ck_gen.library.planning import plan_library
from ck_gen.problems.shape import Shape
from ck_gen.run.devices import choose_device, run_on
from ck_gen.run.helpers import emulator_setup, why_not_emulated
from ck_gen.run.problems import Size, choose_problems
from ck_gen.run.programs import PROGRAM, ProgramParts, compile_parts
from ck_gen.run.verdicts import Verdict, VerifyReport, judge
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
) -> VerifyReport:
    """Run each instance against a plain reference, on a GPU or on the emulator."""
    require_catalog(catalog)
    plan = plan_library(catalog, ck, tuned, lean=lean)
    catalog, gpu = plan.whole, catalog.gpu
    given = [sizes] if isinstance(sizes, str | Shape) else list(sizes)
    uses = plan.ranked_uses | plan.tuned_uses
    problems, causes = choose_problems(catalog, given, uses, epilogue_state)

    builder = Builder(plan, BuildOptions(compiler, jobs, timeout, cluster))
    tool = builder.compiler
    device = choose_device(device, tool, gpu)
    if device == "cpu" and not gpu.is_emulated:
        causes = dict.fromkeys(problems, why_not_emulated(gpu)) | causes
    verdicts = {
        id_: Verdict(id_, catalog[id_].name, "unjudged", why) for id_, why in causes.items()
    }

    if runnable := catalog.keep(lambda entry: entry.id not in verdicts):
        emulator = emulator_setup(tool, gpu) if device == "cpu" else None
        parts, unbuilt = compile_parts(runnable, builder)
        verdicts |= unbuilt
        runner = _Runner(
            tool, emulator, timeout if given or uses else min(timeout, _SECONDS_FOR_TRIALS)
        )
        tasks = {
            id_: functools.partial(runner.run, catalog[id_], parts[id_], problems[id_])
            for id_ in parts
        }
        with contextlib.closing(local.run_in_threads(tasks, jobs)) as running:
            verdicts |= progress.track(running, len(tasks), "Running", lines=True)
    for table in plan.tables:
        verdicts |= _with_refused_rows(table, verdicts)
    return VerifyReport(gpu.name, device, tool.version, tuple(verdicts[e.id] for e in catalog))


def _with_refused_rows(table: TunedTable, verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
    """An instance that is right on all else still hasn't shown that its table is."""
    return {
        verdict.id: verdict._replace(
            status="unjudged", cause=f"it refuses its row {row.shape or '*'}: {row.refusal}"
        )
        for row in table.rows
        if (verdict := verdicts.get(row.entry.id)) and verdict.status == "right"
        if row.refusal
    }


@attrs.frozen
class _Runner:
    compiler: Compiler
    emulator: Setup | None
    time_limit: float

    def run(self, entry: Entry, parts: ProgramParts, problems: Sequence[str]) -> Verdict:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="ck-gen-") as name:
            folder = Path(name)
            if error := parts.link(self.compiler, folder):
                return Verdict(entry.id, entry.name, "failed", f"link: {error}")
            ending = run_on(self.emulator, [f"./{PROGRAM}", *problems], folder, self.time_limit)
        verdict = judge(entry.id, entry.name, problems, ending, self.time_limit)
        if verdict.status == "wrong" and entry.precision_losses:
            verdict = verdict._replace(cause=f"{verdict.cause}; {entry.precision_losses[0]}")
        return verdict._replace(seconds=round(time.monotonic() - start, 1))
