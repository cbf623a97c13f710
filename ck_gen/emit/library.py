"""The files of a C++ library."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.catalog import manifest
from ck_gen.catalog.columns import column, identifier
from ck_gen.catalog.entry import Entry
from ck_gen.emit import cpp
from ck_gen.emit.adders import adding_source
from ck_gen.emit.cmake_files import SourceSet, cmake_files
from ck_gen.emit.dispatch import dispatch_header
from ck_gen.emit.drop_in import drop_in_sources
from ck_gen.emit.launcher import exports, launcher_source
from ck_gen.emit.launcher_table import Served, adders_of, table_source
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import copy_of, render
from ck_gen.emit.shards import shard
from ck_gen.io.digests import digest_of
from ck_gen.io.includes import Include, SearchPath
from ck_gen.io.inputs import files_in
from ck_gen.model import unqualified

MANIFEST = manifest.NAME
REGISTRY = "src/registry.cpp"
LAUNCHER = "src/launcher.cpp"


class Factory(NamedTuple):
    name: str
    interface: str
    size: int


def library_files(plan: LibraryPlan, dep_target: str = MANIFEST) -> dict[str, str | bytes]:
    files = lookup_sources(plan, suffixes={})
    launcher = launcher_sources(plan.name, plan.served, suffixes={}) | {
        f"src/{adder.function}.cpp": adding_source(plan.name, adder)
        for adder in adders_of(plan.served)
    }
    sets = [SourceSet(list(files), plan.gpus[:1], ()), SourceSet(list(launcher), plan.gpus, ())]
    files |= launcher | {"cmake/exports.map": exports(plan.name)}
    for gpus, catalog in plan.by_gpus().items():
        prefix = "" if len(gpus) == len(plan.gpus) else "".join(f"{gpu.name}_" for gpu in gpus)
        by_options: dict[tuple[str, ...], list[str]] = {}
        safeguards = plan.safeguards(gpus)
        for part in shard(catalog, prefix):
            files[part.path] = cpp.instance_source(part.entries, plan.speedups, safeguards)
            by_options.setdefault(part.llvm_options, []).append(part.path)
        sets += [SourceSet(paths, gpus, options) for options, paths in by_options.items()]

    files |= {f"include/{path}": text for path, text in _headers(plan).items()}
    files |= cmake_files(plan, sets)
    copies = _copies_of_users_headers(plan)
    inputs = files_in(plan.inputs.states)
    files["instances.d"] = render("library/instances.d", target=dep_target, inputs=inputs)
    first, *others = plan.catalogs
    files |= {manifest.name_for(other.gpu.name): manifest.dumps(other) for other in others}
    files[MANIFEST] = manifest.dumps(first)  # last, since build tools take it for the whole
    return {**copies, **files}


def _copies_of_users_headers(plan: LibraryPlan) -> dict[str, bytes]:
    """With those that they include from the user's folders, so that the library can be moved."""
    search = SearchPath([f"-I{folder}" for folder in plan.whole.context.include_dirs])
    own = [Include(name) for name in cpp.headers(plan.whole) if name.startswith("/")]
    contents = search.reachable(own)
    plan.inputs.add_paths(*contents)
    return {
        f"include/{copy_of(path, plan.name)}": content
        for path, content in contents.items()
        if not Path(path).is_relative_to(plan.tree.root)
    }


def _headers(plan: LibraryPlan) -> dict[str, str]:
    """By their paths in the folder of headers."""
    catalog, folder = plan.whole, plan.name
    files = {f"{folder}/dispatch.hpp": dispatch_header(plan)} if plan.tables else {}
    files |= plan.safeguards(plan.gpus).headers(catalog) | cpp.own_headers(catalog)
    return files | {
        "ck/config.h": cpp.config_header(plan.tree, plan.gpus),
        **registry_header(plan),
        f"{folder}/instances.hpp": render(
            "library/instances.hpp",
            plan=plan,
            headers=cpp.type_headers(catalog.entries),
            factories=_factories(catalog),
        ),
    }


def registry_header(plan: LibraryPlan) -> dict[str, str]:
    return {f"{plan.name}/registry.hpp": render("library/registry.hpp", plan=plan)}


def launcher_sources(
    name: str, served: Sequence[Served], suffixes: Mapping[str, str]
) -> dict[str, str]:
    """By path, the host code. `suffixes` is as for `table_source`."""
    return {
        LAUNCHER: launcher_source(name),
        "src/launcher_table.cpp": table_source(name, served, suffixes),
    }


def lookup_sources(plan: LibraryPlan, suffixes: Mapping[str, str]) -> dict[str, str]:
    """By path, those that find an instance by its id or for CK's factories."""
    entries = sorted(plan.whole, key=lambda entry: entry.id)
    aliases = [(other, entry.id) for entry in entries for other in entry.other_ids]
    registry = render(
        "library/registry.cpp", plan=plan, entries=entries, aliases=aliases, suffixes=suffixes
    )
    return {REGISTRY: registry} | (drop_in_sources(plan) if plan.is_drop_in else {})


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
