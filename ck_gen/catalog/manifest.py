"""A catalog as JSON. The format is described in docs/formats.md."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from ck_gen import stored
from ck_gen.catalog.catalog import Catalog, Context, Entry, Rejection
from ck_gen.catalog.identity import instance_id
from ck_gen.errors import CkGenError, Location
from ck_gen.gpus import Gpu, find_gpu
from ck_gen.model import Found, Operation, Origin, from_json

NAME = "manifest.json"
FORMAT = stored.Format("ck-gen-manifest", version=1)


class Manifest(NamedTuple):
    gpu: Gpu
    found: list[Found]
    rejections: list[Rejection]
    context: Context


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
                {**r.location._asdict(), "id": r.id, "reason": r.reason} for r in catalog.rejections
            ],
        }
    )


def _entry_json(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "name": entry.name,
        "family": entry.family,
        "operation": entry.instance.operation.short_name,
        "header": entry.instance.operation.header,
        "values": entry.values,
        "includes": entry.instance.includes,
        "headerless": entry.instance.headerless,
        **({"nested": dict(entry.instance.nested)} if entry.instance.nested else {}),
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


def read(path: Path) -> Manifest:
    with FORMAT.reading(path) as data:
        operations = {}
        for operation in map(Operation.from_json, data["operations"]):
            operations[operation.short_name, operation.header] = operation
        found = [f for row in data["instances"] for f in _sightings(row, operations)]
        rejections = [
            Rejection(_place(r), str(r["id"]), str(r["reason"])) for r in data["rejections"]
        ]
        context = Context(None, _strings(data["include_dirs"]), _strings(data["defines"]))
        return Manifest(find_gpu(str(data["arch"])), found, rejections, context)


def _sightings(row: Any, operations: dict[tuple[str, str], Operation]) -> list[Found]:
    values = {name: from_json(value) for name, value in row["values"].items()}
    instance = operations[row["operation"], row["header"]].bind(values, _strings(row["includes"]))
    nested = tuple((name, from_json(value)) for name, value in row.get("nested", {}).items())
    instance = attrs.evolve(instance, headerless=_strings(row["headerless"]), nested=nested)
    if instance_id(instance) != row["id"]:
        raise CkGenError(f"the values of instance {row['id']} no longer fit its id")
    if not row["origins"]:
        raise CkGenError(f"instance {row['id']} has no origin")
    return [
        Found(
            instance,
            Origin(
                _place(origin),
                _place(origin["registered_at"]),
                str(origin["folder"]),
                int(origin["defaulted"]),
                _strings(origin["flags"]),
            ),
        )
        for origin in row["origins"]
    ]


def _place(data: Any) -> Location:
    return Location(str(data["file"]), int(data["line"]))


def _strings(data: Any) -> tuple[str, ...]:
    if not isinstance(data, list) or not all(isinstance(item, str) for item in data):
        raise TypeError(f"{json.dumps(data)[:40]} is no list of strings")
    return tuple(data)
