"""Read the text files that users name. They may be compressed, and may be UTF-8 or UTF-16.

A byte that is not UTF-8, such as Latin-1 in a title or a comment, is kept as that byte.
"""

import io
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ck_gen.errors import CkGenError, Location
from ck_gen.io.files import report_os_errors

SIZE_LIMIT = 512 << 20
LONGEST_LINE = 16 << 20
_CHUNK_SIZE = 64 << 10
_WORKBOOKS = ("PK\3\4", "\udcd0\udccf\x11")  # how .xlsx and .xls files start


def read_lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(_read(path, lambda text: text.readline(LONGEST_LINE + 1)), 1):
        if len(line) > LONGEST_LINE:
            message = f"this line is longer than the limit of {LONGEST_LINE >> 20} MB"
            raise CkGenError(message, Location(str(path), number))
        yield line


def read_chunks(path: Path) -> Iterator[str]:
    return _read(path, lambda text: text.read(_CHUNK_SIZE))


def read_text(path: Path) -> str:
    text = io.StringIO()
    for chunk in read_chunks(path):
        text.write(chunk)
        if text.tell() > SIZE_LIMIT:
            raise CkGenError(f"larger than the limit of {SIZE_LIMIT >> 20} MB", Location(str(path)))
    return text.getvalue()


def _read(path: Path, next_piece: Callable[[io.TextIOWrapper], str]) -> Iterator[str]:
    import xopen  # here, since it loads several decompressors

    where = Location(str(path))
    with report_os_errors(path, "read this file"):
        # Given no name, xopen goes by the content. Browsers unzip a file and keep its `.gz`.
        file = os.fdopen(os.open(path, os.O_RDONLY), "rb")
    with file:
        try:
            content: Any = xopen.xopen(file, "rb", threads=0)
            encoding = json.detect_encoding(content.peek(4))
            with io.TextIOWrapper(content, encoding, "surrogateescape") as text:
                while (piece := next_piece(text)) and "\0" not in piece:
                    yield piece
        except Exception as error:  # each decompressor has errors of its own
            raise CkGenError(f"damaged or cut short: {error}", where) from None
    if piece.startswith(_WORKBOOKS):
        raise CkGenError("is a workbook or an archive, and no text file; save it as CSV", where)
    if piece:
        raise CkGenError("holds NUL bytes, so it is not a text file", where)
