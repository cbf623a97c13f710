"""A catalog as JSON. The format is described in docs/formats.md."""

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import msgspec

from ck_gen.catalog.catalog import Catalog, Context, Rejection
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.ids import instance_id, other_ids
from ck_gen.ck.gpus import Gpu, find_gpu
from ck_gen.errors import CkGenError, Location, errors_at
from ck_gen.io.formats import Format
from ck_gen.model import Found, Instance, Operation, Origin, Value

NAME = "manifest.json"
FORMAT = Format("ck-gen-manifest", version=1)
_DEEPEST_TUPLE = 100


class Manifest(NamedTuple):
    gpu: Gpu
    found: list[Found]
    rejections: list[Rejection]
    context: Context


def name_for(arch: str) -> str:
    """The file of a library's further GPUs. `NAME` is that of its first."""
    return f"manifest.{arch}.json"


def dumps(catalog: Catalog) -> str:
    operations = dict.fromkeys(entry.instance.operation for entry in catalog)
    return FORMAT.dumps(
        {
            "arch": catalog.gpu.name,
            "include_dirs": catalog.context.include_dirs,
            "defines": catalog.context.defines,
            "operations": [operation.to_json() for operation in operations],
            "instances": [_entry_json(entry) for entry in catalog],
            "rejections": [
                {**each.location._asdict(), "id": each.id, "reason": each.reason}
                for each in catalog.rejections
            ],
        }
    )


def _entry_json(entry: Entry) -> dict[str, Any]:
    optional = {
        "nested": dict(entry.instance.nested),
        "nested_defaults": entry.instance.nested_defaults,
        "own_types": dict(entry.instance.own_types),
        "other_ids": entry.instance.other_ids,
    }
    return {
        "id": entry.id,
        "name": entry.name,
        "family": entry.family,
        "operation": entry.instance.operation.short_name,
        "header": entry.instance.operation.header,
        "values": entry.values,
        "includes": entry.instance.includes,
        "headerless": entry.instance.headerless,
        **{key: value for key, value in optional.items() if value},
        "origins": [
            {
                **origin.location._asdict(),
                "registered_at": origin.registered_at._asdict(),
                "folder": origin.folder,
                "defaulted": origin.defaulted,
                "flags": origin.flags,
            }
            for origin in entry.origins
        ],
    }


class _StoredPlace(msgspec.Struct):
    file: str
    line: int

    def location(self) -> Location:
        return Location(self.file, self.line)


class _StoredOrigin(_StoredPlace):
    registered_at: _StoredPlace
    folder: str
    defaulted: int
    flags: tuple[str, ...]


class _StoredRejection(_StoredPlace):
    id: str
    reason: str


class _StoredInstance(msgspec.Struct):
    id: str
    operation: str
    header: str
    values: dict[str, Any]
    includes: tuple[str, ...]
    headerless: tuple[str, ...]
    origins: list[_StoredOrigin]
    nested: dict[str, Any] = {}
    own_types: dict[str, str] = {}
    nested_defaults: tuple[str, ...] = ()
    other_ids: tuple[str, ...] = ()


class _StoredManifest(msgspec.Struct):
    arch: str
    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]
    operations: list[Operation]
    instances: list[_StoredInstance]
    rejections: list[_StoredRejection]


def read(path: Path) -> Manifest:
    stored = FORMAT.read(path, _StoredManifest)
    with errors_at(Location(str(path))):
        operations = {(op.short_name, op.header): op for op in map(_operation, stored.operations)}
        found = []
        for row in stored.instances:
            instance = _instance(row, operations)
            found += [Found(instance, _origin(origin)) for origin in row.origins]
        rejections = [Rejection(row.location(), row.id, row.reason) for row in stored.rejections]
        context = Context(include_dirs=stored.include_dirs, defines=stored.defines)
        return Manifest(find_gpu(stored.arch), found, rejections, context)


def _operation(stored: Operation) -> Operation:
    parameters = [
        each if each.default is None else attrs.evolve(each, default=_value(each.default))
        for each in stored.parameters
    ]
    return attrs.evolve(stored, parameters=tuple(parameters))


def _instance(row: _StoredInstance, operations: Mapping[tuple[str, str], Operation]) -> Instance:
    operation = operations.get((row.operation, row.header))
    if operation is None:
        raise CkGenError(f"the operation of instance {row.id} is not listed under operations")
    if not row.origins:
        raise CkGenError(f"instance {row.id} has no origin")
    values = {name: _value(value) for name, value in row.values.items()}
    instance = attrs.evolve(
        operation.bind(values, row.includes),
        headerless=row.headerless,
        nested=tuple((name, _value(value)) for name, value in row.nested.items()),
        own_types=tuple(row.own_types.items()),
        nested_defaults=row.nested_defaults,
        other_ids=row.other_ids,
    )
    if row.id != instance_id(instance) and row.id not in other_ids(instance):
        raise CkGenError(f"the values of instance {row.id} no longer fit its id")
    return instance


def _origin(row: _StoredOrigin) -> Origin:
    registered_at = row.registered_at.location()
    return Origin(row.location(), registered_at, row.folder, row.defaulted, row.flags)


def _value(data: object, depth: int = 0) -> Value:
    if isinstance(data, int | str):
        return data
    if isinstance(data, list | tuple) and depth < _DEEPEST_TUPLE:
        return tuple(_value(member, depth + 1) for member in data)
    raise CkGenError(f"damaged: {reprlib.repr(data)} is not a template argument")
