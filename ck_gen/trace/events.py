"""Read the kernel launches of a profile, without holding the file in memory."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ck_gen.errors import CkGenError, Location
from ck_gen.io.formats import structured
from ck_gen.io.json_stream import json_items
from ck_gen.io.tables import read_rows
from ck_gen.io.text import read_chunks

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
    first_character = next(read_chunks(path), "").lstrip()[:1]
    streams: dict[object, list[Event]] = defaultdict(list)
    # Events share one copy of each name, since a name has thousands of characters.
    names: dict[str, str] = {}
    events = (
        _chrome_events(path, first_character)
        if first_character in ("{", "[")
        else _rocprof_events(path)
    )
    for stream, start, microseconds, name, launch in events:
        streams[stream].append(Event(start, microseconds, names.setdefault(name, name), launch))
    if not streams:
        raise CkGenError("holds no GPU kernel; was the GPU profiled?", Location(str(path)))
    return [sorted(events) for events in streams.values()]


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
            raise CkGenError(f"event {number:,} is no JSON object", where)
        if event.get("ph") == "X" and event.get("cat") in ("kernel", "Kernel"):
            kernel = structured(event, _KernelEvent, path)
            if not 0 <= kernel.dur < math.inf:
                raise CkGenError(f"event {number:,} lasts {kernel.dur} us", where)
            stream = str((kernel.pid, kernel.tid))
            yield stream, kernel.ts, kernel.dur, kernel.name, kernel.args.correlation


def _rocprof_events(path: Path) -> Iterator[_StreamEvent]:
    name_columns, start_columns, end_columns = zip(*_ROCPROF_HEADERS, strict=True)
    origin = None
    for row in read_rows(path, _ROCPROF_HEADERS):
        start, end = row.number(*start_columns), row.number(*end_columns)
        if end < start:
            raise CkGenError("this kernel ends before it starts", row.location)
        # Times count from the first row, because a float can't hold nanoseconds since 1970.
        if origin is None:
            origin = start
        stream = row.text("Agent_Id", "GPU_ID", "gpu-id"), row.text("Queue_Id", "queue-id")
        launch = row.number("Correlation_Id", default=0)
        yield stream, (start - origin) / 1000, (end - start) / 1000, row.text(*name_columns), launch
