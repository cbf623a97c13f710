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
from ck_gen.io.formats import Format
from ck_gen.run.helpers import gpu_lister
from ck_gen.run.problems import choose_problems
from ck_gen.run.programs import PROGRAM, ProgramParts, compile_parts
from ck_gen.tuning.ranking import Ranked
from ck_gen.tuning.shortlist import Use
from ck_gen.tuning.table import row_key
from ck_gen.tuning.table_rows import Cells, candidates_by_row, cells_of, fallbacks_for

FORMAT = Format("ck-gen-tuning-plan", version=1)
PLAN = "plan.json"
LISTER = "list_gpus"
# The reference takes a second for this many. Beyond it, an instance's small trials must do.
_MOST_MULTIPLICATIONS_TO_CHECK = 1 << 30

log = logging.getLogger(__name__)


class Timing(msgspec.Struct, rename={"key": "contest"}):
    key: str
    """The shape and the signature of the table's row, for which one of the timings wins."""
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
        (entry, ranked.shape, split_k)
        for ranked, candidates in candidates_by_row(ranking)
        for entry in candidates
        for split_k in _splits(catalog, ranked, entry, max_split_k)
    ]
    entries = [*(entry for entry, _, _ in tried), *fallbacks]
    splits = [Use(entry.id, shape, split_k) for entry, shape, split_k in tried if split_k > 1]
    chosen = catalog.select(ids=[entry.id for entry in entries])
    checks, causes = choose_problems(chosen, uses=splits)
    _warn_of_dropped(causes)
    timings = {}
    for entry, shape, split_k in tried:
        key = " ".join(map(str, row_key(shape, entry.signature)))
        problem, row = driver_argument(shape, split_k), cells_of(catalog, entry, shape, split_k)
        timings[entry.id, problem] = Timing(key, entry.id, problem, row)
        is_small = shape.multiplications <= _MOST_MULTIPLICATIONS_TO_CHECK
        if is_small and entry.id in checks and problem not in checks[entry.id]:
            checks[entry.id].append(problem)
    rows = [cells_of(catalog, entry) for entry in fallbacks]
    return TuningPlan(catalog.gpu.name, checks, list(timings.values()), rows)


def _splits(catalog: Catalog, ranked: Ranked, entry: Entry, most: int) -> list[int]:
    """No split, the one that the ranking expects most of, and its two neighbours."""
    kernel = callable_kernel(entry)
    if ranked.shape.requested_split_k or not kernel.tuning().may_split_k:
        return [ranked.split_k[entry.id]]
    expected = ranked.split_k[entry.id]
    counts = sorted(n for n in {1, expected // 2, expected, 2 * expected} if 1 <= n <= most)
    needs = kernel.requirements(catalog.gpu)
    return [count for count in counts if not needs.why_not(ranked.shape, count)]


def write_driver(plan: TuningPlan, catalog: Catalog, builder: Builder, folder: Path) -> None:
    compiler = builder.compiler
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
