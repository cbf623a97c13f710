"""Tuned tables, which name an instance for each GPU and GEMM shape. See docs/formats.md."""

import functools
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog, Entry
from ck_gen.catalog.checks import Problem
from ck_gen.catalog.filters import data_type
from ck_gen.catalog.ids import ID_LENGTH
from ck_gen.catalog.purpose import purpose
from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.errors import CkGenError, Location, UsageError, errors_at
from ck_gen.families.shared.xdl import BatchedGemm, Gemm
from ck_gen.io.digests import fingerprint
from ck_gen.io.formats import Format
from ck_gen.io.paths import StrPath
from ck_gen.io.tables import CsvRow, read_rows
from ck_gen.loading.loader import load
from ck_gen.workload.ranking import Ranked, Ranker
from ck_gen.workload.shapes import GemmShape, gemm_shape, require_shape
from ck_gen.workload.support import Support

FORMAT = Format("ck-gen-tuned", version=1)
COLUMNS = ("version", "arch", "M", "N", "K", "B", "split_k", "id", "dtype", "layout")
_REQUIRED = ("arch", "M", "N", "K", "id")

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    id: str
    split_k: int


class TunedRow(NamedTuple):
    shape: GemmShape | None
    """None for a fallback."""
    entry: Entry


@attrs.frozen
class TunedSection:
    """The rows for one type and layout."""

    dtype: str
    layout: str
    rows: tuple[tuple[GemmShape, str], ...]
    fallbacks: tuple[Entry, ...]
    """Every instance of the section: those of fallback rows first, then in the file's order."""


@attrs.frozen
class TunedTable:
    """The rows of a tuned table for one GPU. Nothing in it can be changed."""

    gpu: Gpu = attrs.field(repr=False)
    rows: tuple[TunedRow, ...] = attrs.field(repr=lambda rows: f"<{len(rows)}>")

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(row.entry.id for row in self.rows)

    def within(self, catalog: Catalog) -> "TunedTable":
        rows = tuple(row for row in self.rows if row.entry in catalog)
        if len(rows) < len(self.rows):
            log.warning("tuned rows left out with their instances: %d", len(self.rows) - len(rows))
        return TunedTable(self.gpu, rows)

    @functools.cached_property
    def sections(self) -> tuple[TunedSection, ...]:
        grouped: dict[tuple[str, str], list[TunedRow]] = defaultdict(list)
        for row in sorted(self.rows, key=lambda row: row.shape is not None):
            grouped[purpose(row.entry)[1:]].append(row)
        return tuple(
            TunedSection(
                *key,
                tuple((row.shape, row.entry.id) for row in rows if row.shape),
                tuple({row.entry.id: row.entry for row in rows}.values()),
            )
            for key, rows in sorted(grouped.items())
        )

    @functools.cached_property
    def _supports(self) -> dict[str, Support]:
        entries = (entry for section in self.sections for entry in section.fallbacks)
        return {entry.id: Support(entry.typed, self.gpu) for entry in entries if entry.typed}

    @functools.cached_property
    def _by_key(self) -> dict[tuple[str, str], TunedSection]:
        return {_key(s.dtype, s.layout, self.gpu): s for s in self.sections}

    def lookup(self, shape: GemmShape, dtype: str, layout: str) -> Choice | None:
        """The row of this shape, else of the nearest M that can run it, else a fallback."""
        require_shape(shape, GemmShape)
        section = self._by_key.get(_key(dtype, layout, self.gpu))
        if section is None:
            return None
        line = shape.n, shape.k, shape.batch
        near = [row for row in section.rows if (row[0].n, row[0].k, row[0].batch) == line]
        near.sort(key=lambda row: (abs(row[0].m - shape.m), -row[0].m))
        choices = [Choice(id_, tuned.split_k) for tuned, id_ in near]
        for choice in (*choices, *(Choice(entry.id, 1) for entry in section.fallbacks)):
            if not self._supports[choice.id].why_not(attrs.evolve(shape, split_k=choice.split_k)):
                return choice
        return None


def _key(dtype: str, layout: str, gpu: Gpu) -> tuple[str, str]:
    """The same for each way of writing a type and layout."""
    types, plus, rest = dtype.partition("+")
    names = [data_type(name, gpu) for name in types.split("/")]
    return (
        "/".join(names if len({*names}) > 1 else names[:1]) + plus + rest
    ).lower(), layout.lower()


def load_tuned(path: StrPath, catalog: Catalog | None = None) -> TunedTable:
    """The rows for the catalog's GPU; by default, for CK's library on the file's GPU.

    The result is cached until the file changes.
    """
    return _load(Path(path), fingerprint(path), catalog)


