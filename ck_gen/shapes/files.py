"""Read the files that list problem sizes. See docs/workloads.md."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import StrPath, as_list
from ck_gen.io.tables import MOST_TITLE_LINES, has_header, rows_in
from ck_gen.io.text import read_lines
from ck_gen.problems.shape import Shape, merged
from ck_gen.shapes.aiter_columns import dtype_in
from ck_gen.shapes.logs import TOOLS, shapes_in_log
from ck_gen.shapes.ranges import rows_for_each_size
from ck_gen.shapes.rows import required_columns, shape_in
from ck_gen.shapes.skipped import Skipped

_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum|average|mean", re.IGNORECASE)

log = logging.getLogger(__name__)


def read_shapes(path: StrPath | Iterable[StrPath]) -> list[Shape]:
    """The shapes in tables and logs, in their order."""
    return [shape for name in as_list(path) for shape in _read_file(Path(name))]


def _read_file(path: Path) -> list[Shape]:
    rest = read_lines(path)
    first_lines = list(itertools.islice(rest, MOST_TITLE_LINES))
    lines, skipped = itertools.chain(first_lines, rest), Skipped()
    is_table = _is_table(first_lines, path)
    if is_table:
        shapes = list(_in_table(lines, path, skipped))
    else:
        shapes = merged(shapes_in_log(lines, path, skipped))
    skipped.report("line")
    if shapes:
        return shapes
    if is_table or skipped:
        raise CkGenError("lists no shape", Location(str(path)))
    headers = "; or ".join(map(", ".join, required_columns()))
    raise CkGenError(
        f"found no header row with the columns {headers}; and no line of {TOOLS}",
        Location(str(path)),
    )


def _is_table(first_lines: list[str], path: Path) -> bool:
    """The BLAS benchmarks answer each command with a table, whose m and n are column-major."""
    if has_header(first_lines, [("M", "N", "K", "transB")]):
        if any(shapes_in_log(first_lines, path, Skipped())):
            return False
        log.warning("%s: transA and transB are ignored, and M and N are taken as row-major", path)
    return has_header(first_lines, required_columns())


def _in_table(lines: Iterator[str], path: Path, skipped: Skipped) -> Iterator[Shape]:
    for row in rows_in(lines, required_columns(), path):
        if any(_TOTAL.fullmatch(cell.strip()) for cell in row.cells[:2]):
            skipped.add("a total", row.location)
            continue
        if not (calls := row.number("calls", "call_count", default=1)):
            skipped.add("it has no calls", row.location)
            continue
        dtype, layout = dtype_in(row), row.text("layout")
        name = "" if "name" in row.header.repeated else row.text("name")
        for single in rows_for_each_size(row):
            yield shape_in(single, dtype=dtype, layout=layout, calls=calls, name=name)
