"""A spec's `[table]`, which lists instances one by one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ck_gen.errors import CkGenError, Location, counted, errors_at

_START_OF_ROWS = re.compile(r"""^[ \t]*(?:table\.)?["']?rows["']?[ \t]*=""", re.MULTILINE)
_TOKEN = re.compile(r"""#.*|"[^"\n]*"|'[^'\n]*'|[][\n]""")


class SpecRow(NamedTuple):
    keywords: dict[str, Any]
    location: Location


def read_table(table: object, text: str, where: Location) -> list[SpecRow]:
    """`text` is the whole spec, and `where` the place of the table in it."""
    with errors_at(where):
        if not isinstance(table, dict) or table.keys() != {"columns", "rows"}:
            raise CkGenError("[table] takes columns and rows, and nothing else")
        columns, rows = table["columns"], table["rows"]
        if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
            raise CkGenError("columns must be a list of fields, each in quotes")
        if repeated := [name for name in columns if columns.count(name) > 1]:
            raise CkGenError(f"the column {repeated[0]} is given twice")
        if not rows or not isinstance(rows, list) or not all(isinstance(r, list) for r in rows):
            raise CkGenError("rows must be a list of lists, one for each instance")
    lines = _lines_of_rows(text)
    found = []
    for values in rows:
        location = where._replace(line=next(lines, where.line))
        if len(values) != len(columns):
            message = f"has {counted(len(values), 'value')} for {counted(len(columns), 'column')}"
            raise CkGenError(f"this row {message}", location)
        found.append(SpecRow(dict(zip(columns, values, strict=True)), location))
    return found


def _lines_of_rows(text: str) -> Iterator[int]:
    """TOML parsers keep no positions, so this looks for each row's opening bracket."""
    start = _START_OF_ROWS.search(text)
    if not start:
        return
    line, depth = text.count("\n", 0, start.end()) + 1, 0
    for token in _TOKEN.findall(text, start.end()):
        line += token == "\n"
        depth += {"[": 1, "]": -1}.get(token, 0)
        if token == "[" and depth == 2:
            yield line
