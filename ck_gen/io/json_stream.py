"""Read the members of a list in a JSON file, without holding the file in memory."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from ck_gen.errors import CkGenError, Location
from ck_gen.io.text import read_chunks

DEEPEST_JSON = 200
_ALL_BUT_QUOTES_AND_BRACKETS = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_STEP_IN_DEPTH = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


def json_items(path: Path, prefix: str, noun: str) -> Iterator[Any]:
    """The values at ijson's `prefix`, which messages call `noun`. Fractions are decimals."""
    count = 0
    try:
        for item in ijson.items(ijson.from_iter(_shallow_chunks(path)), prefix):
            count += 1
            yield item
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        cause = str(error).partition("\n")[0]
        message = f"not valid JSON after {noun} {count:,}: {cause}"
        raise CkGenError(message, Location(str(path))) from None


def _shallow_chunks(path: Path) -> Iterator[bytes]:
    """ijson's memory grows with the square of the nesting, so that is measured ahead of it."""
    depth, quotes, open_escape = 0, 0, b""
    for text in read_chunks(path):
        chunk = text.encode(errors="replace")
        unescaped = (open_escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        open_escape = b"\\" if unescaped.endswith(b"\\") else b""
        marks = unescaped.translate(None, _ALL_BUT_QUOTES_AND_BRACKETS).replace(b'""', b"")
        pieces = marks.split(b'"')
        outside_strings = b"".join(pieces[quotes % 2 :: 2])
        quotes += len(pieces) - 1
        steps = map(_STEP_IN_DEPTH.__getitem__, outside_strings)
        depths = list(itertools.accumulate(steps, initial=depth))
        if max(depths) > DEEPEST_JSON:
            message = f"nested deeper than the limit of {DEEPEST_JSON}"
            raise CkGenError(message, Location(str(path)))
        depth = depths[-1]
        yield chunk
