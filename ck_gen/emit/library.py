"""Emit a catalog as a C++ library."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.catalog import manifest
from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import column, identifier
from ck_gen.catalog.entry import Entry
from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import target_flags
from ck_gen.ck.tree import CkTree, find_tree
from ck_gen.emit import cpp, own_types
from ck_gen.emit.dispatch import dispatch_header
from ck_gen.emit.render import render
from ck_gen.emit.savings import Savings, choose_savings
from ck_gen.emit.shards import shard
from ck_gen.emit.writer import Written, require_output_folder, write_folder
from ck_gen.errors import CkGenError
from ck_gen.io.digests import digest_of
from ck_gen.io.inputs import Inputs, files_in
from ck_gen.io.paths import StrPath
from ck_gen.loading.binding import in_tree
from ck_gen.model import unqualified
from ck_gen.workload.tuned import TunedTable
from ck_gen.workload.tuned_file import load_tuned

MANIFEST = manifest.NAME
DISPATCH = "include/ck_gen/dispatch.hpp"
REGISTRY = "src/registry.cpp"


class Factory(NamedTuple):
    name: str
    interface: str
    size: int


def generate(
    catalog: Catalog,
    output: StrPath,
    *,
    ck: StrPath | None = None,
    dep_target: str = MANIFEST,
    tuned: TunedTable | StrPath | None = None,
    lean: bool = False,
) -> Written:
    """Write the library into `output`, for the tree `ck` or the one the catalog was read from.

    With `tuned`, it gets a dispatch function over the rows whose instances are in the catalog.
    With `lean`, instances have only the kernels for their shapes and tuned rows.
    """
    catalog, tree = ready_to_emit(catalog, ck)
    require_output_folder(tree, Path(output))
    table = as_table(tuned, catalog)
    savings = choose_savings(catalog, tree, table, lean=lean)
    files = library_files(catalog, tree, table, savings, dep_target)
    return write_folder(Path(output), files, catalog.context.inputs)


def as_table(tuned: TunedTable | StrPath | None, catalog: Catalog) -> TunedTable | None:
    return tuned if tuned is None or isinstance(tuned, TunedTable) else load_tuned(tuned, catalog)


def ready_to_emit(catalog: Catalog, ck: StrPath | None) -> tuple[Catalog, CkTree]:
    if not catalog:
        raise CkGenError("no instance was found or selected")
    tree = find_tree(ck or catalog.context.tree)
    catalog = in_tree(catalog, tree)
    build_files = Inputs()
    common_options(tree, [catalog.gpu], build_files)
    inputs = catalog.context.inputs | build_files.account | own_types.verify(catalog, tree)
    return attrs.evolve(catalog, context=attrs.evolve(catalog.context, inputs=inputs)), tree


def library_files(
    catalog: Catalog,
    tree: CkTree,
    tuned: TunedTable | None,
    savings: Savings,
    dep_target: str = MANIFEST,
) -> dict[str, str]:
    shards = shard(catalog)
    context = catalog.context
    interfaces = sorted({entry.instance.operation.interface.header for entry in catalog})
    argument_headers = {name for entry in catalog for name in entry.instance.includes}
    dispatch = {DISPATCH: dispatch_header(tuned.within(catalog), savings)} if tuned else {}
    type_headers = [header for header in cpp.headers(catalog) if header in argument_headers]
    return {
        **dispatch,
        **{part.path: cpp.instance_source(part.entries, savings) for part in shards},
        REGISTRY: registry_source(catalog, suffixes={}),
        "include/ck/config.h": cpp.config_header(tree, [catalog.gpu]),
        "include/ck_gen/registry.hpp": render("library/registry.hpp"),
        "include/ck_gen/instances.hpp": render(
            "library/instances.hpp",
            headers=interfaces + type_headers,
            factories=_factories(catalog),
        ),
        "CMakeLists.txt": render(
            "library/CMakeLists.txt",
            target_flags=target_flags(catalog.gpu),
            shards=shards,
            llvm_options=savings.llvm_options(common_options(tree, [catalog.gpu]).llvm),
            defines=context.defines,
        ),
        "paths.cmake": render("library/paths.cmake", ck=tree.root, folders=context.include_dirs),
        "instances.d": render(
            "library/instances.d",
            target=dep_target,
            inputs=files_in(context.inputs),
        ),
        MANIFEST: manifest.dumps(catalog),  # last, since build tools take it for the whole
    }


def registry_source(catalog: Catalog, suffixes: Mapping[str, str]) -> str:
    """`suffixes` holds, by id, what ends the name of an instance's factory."""
    entries = sorted(catalog, key=lambda entry: entry.id)
    return render("library/registry.cpp", entries=entries, suffixes=suffixes)


def _factories(entries: Iterable[Entry]) -> list[Factory]:
    by_interface: dict[str, list[Entry]] = {}
    for entry in entries:
        by_interface.setdefault(cpp.cpp_interface(entry), []).append(entry)
    factories = []
    for interface, members in by_interface.items():
        instance = members[0].instance
        words = [
            unqualified(instance.operation.interface.name).removeprefix("Device"),
            *(column(instance, field) for field in ("dtype", "layout")),
        ]
        # The hash keeps a name from depending on which other interfaces are in the library.
        name = f"{identifier('_'.join(words))[:80]}_{digest_of(interface)[:4]}"
        factories.append(Factory(name, interface, len(members)))
    return sorted(factories)
