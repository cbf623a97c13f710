"""Rows as aligned text or as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

Cells = Sequence[object]

_GAP = "  "
_NARROWEST_CUT = 6


def text_table(header: Cells, rows: Iterable[Cells], width: int | None = None) -> str:
    """Columns without content are dropped, and the widest are cut until all fit in `width`."""
    columns = []
    for heading, *cells in zip(header, *rows, strict=True):
        if any(cell != "" for cell in cells):
            columns.append([str(heading), *map(str, cells)])
    widths = [max(map(len, column)) for column in columns]
    if width and columns:
        widths = _narrowed(widths, width)
    lines = []
    for row in zip(*columns, strict=True):
        lines.append(_GAP.join(map(_fit, row, widths)).rstrip() + "\n")
    return "".join(lines)


def _narrowed(widths: list[int], total: int) -> list[int]:
    """The first column identifies a row, so it is never cut."""
    first, *rest = widths
    room = total - first - len(_GAP) * len(rest)
    while rest and sum(rest) > room and max(rest) > _NARROWEST_CUT:
        rest[rest.index(max(rest))] -= 1
    return [first, *rest]


def _fit(cell: str, width: int) -> str:
    """Pad a cell, or cut out its middle."""
    if len(cell) <= width:
        return cell.ljust(width)
    head = width // 2
    tail = width - head - 1
    return cell[:head] + "…" + cell[len(cell) - tail :]


def csv_table(header: Cells, rows: Iterable[Cells]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow([_as_text(cell) for cell in row])
    return text.getvalue()


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
