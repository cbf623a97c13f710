"""Decide what `tune` measures, and build a folder that can do so on any machine with the GPU."""

import contextlib
import functools
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.compile.builder import Builder
from ck_gen.compile.linking import RESULT
from ck_gen.compile.local import run_in_threads
from ck_gen.emit.driver import callable_kernel
from ck_gen.emit.sizes import driver_argument
from ck_gen.emit.writer import write_folder
from ck_gen.errors import CkGenError
from ck_gen.io.formats import Format
from ck_gen.problems.shape import Shape
from ck_gen.run.helpers import gpu_lister
from ck_gen.run.problems import choose_problems, small_problem_in
from ck_gen.run.programs import Linkable, Program, compile_programs
from ck_gen.run.verdicts import Verdict
from ck_gen.tuning.parts import Parts
from ck_gen.tuning.ranking import Ranked
from ck_gen.tuning.shortlist import Use
from ck_gen.tuning.table import row_key
from ck_gen.tuning.table_rows import (
    Cells,
    candidates_by_row,
    cells_of,
    fallbacks_for,
    parts_cells,
    parts_of_rows,
)

FORMAT = Format("ck-gen-tuning-plan", version=2)
PLAN = "plan.json"
LISTER = "list_gpus"
# The reference takes a second for this many. Beyond it, an instance's small trials must do.
_MOST_MULTIPLICATIONS_TO_CHECK = 1 << 30

log = logging.getLogger(__name__)


class Timing(msgspec.Struct, rename={"key": "contest"}):
    key: str
    """The shape and the signature of the table's row, for which one of the timings wins."""
    id: str
    """The name of its program."""
    problem: str
    row: Cells
    adds_parts: bool = False
    """If so, `row` is added to the winner's, provided that this is quicker still."""


class TuningPlan(msgspec.Struct):
    arch: str
    checks: dict[str, list[str]]
    """By program, the problems that it must compute rightly."""
    timings: list[Timing]
    fallbacks: list[Cells]


class Planned(NamedTuple):
    plan: TuningPlan
    programs: list[Program]


def plan_tuning(catalog: Catalog, ranking: Sequence[Ranked], max_split_k: int | None) -> Planned:
    fallbacks = fallbacks_for(catalog, (ranked.shape for ranked in ranking))
    rows = candidates_by_row(ranking)
    tried = [
        (entry, ranked.shape, split_k)
        for ranked, candidates in rows
        if not _needs_parts(catalog, ranked.shape, candidates[0])
        for entry in candidates
        for split_k in _splits(catalog, ranked, entry, max_split_k)
    ]
    entries = [*(entry for entry, _, _ in tried), *fallbacks]
    splits = [Use(entry.id, shape, split_k) for entry, shape, split_k in tried if split_k > 1]
    chosen = catalog.select(ids=[entry.id for entry in entries])
    checks, causes = choose_problems(chosen, uses=splits)
    _warn_of_dropped(causes)
    programs = [Program(catalog[id_]) for id_ in checks]
    timings = {}
    for entry, shape, split_k in tried:
        problem, row = driver_argument(shape, split_k), cells_of(catalog, entry, shape, split_k)
        timings[entry.id, problem] = Timing(_key(shape, entry), entry.id, problem, row)
        is_small = shape.multiplications <= _MOST_MULTIPLICATIONS_TO_CHECK
        if is_small and entry.id in checks and problem not in checks[entry.id]:
            checks[entry.id].append(problem)

    for (ranked, (best, *_)), parts in zip(rows, parts_of_rows(catalog, rows), strict=True):
        if parts:
            programs.append(program := Program(parts.entry, best))
            checks.setdefault(program.name, []).append(
                small_problem_in(parts, ranked.shape, catalog.gpu)
            )
            timing = _timing_in_parts(catalog, ranked.shape, best, parts)
            timings[timing.id, timing.problem] = timing
    fallback_rows = [cells_of(catalog, entry) for entry in fallbacks]
    plan = TuningPlan(catalog.gpu.name, checks, list(timings.values()), fallback_rows)
    return Planned(plan, list(dict.fromkeys(programs)))


def _key(shape: Shape, entry: Entry) -> str:
    return " ".join(map(str, row_key(shape, entry.signature)))


def _needs_parts(catalog: Catalog, shape: Shape, entry: Entry) -> bool:
    return callable_kernel(entry).requirements(catalog.gpu).parts_of_k(shape) > 1


def _timing_in_parts(catalog: Catalog, shape: Shape, best: Entry, parts: Parts) -> Timing:
    """Where the parts are needed, they have no rival, and so bring the whole row."""
    is_needed = _needs_parts(catalog, shape, best)
    row = (cells_of(catalog, best, shape) if is_needed else {}) | parts_cells(parts)
    name, problem = Program(parts.entry, best).name, driver_argument(shape, 1, parts=parts.number)
    return Timing(_key(shape, best), name, problem, row, adds_parts=not is_needed)


def _splits(catalog: Catalog, ranked: Ranked, entry: Entry, max_split_k: int | None) -> list[int]:
    """No split, the one that the ranking expects most of, and its two neighbours."""
    kernel = callable_kernel(entry)
    most = kernel.tuning().most_parts(max_split_k)
    if ranked.shape.requested_split_k or most == 1:
        return [ranked.split_k[entry.id]]
    expected = ranked.split_k[entry.id]
    counts = sorted(n for n in {1, expected // 2, expected, 2 * expected} if 1 <= n <= most)
    needs = kernel.requirements(catalog.gpu)
    return [count for count in counts if not needs.why_not_in_pieces(ranked.shape, count)]


def write_driver(planned: Planned, builder: Builder, folder: Path) -> None:
    (gpu,) = builder.plan.gpus
    tasks = {}
    for program, compiled in compile_programs(planned.programs, gpu, builder).items():
        if isinstance(compiled, Verdict):
            _warn_of_dropped({program.name: compiled.cause})
        else:
            tasks[program.name] = functools.partial(_linked, program, compiled)
    with contextlib.closing(run_in_threads(tasks, None)) as running:
        programs = {f"programs/{name}": content for name, content in running}
    checks = {name: problems for name, problems in planned.plan.checks.items() if name in tasks}
    contents: dict[str, str | bytes] = {
        **dict(sorted(programs.items())),
        LISTER: gpu_lister(builder.compiler, gpu).read_bytes(),
        PLAN: FORMAT.dumps(msgspec.to_builtins(planned.plan) | {"checks": checks}),
    }
    write_folder(folder, contents, inputs={})


def _linked(program: Program, compiled: Linkable) -> bytes:
    with tempfile.TemporaryDirectory(prefix="ck-gen-") as folder:
        if error := compiled.link(Path(folder)):
            raise CkGenError(f"cannot link the driver of {program.name}: {error}")
        return Path(folder, RESULT).read_bytes()


def _warn_of_dropped(causes: Mapping[str, str]) -> None:
    for id_, cause in causes.items():
        log.warning("%s is left out: %s", id_, cause)
