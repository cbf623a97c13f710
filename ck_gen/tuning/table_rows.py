"""The rows of a tuned table that is to be written."""

import functools
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.io.tables import CsvRow
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature
from ck_gen.tuning.parts import Parts, parts_for
from ck_gen.tuning.ranking import Ranked, Ranker
from ck_gen.tuning.stored_instance import instance_cell
from ck_gen.tuning.stored_table import FORMAT
from ck_gen.tuning.table import TunedRow, TunedTable, row_key
from ck_gen.tuning.table_sources import origin_cells

Cells = dict[str, str | int | float]
"""A row by column. Those that it lacks are empty."""

log = logging.getLogger(__name__)


def cells_of(catalog: Catalog, entry: Entry, shape: Shape | None = None, split_k: int = 1) -> Cells:
    """Without a shape, the row of a fallback."""
    assert entry.signature is not None
    sizes = shape.packed().cells(split_k) if shape else dict.fromkeys("MNK", "*")
    return {
        "version": FORMAT.version,
        "arch": catalog.gpu.name,
        **{name: str(size) for name, size in sizes.items()},
        "id": entry.id,
        "dtype": entry.signature.dtype_on(catalog.gpu),
        "layout": entry.signature.layout,
        "op": entry.signature.op,
        **origin_cells(entry, catalog.context),
    }


def measurement_in(row: CsvRow, time_column: str = "us") -> Cells:
    """What a row of another tool's table says of the card and the time."""
    cells: Cells = {"cu_num": row.number("cu_num", default=0), "us": row.text(time_column)}
    return {name: cell for name, cell in cells.items() if cell}


def parts_cells(parts: Parts | None) -> Cells:
    if not (parts and parts.entry.typed):
        return {}
    instance = instance_cell(parts.entry.typed)
    return {"f32_parts": parts.number, "f32_id": parts.entry.id, "f32_instance": instance}


def candidates_by_row(ranking: Sequence[Ranked]) -> list[tuple[Ranked, list[Entry]]]:
    """Shapes that differ only in their split or their gaps share a row, which suits them all."""
    by_key: dict[object, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for place, ranked in enumerate(ranking):
        for entry in ranked.candidates:
            by_key[row_key(ranked.shape, entry.signature)][place].append(entry)
    rows = []
    for by_place in by_key.values():
        choices = [(ranking[place], entries) for place, entries in by_place.items()]
        splits = {ranked.split_k[best.id] for ranked, (best, *_) in choices}
        rows.append(min(choices, key=_freedom_to_split))
        if len(splits) > 1:
            kept, _ = rows[-1]
            log.warning("a table has one row for %s, so it gets the least split", kept.shape)
    return rows


def _freedom_to_split(choice: tuple[Ranked, list[Entry]]) -> tuple[int, bool, bool]:
    ranked, (best, *_) = choice
    return ranked.split_k[best.id], not ranked.shape.requested_split_k, not ranked.shape.strides


def parts_of_rows(
    catalog: Catalog, rows: Sequence[tuple[Ranked, list[Entry]]]
) -> list[Parts | None]:
    """For the first choice of each row."""
    gpu = next((ranked.gpu for ranked, _ in rows), catalog.gpu)
    chosen = parts_for(catalog, [(best, ranked.shape) for ranked, (best, *_) in rows], gpu)
    return [
        parts if ranked.may_have_parts(best) else None
        for (ranked, (best, *_)), parts in zip(rows, chosen, strict=True)
    ]


def first_choices(catalog: Catalog, ranking: Sequence[Ranked]) -> TunedTable:
    """Each shape's best instances, and then the fallbacks."""
    requirements = functools.cache(lambda entry: entry.typed.requirements(catalog.gpu))

    def row(entry: Entry, shape: Shape | None = None, **choice: Any) -> TunedRow:
        assert entry.signature is not None
        return TunedRow(shape, entry, entry.signature, requirements(entry), **choice)

    chosen = candidates_by_row(ranking)
    rows = [
        row(best, ranked.shape.packed(), split_k=ranked.split_k[best.id], parts=parts)
        for (ranked, (best, *_)), parts in zip(chosen, parts_of_rows(catalog, chosen), strict=True)
    ]
    rows += map(row, fallbacks_for(catalog, (ranked.shape for ranked in ranking)))
    entries = [*(each.entry for each in rows), *(each.parts.entry for each in rows if each.parts)]
    own = attrs.evolve(catalog, entries=tuple(dict.fromkeys(entries)))
    return TunedTable(catalog.gpu, tuple(rows), own)


def cells_of_table(table: TunedTable) -> list[Cells]:
    return [
        cells_of(table.catalog, row.entry, row.shape, row.split_k) | parts_cells(row.parts)
        for row in table.rows
    ]


def fallbacks_for(catalog: Catalog, shapes: Iterable[Shape]) -> list[Entry]:
    fallbacks = Ranker(catalog).fallbacks(shapes)
    _warn_of_mixed_interfaces(fallbacks, catalog.gpu)
    return fallbacks


def _warn_of_mixed_interfaces(fallbacks: Sequence[Entry], gpu: Gpu) -> None:
    """A program calls a table's choice through one interface. Each has one fallback."""
    interfaces: dict[tuple[Signature, str], list[str]] = defaultdict(list)
    for entry in fallbacks:
        assert entry.typed is not None and entry.signature is not None
        variant = entry.typed.requirements(gpu).variant
        interfaces[entry.signature, variant].append(entry.typed.interface)
    for (signature, _), names in interfaces.items():
        if len(names) > 1:
            log.warning(
                "the rows for %s mix %s; --family keeps one", signature, " and ".join(names)
            )
