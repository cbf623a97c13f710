"""The text of a source, as far as planning the work needs it."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ck_gen.errors import CkGenError, Location
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import absolute
from ck_gen.spelling import include_name

_MEGABYTE = 1024**2
SIZE_LIMIT = 64 * _MEGABYTE
_COMMENT = r"//.*|/\*[\s\S]*?\*/"
_INCLUDE = r'# *include *([<"][^>"\n]+[>"])'
_LEADING_LINES = re.compile(rf"(?:\s+|{_COMMENT}|# *pragma +once|{_INCLUDE})*")
_COMMENT_OR_INCLUDE = re.compile(f"{_COMMENT}|{_INCLUDE}")
_LEADING_MACRO = re.compile(
    rf"\s+|{_COMMENT}|# *define +(\w+)(?!\S)[ \t]*([^\n\\]*)$", re.MULTILINE
)


class SplitSource(NamedTuple):
    includes: tuple[str, ...]
    """The leading ones, in a form that finds the same files from any other folder."""
    body: str
    """The rest, on unchanged lines. It is decoded as Latin-1, which keeps every byte."""


def source_bytes(inputs: Inputs, source: Path) -> bytes:
    """The content of a file that can be C++."""
    where = Location(str(source))
    if source.exists() and not source.is_file():
        raise CkGenError("not a regular file; save the source as one", where)
    if source.is_file() and source.stat().st_size > SIZE_LIMIT:
        raise CkGenError(
            f"larger than the limit of {SIZE_LIMIT // _MEGABYTE} MB for a source", where
        )
    content = inputs.read(source)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CkGenError("saved as UTF-16, which C++ compilers refuse; save it as UTF-8", where)
    if b"\0" in content:
        raise CkGenError("holds NUL bytes, so it is binary or UTF-16, not C++ source", where)
    return content


def split_source(inputs: Inputs, file: Path) -> SplitSource:
    text = source_bytes(inputs, file).removeprefix(codecs.BOM_UTF8).decode("latin-1")
    leading = _LEADING_LINES.match(text)
    assert leading is not None
    lines = leading[0].encode("latin-1").decode(errors="surrogateescape")
    includes = filter(None, _COMMENT_OR_INCLUDE.findall(lines))
    return SplitSource(
        tuple(_from_anywhere(include, file, inputs) for include in includes),
        "\n" * lines.count("\n") + text[leading.end() :],
    )


def leading_macros(body: str) -> Iterator[tuple[str, str]]:
    """The names and values that a source defines before it does anything else."""
    place = 0
    while part := _LEADING_MACRO.match(body, place):
        place = part.end()
        if part[1]:
            yield part[1], part[2].strip()


def _from_anywhere(include: str, includer: Path, inputs: Inputs) -> str:
    if not include.startswith('"'):
        return include
    name = Path(without_quotes(include))
    neighbour = includer.parent / name
    if neighbour.is_file():
        inputs.add(f"link:{neighbour.absolute()}")
        return include_name(absolute(neighbour))
    first_part = includer.parent / name.parts[0] if name.parts else neighbour
    inputs.add_paths(neighbour if first_part.exists() else first_part)
    return include


def without_quotes(include: str) -> str:
    """The name in an include: `ck/ck.hpp` for both `"ck/ck.hpp"` and `<ck/ck.hpp>`."""
    return include[1:-1]
