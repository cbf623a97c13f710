"""Look up the ids of a stored table, and check its rows."""

import functools
import logging
import re
from pathlib import Path
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.checks import Finding
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.ids import ID_LENGTH
from ck_gen.ck.names import CONV_LAYOUTS, GEMM_LAYOUTS
from ck_gen.errors import CkGenError, Location
from ck_gen.families.shared.family import Family
from ck_gen.io.digests import fingerprint
from ck_gen.io.paths import StrPath
from ck_gen.loading.sources import Sources
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature
from ck_gen.problems.signature_text import normal_dtype, parse_signature
from ck_gen.tuning.parts import Parts
from ck_gen.tuning.stored_table import StoredRow, StoredTable
from ck_gen.tuning.table import TunedRow, TunedTable
from ck_gen.tuning.table_sources import with_instances_of

# Earlier releases wrote rows that break these rules, and their tables must still open.
_PASSED_OVER = ("size", "stride", "split-k", "epilogue", "permute")
log = logging.getLogger(__name__)


def load_tuned(path: StrPath, catalog: Catalog | None = None) -> TunedTable:
    """The rows for the catalog's GPU. Without a catalog, the table's instances are read for it.

    The result is cached until the file changes.
    """
    if not Path(path).is_file():
        return _load.__wrapped__(Path(path), None, catalog)
    units = catalog.gpu.compute_units if catalog is not None else None
    return _load(Path(path), (fingerprint(path), units), catalog)


@functools.lru_cache(maxsize=32)
def _load(path: Path, state: object, catalog: Catalog | None) -> TunedTable:
    """`state` is only part of the cache's key."""
    stored = StoredTable.read(path)
    if catalog is None:
        catalog = with_instances_of(stored, Sources(arch=stored.only_gpu))
    return tuned_table(stored, catalog)


def tuned_table(stored: StoredTable, catalog: Catalog) -> TunedTable:
    rows, findings = checked_rows(stored, catalog)
    if errors := [finding for finding in findings if finding.rule not in _PASSED_OVER]:
        first, *others = errors
        more = f" (and {len(others)} more; see ck-gen check)" if others else ""
        raise CkGenError(first.message + more, first.location)
    for finding in findings:
        log.warning("%s: lookups pass over this row: %s", finding.location, finding.message)
    table = TunedTable(catalog.gpu, tuple(rows), catalog)
    ids = table.ids
    return attrs.evolve(table, catalog=catalog.keep(lambda entry: entry.id in ids))


def check_tuned(path: StrPath, catalog: Catalog) -> list[Finding]:
    """The unknown ids, unsupported shapes and conflicts among the rows for the catalog's GPU."""
    _, findings = checked_rows(StoredTable.read(path), catalog)
    return findings


def checked_rows(stored: StoredTable, catalog: Catalog) -> tuple[list[TunedRow], list[Finding]]:
    reader = _RowReader(catalog)
    rows, findings = [], []
    first_rows: dict[object, tuple[TunedRow, StoredRow]] = {}
    # `tune` may have measured a row anew under a more exact type, so later versions come first.
    for cells in sorted(stored.rows_for(catalog.gpu), key=lambda row: -row.version):
        report = functools.partial(Finding, cells.cells.location, cells.id)
        try:
            row = reader.read(cells)
        except CkGenError as error:
            findings.append(report("row", error.message))
            continue
        if refusal := row.refusal_in_pieces:
            message = f"the instance can't run {cells.shape() or 'anything'}: {refusal.message}"
            findings.append(report(refusal.rule, message))
            rows.append(row)
            continue
        key = (row.shape, row.signature, row.compute_units) if row.shape else row.entry.id
        first, its_cells = first_rows.setdefault(key, (row, cells))
        if first is row:
            rows.append(row)
        elif first != row and its_cells.version == cells.version:
            line = its_cells.cells.location.line
            message = f"line {line} makes another choice for this shape, type and layout"
            findings.append(report("conflict", message))
    reader.report_new_types()
    return rows, findings


