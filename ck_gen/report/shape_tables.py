"""Shapes and tuned tables as CSV."""

from collections.abc import Iterable, Mapping, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.problems.shape import Shape, merged
from ck_gen.report.tabulate import csv_table
from ck_gen.shapes.rows import size_columns
from ck_gen.tuning.ranking import Ranked
from ck_gen.tuning.table_rows import Cells, cells_of_table, first_choices

# Every table starts so, whatever its kinds of problem.
_FIRST_COLUMNS = ("version", "arch", "M", "N", "K", "B", "split_k", "id", "dtype", "layout", "op")


def shapes_csv(shapes: Iterable[Shape]) -> str:
    """A table that `read_shapes` and `--shapes` take."""
    others = ("dtype", "layout", "calls", "op")
    rows = [
        shape.cells()
        | {name: getattr(shape, name) for name in others}
        | ({"name": shape.name} if shape.name else {})
        for shape in merged(shapes)
    ]
    return _table([*size_columns(), *others, "name"], rows)


def tuned_csv(catalog: Catalog, ranking: Iterable[Ranked]) -> str:
    """A tuned table of the first candidates, and of the catalog's fallbacks."""
    return tuned_text(cells_of_table(first_choices(catalog, list(ranking))))


def tuned_text(rows: Sequence[Cells]) -> str:
    rows = [dict.fromkeys(_FIRST_COLUMNS, "") | row for row in rows]
    own = *_FIRST_COLUMNS, "cu_num", *size_columns(), "us", "folder", "source"
    own += "f32_parts", "f32_id", "f32_us", "instance", "f32_instance"
    # A row that `tune` keeps may have columns of the user's.
    return _table(list(dict.fromkeys((*own, *(name for row in rows for name in row)))), rows)


def _table(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> str:
    used = [name for name in columns if not rows or any(name in row for row in rows)]
    return csv_table(used, ([row.get(name, "") for name in used] for row in rows))
