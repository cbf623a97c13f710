"""CK's own registration functions, each holding only the library's instances."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import identifier
from ck_gen.catalog.ids import instance_id
from ck_gen.emit.cpp import checked
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.errors import CkGenError, counted
from ck_gen.model import Instance
from ck_gen.parse.ck_library import ExportedFunction, read_exported
from ck_gen.parse.requests import ANY_OTHER_DEVICE
from ck_gen.parse.session import open_session

_Signature = tuple[str, str]
"""A function's name and its interface. Some names are overloaded."""

log = logging.getLogger(__name__)


class Registered(NamedTuple):
    """An instance, and the devices on which a function adds it."""

    id: str
    is_default: bool
    """Whether it is added on a device that `exceptions` doesn't name."""
    exceptions: tuple[str, ...]


def drop_in_sources(plan: LibraryPlan) -> dict[str, str]:
    """One for each of CK's interface headers, some of which clash with each other."""
    includes: dict[_Signature, list[str]] = {}
    rows: dict[_Signature, list[Registered]] = defaultdict(list)
    for catalog in plan.catalogs:
        functions = _functions_of(catalog, plan)
        for signature, function in functions.items():
            includes[signature] = function.includes
            rows[signature] += _registered(function, functions, catalog, plan)

    registered = {row.id for own in rows.values() for row in own}
    if others := sum(entry.id not in registered for entry in plan.whole):
        log.warning(
            "CK's factories won't return %s that CK doesn't register", counted(others, "instance")
        )

    by_header = defaultdict(list)
    for signature in sorted(includes):
        interfaces = [name for name in includes[signature] if "/device_" in name]
        by_header[identifier(Path(min(interfaces, default="other")).stem)].append(signature)
    return {
        f"src/drop_in_{stem}.cpp": render(
            "library/drop_in.cpp",
            plan=plan,
            headers=sorted({name for signature in signatures for name in includes[signature]}),
            functions=[(*map(checked, signature), rows[signature]) for signature in signatures],
        )
        for stem, signatures in by_header.items()
    }


def _functions_of(catalog: Catalog, plan: LibraryPlan) -> dict[_Signature, ExportedFunction]:
    origins = (origin for entry in catalog for origin in entry.origins)
    folders = sorted({*catalog.context.folders, *(origin.folder for origin in origins)} - {""})
    if not folders:
        raise CkGenError("--drop-in stands in for folders of CK's library; name one with --folder")
    with open_session(plan.tree, catalog.gpu, catalog.context.compiler) as session:
        functions = read_exported(session, folders)
    plan.inputs.account |= session.inputs.account
    # CK builds one of two sources that define the same function, and the other is left over.
    by_size = sorted(functions, key=lambda function: len(function.rows))
    return {(function.name, function.interface): function for function in by_size}


def _registered(
    function: ExportedFunction,
    functions: Mapping[_Signature, ExportedFunction],
    catalog: Catalog,
    plan: LibraryPlan,
) -> Iterator[Registered]:
    gpu = catalog.gpu
    for instance, on_device in _rows(function, functions):
        if (id_ := instance_id(instance)) not in catalog:
            continue
        is_default = on_device[ANY_OTHER_DEVICE]
        if len(plan.catalogs) == 1:
            exceptions = sorted(name for name in on_device if on_device[name] != is_default)
            yield Registered(id_, is_default, tuple(exceptions))
        elif on_device.get(gpu.device, is_default):
            yield Registered(id_, False, (gpu.device_prefix,))


def _rows(
    function: ExportedFunction, functions: Mapping[_Signature, ExportedFunction]
) -> Iterator[tuple[Instance, dict[str, bool]]]:
    yield from function.rows
    for signature in function.calls:
        if signature in functions:
            # Without this function, so that a circle of calls ends.
            others = {key: other for key, other in functions.items() if other is not function}
            yield from _rows(functions[signature], others)
