"""The one cached loader. It caches only immutable values, so no caller can affect another."""

from __future__ import annotations

import functools
import json
import os
import zlib
from typing import Any

_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "data")
_FRAME = b'{"version":1,"crc32":%10d,"content":'


class DamagedPackageError(RuntimeError):
    """Not an ImportError, which Inductor would take for "no candidates" in silence."""


def seal(content: object) -> bytes:
    body = json.dumps(content, separators=(",", ":")).encode()
    return _FRAME % zlib.crc32(body) + body + b"}"


def _unseal(name: str) -> Any:
    path = os.path.join(_FOLDER, f"{name}.json")
    try:
        with open(path, "rb") as file:
            sealed = file.read()
    except OSError as error:
        cause = error.strerror
    else:
        body = sealed[len(_FRAME % 0) : -1]
        if sealed == _FRAME % zlib.crc32(body) + body + b"}":
            return json.loads(body)
        cause = "its checksum is wrong"
    raise DamagedPackageError(f"{path}: {cause}; install the ck4inductor wheel again")


@functools.lru_cache(None)
def op_rows(name: str) -> tuple[tuple[Any, ...], ...]:
    table = _unseal(name)
    value = [tuple(v) if isinstance(v, list) else v for v in table["values"]].__getitem__
    return tuple(tuple(map(value, row)) for row in table["rows"])


@functools.lru_cache(None)
def argument_order(family: str) -> tuple[tuple[str, str | None], ...]:
    return tuple(map(tuple, _unseal("argument_order")[family]))


@functools.lru_cache(None)
def fp8_kind() -> str:
    """`fnuz` or `ocp`: what `F8` is in the packaged headers."""
    return str(_unseal("gpu")["fp8"])


def clear_caches() -> None:
    for cached in (op_rows, argument_order, fp8_kind):
        cached.cache_clear()
