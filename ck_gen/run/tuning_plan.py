"""Decide what `tune` measures, and build a folder that can do so on any machine with the GPU."""

import contextlib
import functools
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.compile.builder import Builder
from ck_gen.compile.compiler import Compiler
from ck_gen.compile.local import run_in_threads
from ck_gen.emit.driver import callable_kernel
from ck_gen.emit.sizes import driver_argument
from ck_gen.emit.writer import write_folder
from ck_gen.errors import CkGenError
from ck_gen.families.shared.shapes import Shape
from ck_gen.io.formats import Format
from ck_gen.run.helpers import gpu_lister
from ck_gen.run.problems import choose_problems
from ck_gen.run.programs import PROGRAM, ProgramParts, compile_parts
from ck_gen.workload.ranking import Ranked
from ck_gen.workload.tuned import question
from ck_gen.workload.tuned_cells import Cells, candidates_by_row, cells_of, fallbacks_for

FORMAT = Format("ck-gen-tuning-plan", version=1)
PLAN = "plan.json"
LISTER = "list_gpus"
# The reference takes a second for this many. Beyond it, an instance's small trials must do.
_MOST_PRODUCTS_TO_CHECK = 1 << 30

log = logging.getLogger(__name__)


class Timing(msgspec.Struct):
    contest: str
    """The shape, type and layout for which one of the timings wins."""
    id: str
    problem: str
    row: Cells


class TuningPlan(msgspec.Struct):
    arch: str
    checks: dict[str, list[str]]
    """By id, the problems that an instance must compute rightly."""
    timings: list[Timing]
    fallbacks: list[Cells]


def plan_tuning(catalog: Catalog, ranking: Sequence[Ranked], max_split_k: int) -> TuningPlan:
    fallbacks = fallbacks_for(catalog, (ranked.shape for ranked in ranking))
    tried = [
        (ranked, entry, shape)
        for ranked, candidates in candidates_by_row(ranking)
        for entry in candidates
        for shape in _splits(catalog, ranked, entry, max_split_k)
    ]
    entries = [*(entry for _, entry, _ in tried), *fallbacks]
    splits = [(entry.id, shape) for _, entry, shape in tried if shape.gemm.split_k > 1]
    chosen = catalog.select(ids=[entry.id for entry in entries])
    checks, causes = choose_problems(chosen, uses=splits)
    _warn_of_dropped(causes)
    timings = {}
    for ranked, entry, shape in tried:
        contest = " ".join(map(str, question(ranked.shape, entry)))
        problem, gemm = driver_argument(shape), shape.gemm
        row = cells_of(catalog.gpu, shape, entry)
        timings[entry.id, problem] = Timing(contest, entry.id, problem, row)
        is_small = gemm.batch * gemm.m * gemm.n * gemm.k <= _MOST_PRODUCTS_TO_CHECK
        if is_small and entry.id in checks and problem not in checks[entry.id]:
            checks[entry.id].append(problem)
    rows = [cells_of(catalog.gpu, None, entry) for entry in fallbacks]
    return TuningPlan(catalog.gpu.name, checks, list(timings.values()), rows)


def _splits(catalog: Catalog, ranked: Ranked, entry: Entry, most: int) -> list[Shape]:
    """No split, the one that the ranking expects most of, and its two neighbours."""
    kernel = callable_kernel(entry)
    if ranked.shape.asked_split_k or not kernel.tuning().may_split_k:
        return [ranked.shape]
    expected = ranked.split_k[entry.id]
    counts = sorted(n for n in {1, expected // 2, expected, 2 * expected} if 1 <= n <= most)
    needs = kernel.requirements(catalog.gpu)
    shapes = [ranked.shape.with_split_k(count) for count in counts]
    return [shape for shape in shapes if not needs.why_not(shape)]


def write_driver(
    plan: TuningPlan, catalog: Catalog, builder: Builder, compiler: Compiler, folder: Path
) -> None:
    parts, unbuilt = compile_parts(catalog.select(ids=plan.checks), builder)
    _warn_of_dropped({id_: verdict.cause for id_, verdict in unbuilt.items()})
    tasks = {id_: functools.partial(_linked, each, compiler) for id_, each in parts.items()}
    with contextlib.closing(run_in_threads(tasks, None)) as running:
        programs = {f"programs/{id_}": content for id_, content in running}
    plan = msgspec.structs.replace(plan, checks={id_: plan.checks[id_] for id_ in parts})
    contents: dict[str, str | bytes] = {
        **dict(sorted(programs.items())),
        LISTER: gpu_lister(compiler, catalog.gpu).read_bytes(),
        PLAN: FORMAT.dumps(msgspec.to_builtins(plan)),
    }
    write_folder(folder, contents, inputs={})


def _linked(parts: ProgramParts, compiler: Compiler) -> bytes:
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
        if error := parts.link(compiler, Path(folder)):
            raise CkGenError(f"cannot link the driver of {parts.id}: {error}")
        return Path(folder, PROGRAM).read_bytes()


def _warn_of_dropped(causes: Mapping[str, str]) -> None:
    for id_, cause in causes.items():
        log.warning("%s is left out: %s", id_, cause)
