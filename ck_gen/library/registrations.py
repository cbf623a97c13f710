"""Read the functions through which CK's library registers its instances, for `--drop-in`."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.ids import instance_id
from ck_gen.ck.tree import CkTree
from ck_gen.emit.library_plan import Registered, Registration
from ck_gen.errors import CkGenError, counted
from ck_gen.io.inputs import Inputs
from ck_gen.library.other_folders import other_folders
from ck_gen.model import Instance, unqualified
from ck_gen.parse.ck_library import ExportedFunction, read_exported
from ck_gen.parse.requests import ANY_OTHER_DEVICE
from ck_gen.parse.session import open_session

_Key = tuple[str, str]
"""A function's name and its interface. Some names are overloaded."""

log = logging.getLogger(__name__)


def read_registrations(
    catalogs: Sequence[Catalog], tree: CkTree, inputs: Inputs, *, is_for_workload: bool
) -> list[Registration]:
    """Each function of the catalogs' folders, with only the catalogs' instances.

    A workload names no folders, so it gets all that its factories call.
    """
    includes: dict[_Key, list[str]] = {}
    rows: dict[_Key, list[Registered]] = defaultdict(list)
    lacking: dict[str, list[str]] = {}
    for catalog in catalogs:
        folders = _folders_of(catalog)
        functions = _functions_in(folders, catalog, tree, inputs)
        needed = other_folders(tree, {unqualified(name) for name, _ in functions}, folders)
        if needed and is_for_workload:
            folders = sorted(set(folders).union(*needed.values()))
            functions = _functions_in(folders, catalog, tree, inputs)
        else:
            lacking |= needed
        for key, function in functions.items():
            includes[key] = function.includes
            rows[key] += _registered(
                _rows(function, functions), catalog, is_only_gpu=len(catalogs) == 1
            )

    registered = {row.id for own in rows.values() for row in own}
    if others := {entry.id for catalog in catalogs for entry in catalog} - registered:
        log.warning(
            "CK's factories won't return %s that CK doesn't register",
            counted(len(others), "instance"),
        )
    for header, folders in lacking.items():
        options = " ".join(f"--folder {name}" for name in folders)
        log.warning(
            "for some types and layouts, the factory in %s links only with %s", header, options
        )
    return [Registration(*key, includes[key], rows[key]) for key in sorted(includes)]


def _folders_of(catalog: Catalog) -> list[str]:
    origins = (origin for entry in catalog for origin in entry.origins)
    return sorted({*catalog.context.folders, *(origin.folder for origin in origins)} - {""})


def _functions_in(
    folders: Sequence[str], catalog: Catalog, tree: CkTree, inputs: Inputs
) -> dict[_Key, ExportedFunction]:
    if not folders:
        raise CkGenError("--drop-in stands in for folders of CK's library; name one with --folder")
    with open_session(tree, catalog.gpu, catalog.context.compiler) as session:
        functions = read_exported(session, folders)
    inputs.states |= session.inputs.states
    # CK builds one of two sources that define the same function, and the other is left over.
    by_size = sorted(functions, key=lambda function: len(function.rows))
    return {(function.name, function.interface): function for function in by_size}


def _registered(
    rows: Iterable[tuple[Instance, dict[str, bool]]], catalog: Catalog, *, is_only_gpu: bool
) -> Iterator[Registered]:
    gpu = catalog.gpu
    for instance, on_device in rows:
        if (id_ := instance_id(instance)) not in catalog:
            continue
        is_default = on_device[ANY_OTHER_DEVICE]
        if is_only_gpu:
            exceptions = sorted(name for name in on_device if on_device[name] != is_default)
            yield Registered(id_, is_default, tuple(exceptions))
        elif on_device.get(gpu.device, is_default):
            yield Registered(id_, False, (gpu.device_prefix,))


def _rows(
    function: ExportedFunction, functions: Mapping[_Key, ExportedFunction]
) -> Iterator[tuple[Instance, dict[str, bool]]]:
    yield from function.rows
    for key in function.calls:
        if key in functions:
            # Without this function, so that a circle of calls ends.
            others = {key: other for key, other in functions.items() if other is not function}
            yield from _rows(functions[key], others)
