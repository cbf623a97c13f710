"""Read the kernel launches of a profile, without holding the file in memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ck_gen.errors import CkGenError, Location
from ck_gen.io.formats import structured
from ck_gen.io.json_stream import json_items
from ck_gen.io.tables import read_rows
from ck_gen.io.text import read_chunks
from ck_gen.trace import rocprofv3
from ck_gen.trace.rocprofv3 import Dispatch

# The columns for the name, start and end: in rocprofv3 and v2, and in the first rocprof.
_ROCPROF_HEADERS = (
    ("Kernel_Name", "Start_Timestamp", "End_Timestamp"),
    ("KernelName", "BeginNs", "EndNs"),
)


class Event(NamedTuple):
    start: float
    microseconds: float
    name: str
    launch: int
    """The call on the host that it came from, which all kernels of a graph share; 0 if unknown."""


_StreamEvent = tuple[object, float, float, str, int]
"""A stream, followed by the fields of an `Event`. Plain tuples are the quickest to make."""


def read_streams(path: Path) -> list[list[Event]]:
    """The kernels of each stream, in the order of their starts."""
    if not path.is_file() and path.exists():
        raise CkGenError("not a regular file", Location(str(path)))
    streams: dict[object, list[Event]] = defaultdict(list)
    # Events share one copy of each name, since a name has thousands of characters.
    names: dict[str, str] = {}
    for stream, start, microseconds, name, launch in _events(path):
        streams[stream].append(Event(start, microseconds, names.setdefault(name, name), launch))
    if not streams:
        raise CkGenError("holds no GPU kernel; was the GPU profiled?", Location(str(path)))
    return [sorted(events) for events in streams.values()]


def _events(path: Path) -> Iterable[_StreamEvent]:
    if rocprofv3.is_database(path):
        return _in_microseconds(rocprofv3.database_dispatches(path), path)
    start = next(read_chunks(path), "").lstrip()
    if rocprofv3.is_its_json(start):
        return _in_microseconds(rocprofv3.json_dispatches(path), path)
    if start.startswith(("{", "[")):
        return _chrome_events(path, start[0])
    return _in_microseconds(_csv_dispatches(path), path)


def _in_microseconds(dispatches: Iterable[Dispatch], path: Path) -> Iterator[_StreamEvent]:
    origin = None
    for stream, start, end, name, launch, line in dispatches:
        if end < start:
            raise CkGenError("this kernel ends before it starts", Location(str(path), line))
        # Times count from the first kernel, because a float can't hold nanoseconds since 1970.
        if origin is None:
            origin = start
        yield stream, (start - origin) / 1000, (end - start) / 1000, name, launch


class _KernelArguments(msgspec.Struct):
    correlation: int = 0


class _KernelEvent(msgspec.Struct):
    name: str
    ts: float
    dur: float
    pid: Any = None
    tid: Any = None
    args: _KernelArguments = msgspec.field(default_factory=_KernelArguments)


def _chrome_events(path: Path, first_character: str) -> Iterator[_StreamEvent]:
    prefix = "traceEvents.item" if first_character == "{" else "item"
    where = Location(str(path))
    for number, event in enumerate(json_items(path, prefix, "event"), start=1):
        if not isinstance(event, dict):
            raise CkGenError(f"event {number:,} is not a JSON object", where)
        if event.get("ph") == "X" and event.get("cat") in ("kernel", "Kernel"):
            kernel = structured(event, _KernelEvent, path)
            if not 0 <= kernel.dur < math.inf:
                raise CkGenError(f"event {number:,} lasts {kernel.dur} us", where)
            stream = str((kernel.pid, kernel.tid))
            yield stream, kernel.ts, kernel.dur, kernel.name, kernel.args.correlation


def _csv_dispatches(path: Path) -> Iterator[Dispatch]:
    name_columns, start_columns, end_columns = zip(*_ROCPROF_HEADERS, strict=True)
    for row in read_rows(path, _ROCPROF_HEADERS):
        yield Dispatch(
            (row.text("Agent_Id", "GPU_ID", "gpu-id"), row.text("Queue_Id", "queue-id")),
            row.number(*start_columns),
            row.number(*end_columns),
            row.text(*name_columns),
            row.number("Correlation_Id", default=0),
            row.location.line,
        )
