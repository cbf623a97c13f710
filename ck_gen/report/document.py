"""A report of several tables, as text, CSV or JSON. `diff` and `trace` both make one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ck_gen.io.formats import Format
from ck_gen.report.tabulate import csv_table, text_table

_ROWS_IN_SHORT = 20


class Section(NamedTuple):
    key: str
    rows: Sequence[Mapping[str, object]]
    columns: Sequence[str]
    """Those that the text shows. A list in a cell takes a line for each member."""
    is_detail: bool = False
    """Whether the text shows it only when all rows are asked for."""


class Document(NamedTuple):
    format: Format
    overview: Mapping[str, object]
    headline: str
    sections: Sequence[Section]

    def render(self, format_: str, *, all_rows: bool = False, width: int | None = None) -> str:
        if format_ == "json":
            lists = {section.key: section.rows for section in self.sections}
            return self.format.dumps({"overview": self.overview, **lists})
        if format_ == "csv":
            rows = [{"section": "overview", **self.overview}]
            rows += [{"section": s.key, **row} for s in self.sections for row in s.rows]
            header = list(
                dict.fromkeys(k for row in rows for k in row if not isinstance(row[k], dict))
            )
            return csv_table(header, ([_in_one_cell(row.get(k)) for k in header] for row in rows))
        shown = (s for s in self.sections if s.rows and (all_rows or not s.is_detail))
        return "\n".join([f"{self.headline}\n", *(_text(s, all_rows, width) for s in shown)])


def _members(cell: object) -> list[object]:
    return cell if isinstance(cell, list) else ["" if cell is None else cell]


def _in_one_cell(cell: object) -> object:
    return " ".join(map(str, cell)) if isinstance(cell, list) else _members(cell)[0]


def _text(section: Section, all_rows: bool, width: int | None) -> str:
    rows = section.rows if all_rows else section.rows[:_ROWS_IN_SHORT]
    lines = []
    for row in rows:
        cells = [_members(row.get(column)) for column in section.columns]
        for line in range(max(map(len, cells))):
            lines.append([members[line] if line < len(members) else "" for members in cells])
    hidden = len(section.rows) - len(rows)
    more = f"and {hidden:,} more; --rows shows all\n" if hidden else ""
    return f"{section.key.replace('_', ' ')}:\n{text_table(section.columns, lines, width)}{more}"
