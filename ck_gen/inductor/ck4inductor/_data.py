"""The one cached loader. It caches only immutable values, so no caller can affect another."""

from __future__ import annotations

import functools
import json
import operator
import os
import zlib
from types import MappingProxyType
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
    values = [_frozen(value) for value in table["values"]]
    return tuple([operator.itemgetter(*row)(values) for row in table["rows"]])


def _frozen(value: Any) -> Any:
    if type(value) is not list:
        return value
    return tuple(map(_frozen, value)) if value and type(value[0]) is list else tuple(value)


@functools.lru_cache(None)
def argument_order(family: str) -> tuple[tuple[str, str | None], ...]:
    return tuple(map(tuple, _unseal("argument_order")[family]))


@functools.lru_cache(None)
def gpu_facts() -> MappingProxyType[str, str]:
    """The `name` of a GPU that the wheel is for, and as `fp8` what `F8` is: `fnuz` or `ocp`.

    `prebuilt_with_hip` is a version such as `6.4`, or empty if no op is prebuilt.
    """
    return MappingProxyType(_unseal("gpu"))


def clear_caches() -> None:
    for cached in (op_rows, argument_order, gpu_facts):
        cached.cache_clear()
