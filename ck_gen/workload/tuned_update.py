"""Put new measurements into a tuned table, and keep its other rows."""

from collections.abc import Sequence
from pathlib import Path

from ck_gen.ck.gpus import find_gpu
from ck_gen.errors import CkGenError, Location
from ck_gen.io.tables import CsvRow, row_of
from ck_gen.workload.shape_lists import CONV_CELLS, GEMM_CELLS, shape_in
from ck_gen.workload.tuned import section_key
from ck_gen.workload.tuned_cells import Cells
from ck_gen.workload.tuned_file import is_fallback, stored_rows

_OUR_SPELLING = {name.lower(): name for name in (*GEMM_CELLS, *CONV_CELLS)}
_SYNONYMS = {"compute_units": "cu_num", "kbatch": "split_k"} | dict.fromkeys(
    ("batch", "batch_size", "batch_count"), "B"
)


def rows_of_table(path: Path) -> list[CsvRow]:
    """None for a file that is missing or empty. Any other file must be a tuned table."""
    if not path.is_file() or not path.stat().st_size:
        return []
    try:
        rows = [row for _, row in stored_rows(path)]
        for row in rows:
            _row_key(row)
    except CkGenError as error:
        message = f"tune adds to the table that is there, but can't read it: {error.message}"
        raise CkGenError(message, error.location or Location(str(path))) from None
    return rows


def updated(path: Path, measured: Sequence[Cells]) -> list[Cells]:
    """A measured row replaces the one for the same card, shape, type and layout."""
    new = {_row_key(row_of(cells, Location(str(path)))) for cells in measured}
    kept = [row for row in rows_of_table(path) if _row_key(row) not in new]
    return [*map(_cells, kept), *measured]


def _row_key(row: CsvRow) -> tuple[object, ...]:
    gpu = find_gpu(row.text("arch"))
    if is_fallback(row):
        return gpu.name, row.text("id")
    use = section_key(row.text("dtype"), row.text("layout"))
    units = row.number("cu_num", "compute_units", default=0)
    return gpu.name, units, shape_in(row, with_strides=False).with_split_k(1), use


def _cells(row: CsvRow) -> Cells:
    names = [_SYNONYMS.get(name) or _OUR_SPELLING.get(name, name) for name in row.header.names]
    return {name: cell for name, cell in zip(names, row.cells, strict=False) if cell.strip()}