class _RowReader:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._gpu = catalog, catalog.gpu
        self._requirements: dict[str, Requirements[Any]] = {}
        self._new_types: dict[tuple[str, str], Location] = {}

    def read(self, stored: StoredRow) -> TunedRow:
        entry = self._entry(stored)
        if not (entry.typed and entry.signature):
            raise CkGenError(f"{entry.id} has no family, so no tuned table can hold it")
        self._check_stated(stored, entry.signature)
        if entry.id not in self._requirements:
            self._requirements[entry.id] = entry.typed.requirements(self._gpu)
        shape = stored.shape()
        return TunedRow(
            shape.packed() if shape else None,
            entry,
            entry.signature,
            self._requirements[entry.id],
            (shape.requested_split_k if shape else None) or 1,
            stored.compute_units,
            self._parts(stored, entry.typed, shape),
            stored.time("us"),
            stored.time("f32_us"),
        )

    def _parts(self, stored: StoredRow, kernel: Family, shape: Shape | None) -> Parts | None:
        own = stored.for_parts()
        if not (own and shape):
            if own or stored.cells.text("f32_parts"):
                raise CkGenError("f32_parts and f32_id go together, in a row with sizes")
            return None
        if own.cells.text("instance") and not self._catalog.has_id(own.id):
            return None  # the caller's catalog may be CK's alone, and the row does without parts
        entry, count = self._entry(own), stored.cells.number("f32_parts")
        if not (entry.typed and entry.signature) or entry.signature != kernel.signature_of_parts():
            raise CkGenError(f"{entry.id} doesn't compute the f32 parts of {stored.id}")
        if count < 1:
            raise CkGenError("f32_parts must be at least 1")
        if refusal := entry.typed.requirements(self._gpu).why_not_parts(shape, count):
            raise CkGenError(f"{entry.id} can't run {shape} in {count} parts: {refusal.message}")
        return Parts(entry, count)

    def _entry(self, stored: StoredRow) -> Entry:
        if len(stored.id.rpartition("_")[2]) != ID_LENGTH:  # a start may come to mean another
            raise CkGenError(
                f"'{stored.id}' is not a whole id; if a spreadsheet changed it, write the name"
            )
        try:
            return self._catalog[stored.id]
        except CkGenError as error:
            origin = stored.cells.text("source", "folder")
            hint = (
                f"the row says that it is in {origin}"
                if origin
                else "if it is one of yours, name its SOURCE"
            )
            raise CkGenError(f"{error.message}; {hint}") from None

    def _check_stated(self, stored: StoredRow, own: Signature) -> None:
        if (op := stored.cells.text("op").lower()) not in ("", own.op):
            raise CkGenError(f"{stored.id} is for the op {own.op}, not for {op}")
        dtype = own.dtype_on(self._gpu)
        text = stored.cells.text("dtype") or dtype
        stated = parse_signature(
            own.op, text, stored.cells.text("layout") or own.layout, self._gpu.fp8
        )
        if stated == own:
            return
        if stored.version < 3 and stated.layout == own.layout and _says_less(text, own):
            self._new_types.setdefault((text, dtype), stored.cells.location)
            return
        raise CkGenError(f"{stored.id} is for {dtype} {own.layout}, not for {text} {stated.layout}")

    def report_new_types(self) -> None:
        for (old, new), location in self._new_types.items():
            log.warning("%s: the type %s is now %s; look the row up by that", location, old, new)


def _says_less(text: str, own: Signature) -> bool:
    """Until version 2, a type left out B's block size, some precisions, and the kind of fp8."""

    def words(dtype: str) -> set[str]:
        return set(re.split("[+/&]", without_fp8_kind(normal_dtype(dtype)).lower()))

    needed = words(f"{own.a.dtype}/{own.b.dtype}/{own.c.dtype}+{own.epilogue.name}")
    possible = {re.sub(r"^[ab]_op:|(?<=permute_b)\d+", "", word) for word in words(own.dtype)}
    layouts = {name.lower() for name in (*GEMM_LAYOUTS.names, *CONV_LAYOUTS.names)}
    return needed - {"passthrough"} <= words(text) <= possible | layouts | {"permute_a"}
