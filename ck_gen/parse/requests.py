"""What a worker is asked and what it answers: plain data, which the cache stores too."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ck_gen.errors import Location
from ck_gen.model import Found, Instance, Operation, Origin, Value, from_json

Task = Literal[
    "precompile",
    "first_error",
    "registrations",
    "exported",
    "tables",
    "user_instances",
    "declarations",
    "names",
    "grids",
]
ANY_OTHER_DEVICE = ""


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
    inherited: dict[str, Any] = {}  # noqa: RUF012
    """What `precompile` answered for that header."""
    is_users: bool = False
    """Whether a header to precompile is a user's. Its instances are then read as well."""


def pack(found: Iterable[Found]) -> dict[str, Any]:
    """Instances as JSON data. Each operation and value is stored once, and rows hold indices."""
    operations: dict[Operation, int] = {}
    values: dict[tuple[type, Value], int] = {}

    def index_of(value: Value) -> int:
        # The type is part of the key, because Python takes True and 1 to be equal.
        return values.setdefault((type(value), value), len(values))

    rows = []
    for row in found:
        instance, origin = row.instance, row.origin
        rows.append(
            (
                operations.setdefault(instance.operation, len(operations)),
                [index_of(value) for value in instance.arguments],
                index_of(instance.includes),
                index_of(instance.headerless),
                index_of(instance.nested),
                index_of(instance.own_types),
                index_of(instance.nested_defaults),
                index_of(origin.location),
                index_of(origin.registered_at),
                origin.defaulted,
                index_of(row.rejection),
            )
        )
    return {
        "operations": [operation.to_json() for operation in operations],
        "values": [value for _, value in values],
        "rows": rows,
    }


def unpack(data: Mapping[str, Any], known: dict[Operation, Operation]) -> Iterator[Found]:
    """The inverse of `pack`. Equal operations become one object, which compares quickly."""
    decoded = map(Operation.from_json, data["operations"])
    operations = [known.setdefault(operation, operation) for operation in decoded]
    values = [from_json(value) for value in data["values"]]
    for row in data["rows"]:
        operation, arguments, *about_types, line, call, defaulted, rejection = row
        instance = Instance(
            operations[operation],
            tuple([values[index] for index in arguments]),
            *[values[index] for index in about_types],
        )
        origin = Origin(Location(*values[line]), Location(*values[call]), defaulted=defaulted)
        yield Found(instance, origin, values[rejection])
