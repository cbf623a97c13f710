"""The kernels in rocprofv3's database, which is its default output, and in its JSON."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from ck_gen.errors import CkGenError, Location
from ck_gen.io.files import report_os_errors
from ck_gen.io.formats import structured
from ck_gen.io.json_stream import json_items

_SQLITE_MAGIC = b"SQLite format 3\0"
_TOOL = "rocprofiler-sdk-tool"


class Dispatch(NamedTuple):
    """One kernel's run, with times in nanoseconds."""

    stream: object
    start: int
    end: int
    name: str
    launch: int
    line: int = 0


class _DatabaseRow(msgspec.Struct):
    name: str
    start: int
    end: int
    queue_id: int | None = None
    stream_id: int | None = None
    stack_id: int | None = None


def is_database(path: Path) -> bool:
    with report_os_errors(path, "read this file"), path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def database_dispatches(path: Path) -> Iterator[Dispatch]:
    try:
        read_only = f"{path.absolute().as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(read_only, uri=True)) as database:
            database.row_factory = sqlite3.Row
            for columns in database.execute("SELECT * FROM kernels"):
                row = structured(dict(columns), _DatabaseRow, path)
                stream = row.queue_id, row.stream_id
                yield Dispatch(stream, row.start, row.end, row.name, row.stack_id or 0)
    except sqlite3.Error as error:
        raise CkGenError(f"no database of rocprofv3: {error}", Location(str(path))) from None


class _Handle(msgspec.Struct):
    handle: int


class _Correlation(msgspec.Struct):
    internal: int


class _DispatchInfo(msgspec.Struct):
    kernel_id: int
    agent_id: _Handle
    queue_id: _Handle


class _JsonDispatch(msgspec.Struct):
    start_timestamp: int
    end_timestamp: int
    correlation_id: _Correlation
    dispatch_info: _DispatchInfo


class _Symbol(msgspec.Struct):
    kernel_id: int
    kernel_name: str


def is_its_json(start: str) -> bool:
    return bool(re.match(rf'\{{\s*"{_TOOL}"', start))


def json_dispatches(path: Path) -> Iterator[Dispatch]:
    """A dispatch names its kernel by a number, so the file is read twice."""
    names: dict[int, str] = {}
    for item in json_items(path, f"{_TOOL}.item.kernel_symbols.item", "kernel symbol"):
        symbol = structured(item, _Symbol, path)
        if names.setdefault(symbol.kernel_id, symbol.kernel_name) != symbol.kernel_name:
            raise CkGenError("holds several processes; give each a file", Location(str(path)))
    for item in json_items(path, f"{_TOOL}.item.buffer_records.kernel_dispatch.item", "dispatch"):
        run = structured(item, _JsonDispatch, path)
        info = run.dispatch_info
        if info.kernel_id not in names:
            raise CkGenError(f"has no name for the kernel {info.kernel_id}", Location(str(path)))
        yield Dispatch(
            (info.agent_id.handle, info.queue_id.handle),
            run.start_timestamp,
            run.end_timestamp,
            names[info.kernel_id],
            run.correlation_id.internal,
        )
