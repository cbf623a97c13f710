"""The one cached loader. It caches only immutable values, so no caller can affect another."""

from __future__ import annotations

import functools
import json
import os
import zlib
from typing import Any, Generic, TypeVar

T = TypeVar("T")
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
def _rows(name: str) -> tuple[tuple[Any, ...], ...]:
    table = _unseal(name)
    value = [tuple(v) if isinstance(v, list) else v for v in table["values"]].__getitem__
    return tuple(tuple(map(value, row)) for row in table["rows"])


@functools.lru_cache(None)
def argument_order(family: str) -> tuple[tuple[str, str | None], ...]:
    return tuple(map(tuple, _unseal("argument_order")[family]))


class OpList(Generic[T]):
    """A function that returns new ops in a new list, in the order of their ids."""

    def __init__(self, name: str, op_class: type[T]) -> None:
        self._name = name
        self._op_class = op_class

    def __call__(self) -> list[T]:
        return [self._op_class(*row) for row in _rows(self._name)]

    def cache_clear(self) -> None:
        _rows.cache_clear()
        argument_order.cache_clear()
