"""The column `instance` of a tuned table: every field of an instance that may have been derived.

With it, the table doesn't depend on how a later release derives.
"""

import json
from pathlib import Path

import msgspec

from ck_gen.errors import CkGenError
from ck_gen.families import find_family
from ck_gen.families.shared.family import Family
from ck_gen.loading.binding import VOCABULARY_HEADERS


def instance_cell(kernel: Family) -> str:
    here = f"{Path.cwd()}/"
    fields = kernel.keywords() | {
        "extra": dict(kernel.extra),
        "includes": [
            name.removeprefix(here) for name in kernel.includes if name not in VOCABULARY_HEADERS
        ],
    }
    for optional in ("extra", "includes"):
        if not fields[optional]:
            del fields[optional]
    return json.dumps({"family": kernel.family, **fields}, separators=(",", ":"))


def instance_in(cell: str) -> Family:
    try:
        fields = msgspec.json.decode(cell, type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise CkGenError(f"the column instance is damaged: {error}") from None
    return find_family(str(fields.pop("family", "")))(**fields)
