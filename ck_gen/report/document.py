"""A report of several tables, as text, CSV or JSON. `diff` and `trace` both make one."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ck_gen.io.formats import Format
from ck_gen.report.tabulate import csv_table, text_table

_ROWS_SHOWN_BY_DEFAULT = 20


class Section(NamedTuple):
    key: str
    rows: Sequence[Mapping[str, object]]
    columns: Sequence[str]
    """The columns that the text shows. A list in a cell takes a line for each member."""
    is_detail: bool = False
    """Whether the text shows it only when all rows are asked for."""


class Document(NamedTuple):
    format: Format
    overview: Mapping[str, object]
    headline: str
    sections: Sequence[Section]

    def render(self, format_: str, *, all_rows: bool = False, width: int | None = None) -> str:
        if format_ == "json":
            return self._as_json()
        if format_ == "csv":
            return self._as_csv()
        return self._as_text(all_rows, width)

    def _as_json(self) -> str:
        tables = {section.key: section.rows for section in self.sections}
        return self.format.dumps({"overview": self.overview, **tables})

    def _as_csv(self) -> str:
        """All sections share one table. Nested values fit no cell, so only JSON has them."""
        rows = [{"section": "overview", **self.overview}]
        for section in self.sections:
            rows += [{"section": section.key, **row} for row in section.rows]
        header = []
        for row in rows:
            for column, cell in row.items():
                if column not in header and not isinstance(cell, dict):
                    header.append(column)
        lines = []
        for row in rows:
            lines.append([_in_one_cell(row.get(column)) for column in header])
        return csv_table(header, lines)

    def _as_text(self, all_rows: bool, width: int | None) -> str:
        parts = [f"{self.headline}\n"]
        for section in self.sections:
            if section.rows and (all_rows or not section.is_detail):
                parts.append(_section_text(section, all_rows, width))
        return "\n".join(parts)


def _members(cell: object) -> list[object]:
    if isinstance(cell, list):
        return cell
    return ["" if cell is None else cell]


def _in_one_cell(cell: object) -> object:
    if isinstance(cell, list):
        return " ".join(map(str, cell))
    return "" if cell is None else cell


def _section_text(section: Section, all_rows: bool, width: int | None) -> str:
    rows = section.rows if all_rows else section.rows[:_ROWS_SHOWN_BY_DEFAULT]
    lines: list[Sequence[object]] = []
    for row in rows:
        cells = [_members(row.get(column)) for column in section.columns]
        lines += itertools.zip_longest(*cells, fillvalue="")
    hidden = len(section.rows) - len(rows)
    more = f"and {hidden:,} more; --rows shows all\n" if hidden else ""
    title = section.key.replace("_", " ")
    return f"{title}:\n{text_table(section.columns, lines, width)}{more}"