@functools.lru_cache(maxsize=32)
def _load(path: Path, fingerprint: str, catalog: Catalog | None) -> TunedTable:
    if catalog is None:
        catalog = load(arch=only_gpu(path))
    rows, problems = _read(path, catalog)
    for problem in problems:
        more = f" (and {len(problems) - 1} more; see ck-gen check)" * (len(problems) > 1)
        raise CkGenError(problem.message + more, problem.location)
    return TunedTable(catalog.gpu, tuple(rows))


def check_tuned(path: StrPath, catalog: Catalog) -> list[Problem]:
    """The unknown ids, unsupported shapes and conflicts among the rows for the catalog's GPU."""
    return _read(Path(path), catalog)[1]


def gpus_in(path: StrPath) -> list[str]:
    if names := list(dict.fromkeys(gpu.name for gpu, _ in _rows(Path(path)))):
        return names
    raise CkGenError("has no rows", Location(str(path)))


def only_gpu(path: StrPath) -> str | None:
    first, *others = gpus_in(path)
    return None if others else first


def _rows(path: Path) -> Iterator[tuple[Gpu, CsvRow]]:
    for row in read_rows(path, [_REQUIRED]):
        with errors_at(row.location):
            FORMAT.check_version(row.number("version", default=1))
            if row.has("splitK"):  # aiter's is an exponent
                raise CkGenError("name the column splitK split_k, and give it the number of parts")
            gpu = find_gpu(row.text("arch") or " ")
        yield gpu, row


def _read(path: Path, catalog: Catalog) -> tuple[list[TunedRow], list[Problem]]:
    rows: list[TunedRow] = []
    problems = []
    first: dict[object, tuple[Choice, int]] = {}
    supports: dict[str, Support] = {}
    for row in (row for gpu, row in _rows(path) if gpu == catalog.gpu):
        id_ = row.text("id")
        try:
            shape, entry = _shape_and_entry(row, catalog)
        except CkGenError as error:
            problems.append(Problem(row.location, id_, "row", error.message))
            continue
        if entry.id not in supports:
            assert entry.typed is not None
            supports[entry.id] = Support(entry.typed, catalog.gpu)
        support, choice = supports[entry.id], Choice(entry.id, shape.split_k if shape else 1)
        key = (*purpose(entry)[1:], attrs.evolve(shape, split_k=1) if shape else entry.id)
        if refusal := support.why_not(shape) if shape else support.fault:
            message = f"the instance can't run {shape or 'anything'}: {refusal.message}"
            problems.append(Problem(row.location, id_, refusal.rule, message))
        elif key not in first:
            first[key] = choice, row.location.line
            rows.append(TunedRow(shape, entry))
        elif first[key][0] != choice:
            message = f"line {first[key][1]} makes another choice for this shape, type and layout"
            problems.append(Problem(row.location, id_, "conflict", message))
    if not rows and not problems:
        others = ", ".join(gpus_in(path))
        raise CkGenError(f"has rows for {others}, not {catalog.gpu.name}", Location(str(path)))
    return rows, problems


def _shape_and_entry(row: CsvRow, catalog: Catalog) -> tuple[GemmShape | None, Entry]:
    id_ = row.text("id")
    if len(id_.rpartition("_")[2]) != ID_LENGTH:  # a start may come to mean another instance
        raise CkGenError(f"'{id_}' is no whole id; if a spreadsheet changed it, write the name")
    entry = catalog[id_]
    if not isinstance(entry.typed, Gemm):
        raise CkGenError(f"{id_} is no plain or batched GEMM")
    _, dtype, layout = purpose(entry)
    said = row.text("dtype") or dtype, row.text("layout") or layout
    if _key(*said, catalog.gpu) != _key(dtype, layout, catalog.gpu):
        raise CkGenError(f"{id_} is for {dtype} {layout}, not for {' '.join(said)}")
    is_fallback = all(row.text(size) in ("", "*") for size in "MNK")
    return None if is_fallback else gemm_shape(row), entry


def table_rows(catalog: Catalog, ranking: Sequence[Ranked]) -> Iterator[list[object]]:
    """The cells under `COLUMNS` for each shape's best instances, and then for the fallbacks."""
    rows: dict[object, TunedRow] = {}
    for shape, candidates, _ in ranking:
        if not isinstance(shape, GemmShape):
            raise UsageError("a tuned table holds GEMM shapes only")
        for entry in candidates:
            key = attrs.evolve(shape, split_k=1), purpose(entry)[1:]
            rows.setdefault(key, TunedRow(shape, entry))
    fallbacks = Ranker(catalog).fallbacks(ranked.shape for ranked in ranking)
    fallbacks.sort(key=lambda entry: isinstance(entry.typed, BatchedGemm))
    for tuned, entry in (*rows.values(), *(TunedRow(None, entry) for entry in fallbacks)):
        sizes = tuned.columns().values() if tuned else ["*", "*", "*", "", ""]
        yield [FORMAT.version, catalog.gpu.name, *sizes, entry.id, *purpose(entry)[1:]]
