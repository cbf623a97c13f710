"""The files of a C++ library."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ck_gen.catalog import manifest
from ck_gen.catalog.columns import column, identifier
from ck_gen.catalog.entry import Entry
from ck_gen.emit import cpp
from ck_gen.emit.cmake_files import SourceSet, cmake_files
from ck_gen.emit.dispatch import dispatch_header
from ck_gen.emit.drop_in import drop_in_sources
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.emit.shards import shard
from ck_gen.io.digests import digest_of
from ck_gen.io.inputs import files_in
from ck_gen.model import unqualified

MANIFEST = manifest.NAME
REGISTRY = "src/registry.cpp"


class Factory(NamedTuple):
    name: str
    interface: str
    size: int


def library_files(plan: LibraryPlan, dep_target: str = MANIFEST) -> dict[str, str]:
    files = {REGISTRY: registry_source(plan, suffixes={})}
    if plan.is_drop_in:
        files |= drop_in_sources(plan)
    sets = [SourceSet(list(files), plan.gpus[:1], ())]  # these hold no kernel
    for gpus, catalog in plan.by_gpus().items():
        prefix = "" if len(gpus) == len(plan.gpus) else "".join(f"{gpu.name}_" for gpu in gpus)
        by_options: dict[tuple[str, ...], list[str]] = {}
        safeguards = plan.safeguards(gpus)
        for part in shard(catalog, prefix):
            files[part.path] = cpp.instance_source(part.entries, plan.speedups, safeguards)
            by_options.setdefault(part.llvm_options, []).append(part.path)
        sets += [SourceSet(paths, gpus, options) for options, paths in by_options.items()]

    files |= _headers(plan) | cmake_files(plan, sets)
    inputs = files_in(plan.inputs.states)
    files["instances.d"] = render("library/instances.d", target=dep_target, inputs=inputs)
    first, *others = plan.catalogs
    files |= {manifest.name_for(other.gpu.name): manifest.dumps(other) for other in others}
    files[MANIFEST] = manifest.dumps(first)  # last, since build tools take it for the whole
    return files


def _headers(plan: LibraryPlan) -> dict[str, str]:
    catalog, folder = plan.whole, f"include/{plan.name}"
    interfaces = sorted({entry.instance.operation.interface.header for entry in catalog})
    argument_headers = {name for entry in catalog for name in entry.instance.includes}
    type_headers = [header for header in cpp.headers(catalog) if header in argument_headers]
    files = {f"{folder}/dispatch.hpp": dispatch_header(plan)} if plan.tables else {}
    ours = plan.safeguards(plan.gpus).headers(catalog) | cpp.own_headers(catalog)
    files |= {f"include/{path}": text for path, text in ours.items()}
    return files | {
        "include/ck/config.h": cpp.config_header(plan.tree, plan.gpus),
        f"{folder}/registry.hpp": render("library/registry.hpp", plan=plan),
        f"{folder}/instances.hpp": render(
            "library/instances.hpp",
            plan=plan,
            headers=interfaces + type_headers,
            factories=_factories(catalog),
        ),
    }


def registry_source(plan: LibraryPlan, suffixes: Mapping[str, str]) -> str:
    """`suffixes` holds, by id, what ends the name of an instance's factory."""
    entries = sorted(plan.whole, key=lambda entry: entry.id)
    aliases = [(other, entry.id) for entry in entries for other in entry.other_ids]
    return render(
        "library/registry.cpp", plan=plan, entries=entries, aliases=aliases, suffixes=suffixes
    )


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
