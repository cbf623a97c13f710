"""A cell with a range or a list of sizes, such as the token counts that a server meets."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from ck_gen.errors import CkGenError, errors_at
from ck_gen.io.tables import CsvRow
from ck_gen.shapes.rows import class_of

COLUMNS = ("M", "N", "K", "token")
MOST_SHAPES_OF_A_ROW = 10_000
_NUMBER = "[1-9][0-9]{0,9}"
_RANGE = re.compile(rf"({_NUMBER})(?:(?:\.\.\.?|…)({_NUMBER})(?::({_NUMBER}))?)?")
_SEPARATOR = re.compile(r"\s*[,;|]\s*|\s+")
# A spreadsheet writes one number so: 16,384 or 16 384, and in some countries 16,5.
_ONE_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,3}[,\s][0-9]{3}(?![0-9])|^[0-9]+,[0-9]+$")
_HINT = "a size such as 16384, a list such as [1, 24, 100], or a range such as 1..8192 or 8..64:8"


def rows_for_each_size(row: CsvRow) -> Iterator[CsvRow]:
    """Every combination, if several cells have more than one size."""
    with errors_at(row.location):
        names = [name for name in COLUMNS if _is_several(row.text(name))]
        lists = {n: _sizes(n, row.text(n)) for n in names if n in class_of(row).columns}
        _require_few(math.prod(map(len, lists.values())))
    for sizes in itertools.product(*lists.values()):
        yield row.with_cells(dict(zip(lists, map(str, sizes), strict=True))) if lists else row


def _is_several(text: str) -> bool:
    """A whole number may have a fraction of zeros."""
    return not re.fullmatch(r"[0-9]*([.,]00?)?", text)


def _sizes(name: str, text: str) -> list[int]:
    inner = text[1:-1] if text[0] + text[-1] == "[]" else text
    inner = re.sub(r" ?(\.\.\.?|…|:) ?", r"\1", " ".join(inner.split()))
    parts = [_RANGE.fullmatch(part) for part in _SEPARATOR.split(inner.strip())]
    if not all(parts):
        raise CkGenError(f"{name} must be {_HINT}, not {text[:40]!r}")
    if text[0] != "[" and (number := _ONE_NUMBER.search(text)):
        raise CkGenError(
            f"{number[0]!r} in {name} may be one number or two; write a number in plain digits, or "
            "put [ ] around a list"
        )
    sizes: dict[int, None] = {}
    for part in filter(None, parts):
        first, last, step = int(part[1]), int(part[2] or part[1]), int(part[3] or 0)
        if last < first:
            raise CkGenError(f"the range {part[0]} of {name} must start with its smaller end")
        sizes |= dict.fromkeys((*_steps(first, last, step), last))
        _require_few(len(sizes))
    return list(sizes)


def _steps(first: int, last: int, step: int) -> Sequence[int]:
    """Without a step, each size is twice the one before."""
    if not step:
        return [first << doublings for doublings in range((last // first).bit_length())]
    _require_few(len(sizes := range(first, last, step)))
    return sizes


def _require_few(count: int) -> None:
    if count > MOST_SHAPES_OF_A_ROW:
        raise CkGenError(f"a row may stand for at most {MOST_SHAPES_OF_A_ROW:,} shapes")
