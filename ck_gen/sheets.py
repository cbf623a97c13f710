"""Read tables as people and spreadsheets save them."""

import csv
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen import stored
from ck_gen.errors import CkGenError, Location

_DELIMITERS = ",;\t"
_MOST_TITLE_LINES = 50
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error, such as #REF!
# Three zeros after a point may be a thousand, so they don't pass as a fraction.
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,18})(?:[.,]00?)?")


class Row(NamedTuple):
    columns: dict[str, int]
    """The place of each column by its plain name; -1 if two have that name."""
    cells: list[str]
    location: Location

    def has(self, *names: str) -> bool:
        return any(_plain(name) in self.columns for name in names)

    def text(self, *names: str) -> str:
        """The first cell with content under one of these names."""
        for name in names:
            place = self.columns.get(_plain(name))
            if place == -1:
                raise CkGenError(f"two columns are named {name}; rename one", self.location)
            if place is not None and (text := self.cells[place].strip()):
                return text
        return ""

    def number(self, *names: str, default: int | None = None) -> int:
        text = self.text(*names)
        if whole := _WHOLE_NUMBER.fullmatch(text):
            return int(whole[1])
        if text or default is None:
            found = f"not {text[:40]!r}" if text else "but is empty"
            raise CkGenError(f"{names[0]} must be a whole number in digits, {found}", self.location)
        return default


def read_rows(path: Path, layouts: Sequence[Collection[str]]) -> Iterator[Row]:
    """The rows below the first line that has every column of one of these layouts."""
    with stored.open_text(path) as lines:
        skipped, delimiter, names = _find_header(lines, layouts, path)
        columns = {name: -1 if names.count(name) > 1 else at for at, name in enumerate(names)}
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                where = Location(str(path), skipped + reader.line_num)
                first = next(filter(None, map(str.strip, cells)), "#")
                if _COMMENT.match(first) or (_plain(first) in columns and _names(cells) == names):
                    continue  # blank, a comment, or the header of a table that was appended
                if any(map(str.strip, cells[len(names) :])):
                    message = f"this row has {len(cells)} cells, but the header has {len(names)}"
                    raise CkGenError(message, where)
                yield Row(columns, cells + [""] * (len(names) - len(cells)), where)
        except csv.Error as error:
            where = Location(str(path), skipped + reader.line_num)
            raise CkGenError(f"not valid CSV: {error}", where) from None


def _names(cells: Sequence[str]) -> list[str]:
    return [_plain(cell.strip(' \t\r\n"#\ufeff')) for cell in cells]


@functools.lru_cache(maxsize=256)
def _plain(name: str) -> str:
    return re.sub("[ -]", "_", name.lower())


def _find_header(
    lines: Iterator[str], layouts: Sequence[Collection[str]], path: Path
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, _MOST_TITLE_LINES), 1):
        is_remark = re.match(r"#\s*\w+:?\s+\w", line) and "\t" not in line  # unlike `# M,N,K`
        for delimiter in "" if is_remark else _DELIMITERS:
            names = _names(next(csv.reader([line[:65536]], delimiter=delimiter)))
            if any({*map(_plain, layout)} <= {*names} for layout in layouts):
                return number, delimiter, names
    wanted = "; or ".join(", ".join(layout) for layout in layouts)
    raise CkGenError(f"found no header row with the columns {wanted}", Location(str(path)))
