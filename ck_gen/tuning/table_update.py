"""Put new measurements into a tuned table, and keep its other rows."""

from collections.abc import Sequence
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.io.tables import row_of
from ck_gen.problems.kinds import all_kinds
from ck_gen.problems.signature_text import parse_signature
from ck_gen.shapes.rows import size_columns
from ck_gen.tuning.stored_table import StoredRow, StoredTable, stored_row
from ck_gen.tuning.table import row_key
from ck_gen.tuning.table_rows import Cells


def rows_of_table(path: Path) -> Sequence[StoredRow]:
    """None for a file that is missing or empty. Any other file must be a tuned table."""
    if not path.is_file() or not path.stat().st_size:
        return []
    try:
        rows = StoredTable.read(path).rows
        for row in rows:
            _key(row)
    except CkGenError as error:
        message = f"tune adds to the table that is there, but can't read it: {error.message}"
        raise CkGenError(message, error.location or Location(str(path))) from None
    return rows


def updated(path: Path, measured: Sequence[Cells]) -> list[Cells]:
    """A measured row replaces the one for the same card, shape, type and layout."""
    # A driver that an earlier release built has rows of version 2, which don't say so.
    measured = [{"version": 2, **cells} for cells in measured]
    new = {_key(stored_row(row_of(cells, Location(str(path))))) for cells in measured}
    kept = [row for row in rows_of_table(path) if _key(row) not in new]
    return [*map(_cells, kept), *measured]


def _key(row: StoredRow) -> tuple[object, ...]:
    if not (shape := row.shape()):
        return row.gpu.name, row.id
    stated = parse_signature(
        shape.op, row.cells.text("dtype"), row.cells.text("layout"), row.gpu.fp8
    )
    return row.gpu.name, row.compute_units, row_key(shape, stated)


def _cells(row: StoredRow) -> Cells:
    spelling = {name.lower(): name for name in size_columns()} | {"compute_units": "cu_num"}
    for kind in all_kinds():
        spelling |= kind.shape.column_synonyms
    pairs = zip(row.cells.header.names, row.cells.cells, strict=False)
    return {spelling.get(name, name): cell for name, cell in pairs if cell.strip()} | {
        "version": row.version
    }
