"""What a worker is asked and what it answers: plain data on both ways, and in the cache."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ck_gen.errors import Location
from ck_gen.model import Found, Instance, Operation, Origin, Value, from_json

Task = Literal[
    "precompile", "registrations", "tables", "mentions", "declarations", "names", "grids"
]


class ParseRequest(NamedTuple):
    task: Task
    main: str
    arguments: list[str]
    ck_include_dirs: list[str]
    device: str
    subject: str
    """The file to blame if libclang crashes or hangs."""
    text: str = ""
    """The content of `main`, if that is a file of our own making."""
    overlay: dict[str, str] = {}  # noqa: RUF012
    """Content that stands in for files. It is decoded as Latin-1, which keeps every byte."""
    precompiled: str = ""
    """The precompiled header: to write for `precompile`, else to start from."""
    type_names: dict[str, str] | None = None


def pack(found: Iterable[Found]) -> dict[str, Any]:
    """Sightings as JSON data, in which each operation and each value stands only once."""
    operations: dict[Operation, int] = {}
    values: dict[tuple[type, Value], int] = {}

    def number(value: Value) -> int:
        return values.setdefault((type(value), value), len(values))  # True is not 1 here

    rows = [
        (
            operations.setdefault(f.instance.operation, len(operations)),
            [number(value) for value in f.instance.arguments],
            [
                number(v)
                for v in (
                    f.rejection,
                    f.instance.includes,
                    f.instance.headerless,
                    f.instance.nested,
                )
            ],
            [number(f.origin.location), number(f.origin.registered_at)],
            f.origin.defaulted,
        )
        for f in found
    ]
    return {
        "operations": [operation.to_json() for operation in operations],
        "values": [value for _, value in values],
        "rows": rows,
    }


def unpack(data: Mapping[str, Any], known: dict[Operation, Operation]) -> Iterator[Found]:
    """The inverse of `pack`. Equal operations become one object, which compares quickly."""
    operations = [known.setdefault(o, o) for o in map(Operation.from_json, data["operations"])]
    value = [from_json(value) for value in data["values"]].__getitem__
    for operation, arguments, details, places, defaulted in data["rows"]:
        rejection, *needs = map(value, details)
        location, registered_at = (Location(*value(place)) for place in places)
        yield Found(
            Instance(operations[operation], tuple(map(value, arguments)), *needs),
            Origin(location, registered_at, defaulted=defaulted),
            rejection,
        )
