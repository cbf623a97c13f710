"""Read and check the CSV form of tuned tables. See docs/formats.md."""

import functools
import logging
from collections.abc import Iterator
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.checks import Problem
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.ids import ID_LENGTH
from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.errors import CkGenError, Location, errors_at
from ck_gen.io.digests import fingerprint
from ck_gen.io.formats import Format
from ck_gen.io.paths import StrPath
from ck_gen.io.tables import CsvRow, read_rows
from ck_gen.loading.loader import load
from ck_gen.workload.shape_lists import shape_in
from ck_gen.workload.tuned import (
    Choice,
    TunedRow,
    TunedTable,
    question,
    requirements_of,
    section_key,
    type_and_layout,
)

FORMAT = Format("ck-gen-tuned", version=2)
_REQUIRED_COLUMNS = (("arch", "M", "N", "K", "id"), ("arch", "N", "C", "K", "id"))
# Earlier releases wrote rows that break these rules, and their tables must still open.
_PASSED_OVER = ("size", "stride", "split-k", "epilogue", "permute")

log = logging.getLogger(__name__)


def load_tuned(path: StrPath, catalog: Catalog | None = None) -> TunedTable:
    """The rows for the catalog's GPU; by default, for CK's library on the file's GPU.

    The result is cached until the file changes.
    """
    return _load(Path(path), fingerprint(path), catalog)


@functools.lru_cache(maxsize=32)
def _load(path: Path, content: str, catalog: Catalog | None) -> TunedTable:
    """`content` is only part of the cache's key."""
    if catalog is None:
        catalog = load(arch=only_gpu(path))
    rows, problems = _read(path, catalog)
    if errors := [problem for problem in problems if problem.rule not in _PASSED_OVER]:
        first, *others = errors
        more = f" (and {len(others)} more; see ck-gen check)" if others else ""
        raise CkGenError(first.message + more, first.location)
    for problem in problems:
        log.warning("%s: lookups pass over this row: %s", problem.location, problem.message)
    return TunedTable(catalog.gpu, tuple(rows))


def check_tuned(path: StrPath, catalog: Catalog) -> list[Problem]:
    """The unknown ids, unsupported shapes and conflicts among the rows for the catalog's GPU."""
    _, problems = _read(Path(path), catalog)
    return problems


def gpus_in(path: StrPath) -> list[str]:
    names = list(dict.fromkeys(gpu.name for gpu, _ in stored_rows(Path(path))))
    if not names:
        raise CkGenError("has no rows", Location(str(path)))
    return names


def only_gpu(path: StrPath) -> str | None:
    first, *others = gpus_in(path)
    return None if others else first


def stored_rows(path: Path) -> Iterator[tuple[Gpu, CsvRow]]:
    for row in read_rows(path, _REQUIRED_COLUMNS):
        with errors_at(row.location):
            FORMAT.check_version(row.number("version", default=1))
            if row.has("splitK"):  # aiter's column of that name holds an exponent
                raise CkGenError("name the column splitK split_k, and give it the number of parts")
            if not row.text("arch"):
                raise CkGenError("arch must name a GPU, but is empty")
            gpu = find_gpu(row.text("arch"))
        yield gpu, row


def is_fallback(row: CsvRow) -> bool:
    return all(row.text(size) in ("", "*") for size in "MNK")


def _read(path: Path, catalog: Catalog) -> tuple[list[TunedRow], list[Problem]]:
    rows, problems = [], []
    first_choices: dict[object, tuple[Choice, int]] = {}
    needs_of = functools.cache(lambda id_: requirements_of(catalog[id_], catalog.gpu))
    for gpu, row in stored_rows(path):
        if gpu != catalog.gpu:
            continue
        report = functools.partial(Problem, row.location, row.text("id"))
        try:
            entry = _entry(row, catalog)
            requirements = needs_of(entry.id)
            shape = None if is_fallback(row) else shape_in(row, with_strides=False)
            units = row.number("cu_num", "compute_units", default=0)
        except CkGenError as error:
            problems.append(report("row", error.message))
            continue
        if refusal := requirements.why_not(shape) if shape else requirements.fault:
            message = f"the instance can't run {shape or 'anything'}: {refusal.message}"
            problems.append(report(refusal.rule, message))
        choice = Choice(entry.id, shape.gemm.split_k if shape else 1)
        key = (question(shape, entry), units) if shape else entry.id
        this_row = choice, row.location.line
        first_choice, line = this_row if refusal else first_choices.setdefault(key, this_row)
        if line == row.location.line:
            rows.append(TunedRow(shape, entry))
            rows[-1].compute_units = units
        elif first_choice != choice:
            message = f"line {line} makes another choice for this shape, type and layout"
            problems.append(report("conflict", message))
    if not rows and not problems:
        others = ", ".join(gpus_in(path))
        raise CkGenError(f"has rows for {others}, not {catalog.gpu.name}", Location(str(path)))
    return rows, problems


def _entry(row: CsvRow, catalog: Catalog) -> Entry:
    id_ = row.text("id")
    if len(id_.rpartition("_")[2]) != ID_LENGTH:  # a start may come to mean another instance
        raise CkGenError(f"'{id_}' is no whole id; if a spreadsheet changed it, write the name")
    entry = catalog[id_]
    dtype, layout = type_and_layout(entry)
    stated = row.text("dtype") or dtype, row.text("layout") or layout
    if section_key(*stated) != section_key(dtype, layout):
        raise CkGenError(f"{id_} is for {dtype} {layout}, not for {' '.join(stated)}")
    return entry
