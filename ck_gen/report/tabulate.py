"""Rows as aligned text or as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence

Cells = Sequence[object]


def text_table(header: Cells, rows: Iterable[Cells], width: int | None = None) -> str:
    """Columns without content are dropped, and the widest are cut until all fit in `width`."""
    columns = [
        [str(cell) for cell in column]
        for column in zip(header, *rows, strict=True)
        if any(cell != "" for cell in column[1:])
    ]
    widths = [max(map(len, column)) for column in columns]
    while width and sum(widths) + 2 * (len(widths) - 1) > width and max(widths[1:], default=0) > 6:
        widths[widths.index(max(widths[1:]), 1)] -= 1  # the first column is the key: never cut
    lines = (
        "  ".join(map(_fit, row, widths)).rstrip() + "\n" for row in zip(*columns, strict=True)
    )
    return "".join(lines)


def _fit(cell: str, width: int) -> str:
    if len(cell) <= width:
        return cell.ljust(width)
    return cell[: width // 2] + "…" + cell[len(cell) - (width - 1) // 2 :]


def csv_table(header: Cells, rows: Iterable[Cells]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_as_text(cell) for cell in row] for row in (header, *rows))
    return text.getvalue()


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
