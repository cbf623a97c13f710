"""Read tables as people and spreadsheets save them."""

import csv
import functools
import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.errors import CkGenError, Location, counted
from ck_gen.io.text import read_lines

_DELIMITERS = ",;\t"
MOST_TITLE_LINES = 50
_LONGEST_HEADER = 65536
# A spreadsheet's errors, such as #REF! and #N/A, start like a comment but stand for a value.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
# A label such as `#2 output` is not a comment either, if its row has all the cells.
_NUMBERED_LABEL = re.compile(r"#\d+ +[A-Za-z]")
# `# M,N,K` is a header, but `# columns: M,N,K` is a remark about one.
_REMARK = re.compile(r"#\s*\w+:?\s+\w")
# Three zeros after a point may be a thousand, so they don't pass as a fraction.
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,18})(?:[.,]00?)?")


log = logging.getLogger(__name__)


class _Header:
    """The line that names the columns."""

    def __init__(self, line_number: int, delimiter: str, names: list[str]) -> None:
        self.line_number = line_number
        self.delimiter = delimiter
        self.names = names
        self.places = {name: place for place, name in enumerate(names)}
        self.repeated = {name for name, count in Counter(names).items() if count > 1}

    def is_repeated_in(self, cells: Sequence[str], first_text: str) -> bool:
        """Whether a row is this header again, as where one table was appended to another."""
        return _normal_name(first_text) in self.places and _column_names(cells) == self.names


class CsvRow(NamedTuple):
    header: _Header
    cells: list[str]
    location: Location

    def has(self, *names: str) -> bool:
        return any(_normal_name(name) in self.header.places for name in names)

    def text(self, *names: str) -> str:
        """The first cell with content under one of these names."""
        for name in names:
            column = _normal_name(name)
            if column in self.header.repeated:
                raise CkGenError(f"two columns are named {name}; rename one", self.location)
            place = self.header.places.get(column)
            if place is not None and (text := self.cells[place].strip()):
                return text
        return ""

    def without(self, *names: str) -> "CsvRow":
        """The row with these cells empty."""
        return self.with_cells(dict.fromkeys(names, ""))

    def with_cells(self, changes: Mapping[str, str]) -> "CsvRow":
        new = {_normal_name(name): cell for name, cell in changes.items()}
        pairs = zip(self.header.names, self.cells, strict=False)
        return self._replace(cells=[new.get(name, cell) for name, cell in pairs])

    def number(self, *names: str, default: int | None = None) -> int:
        text = self.text(*names)
        if whole := _WHOLE_NUMBER.fullmatch(text):
            return int(whole[1])
        if not text and default is not None:
            return default
        found = f"not {text[:40]!r}" if text else "but is empty"
        raise CkGenError(f"{names[0]} must be a whole number in digits, {found}", self.location)


def row_of(cells: Mapping[str, object], location: Location) -> CsvRow:
    """A row that is yet to be written, as it will be read."""
    header = _Header(0, ",", _column_names(list(cells)))
    return CsvRow(header, list(map(str, cells.values())), location)


def read_rows(path: Path, column_sets: Sequence[Collection[str]]) -> Iterator[CsvRow]:
    """The rows below the first line that has every column of one of these sets."""
    return rows_in(read_lines(path), column_sets, path)


def has_header(lines: Iterable[str], column_sets: Sequence[Collection[str]]) -> bool:
    return _find_header(iter(lines), column_sets) is not None


def rows_in(
    lines: Iterator[str], column_sets: Sequence[Collection[str]], path: Path
) -> Iterator[CsvRow]:
    header = _find_header(lines, column_sets)
    if header is None:
        choices = "; or ".join(", ".join(columns) for columns in column_sets)
        raise CkGenError(f"found no header row with the columns {choices}", Location(str(path)))
    commented_out = []
    width = len(header.names)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)

    def here() -> Location:
        return Location(str(path), header.line_number + reader.line_num)

    try:
        for cells in reader:
            first_text = next(filter(None, map(str.strip, cells)), "")
            if not first_text or header.is_repeated_in(cells, first_text):
                continue
            is_whole = len(cells) == width
            if _COMMENT.match(first_text) and not (is_whole and _NUMBERED_LABEL.match(first_text)):
                commented_out += [here()] if is_whole else []
                continue
            if any(cell.strip() for cell in cells[width:]):
                message = f"this row has {len(cells)} cells, but the header has {width}"
                raise CkGenError(message, here())
            missing = [""] * (width - len(cells))
            yield CsvRow(header, cells + missing, here())
    except csv.Error as error:
        raise CkGenError(f"not valid CSV: {error}", here()) from None
    if commented_out:
        rows = counted(len(commented_out), "row")
        log.info("%s: skipped %s with a # at the start, such as this", commented_out[0], rows)


def _find_header(lines: Iterator[str], column_sets: Sequence[Collection[str]]) -> _Header | None:
    wanted = [set(map(_normal_name, columns)) for columns in column_sets]
    for number, line in enumerate(itertools.islice(lines, MOST_TITLE_LINES), 1):
        if _REMARK.match(line) and "\t" not in line:
            continue
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter))
            names = _column_names(cells)
            if any(columns.issubset(names) for columns in wanted):
                return _Header(number, delimiter, names)
    return None


def _column_names(cells: Sequence[str]) -> list[str]:
    return [_normal_name(cell.strip(' \t\r\n"#\ufeff')) for cell in cells]


@functools.lru_cache(maxsize=256)
def _normal_name(name: str) -> str:
    return re.sub("[ -]", "_", name.lower())
