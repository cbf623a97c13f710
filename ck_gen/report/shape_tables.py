"""Shapes and tuned tables as CSV."""

from collections.abc import Iterable, Mapping, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.families.shared.shapes import LEADING_DIMENSIONS, Shape, merged
from ck_gen.report.tabulate import csv_table
from ck_gen.workload.ranking import Ranked
from ck_gen.workload.shape_lists import CONV_CELLS, GEMM_CELLS, shape_cells
from ck_gen.workload.tuned_cells import Cells, first_choices

_FIRST_COLUMNS = ("version", "arch", *GEMM_CELLS, "id", "dtype", "layout")
_SINCE_VERSION_2 = ("cu_num", *CONV_CELLS)


def shapes_csv(shapes: Iterable[Shape]) -> str:
    """A table that `read_shapes` and `--shapes` take."""
    rows = [
        {**shape_cells(shape), "dtype": shape.dtype, "layout": shape.layout, "calls": shape.calls}
        for shape in merged(shapes)
    ]
    columns = *GEMM_CELLS, *LEADING_DIMENSIONS, *CONV_CELLS, "dtype", "layout", "calls"
    return _table(columns, rows)


def tuned_csv(catalog: Catalog, ranking: Iterable[Ranked]) -> str:
    """A tuned table of the first candidates, and of the catalog's fallbacks."""
    return tuned_text(first_choices(catalog, list(ranking)))


def tuned_text(rows: Sequence[Cells]) -> str:
    """A table gets the lowest version that holds it, which older releases can read too."""
    version = 2 if any(name in row for row in rows for name in _SINCE_VERSION_2) else 1
    rows = [dict.fromkeys(_FIRST_COLUMNS, "") | row | {"version": version} for row in rows]
    # A row that `tune` keeps may have columns of the user's.
    others = (name for row in rows for name in row)
    return _table(list(dict.fromkeys((*_FIRST_COLUMNS, *_SINCE_VERSION_2, "us", *others))), rows)


def _table(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> str:
    used = [name for name in columns if not rows or any(name in row for row in rows)]
    return csv_table(used, ([row.get(name, "") for name in used] for row in rows))
