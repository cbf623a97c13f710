"""`diff`, each side of which is an instance, a CK tree, a GPU's name or a source."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.commands.selection import Selection
from ck_gen.compare.difference import Difference, diff
from ck_gen.errors import UsageError
from ck_gen.loading.loader import is_manifest

_PARTS_OF_A_TREE = ("include/ck/ck.hpp", "library/src", "projects/composablekernel")
_ID_NAME_OR_TYPE_STRING = re.compile(r"[0-9a-f]{4,12}|\w+_[0-9a-f]{12}|\w+<.*", re.I | re.DOTALL)


def are_instances(sides: Sequence[str]) -> bool:
    """A file or a folder with such a name is meant before an instance."""
    old, new = (
        bool(_ID_NAME_OR_TYPE_STRING.fullmatch(side.strip())) and not os.access(side, os.F_OK)
        for side in sides
    )
    if old != new:
        instance, other = sides if old else reversed(sides)
        raise UsageError(f"'{instance}' names an instance, so '{other}' must name one too")
    return old


def named_instances(
    selection: Selection, sources: tuple[str, ...], new_arch: str | None
) -> tuple[Entry, Entry]:
    old_name, new_name = selection.sources.paths
    selection = selection.with_sources(paths=sources).with_table_from_sources()
    old = new = selection.load_unranked(keep_racing=True).catalog
    if new_arch:
        new = selection.with_sources(arch=new_arch).load_unranked(keep_racing=True).catalog
    return old[old_name], new[new_name]


def diff_sides(selection: Selection, new_arch: str | None) -> Difference:
    if selection.files.tuned:
        raise UsageError("diff compares instances, not tuned tables")
    old_name, new_name = selection.sources.paths
    old = _side(selection, old_name)
    new = _side(selection.with_sources(arch=new_arch or selection.sources.arch), new_name)
    if _is_manifest(old):
        old_catalog = old.load()
        return diff(old_catalog, _load_beside(old_catalog, new))
    if _is_manifest(new):
        new_catalog = new.load()
        return diff(_load_beside(new_catalog, old), new_catalog)
    return diff(old.load(), new.load())


def has_any(difference: Difference, kinds: Collection[str]) -> bool:
    """Whether there is a difference of these kinds. A lost type or layout counts as removed."""
    found = {
        "added": bool(difference.added),
        "removed": bool(difference.removed or difference.lost),
        "changed": bool(difference.changed),
    }
    return any(found[kind] for kind in kinds)


def _is_manifest(side: Selection) -> bool:
    return any(is_manifest(Path(source)) for source in side.sources.paths)


def _load_beside(manifest: Catalog, side: Selection) -> Catalog:
    """A tree or a C++ source has no GPU of its own, so it takes the manifest's."""
    if side.sources.arch or _is_manifest(side):
        return side.load()
    return side.with_sources(arch=manifest.gpu.name).load()


def _side(selection: Selection, name: str) -> Selection:
    sources, filters = selection.sources, selection.filters
    if filters.ids and "<" not in "".join(filters.ids):
        # An id that one side lacks is a difference and not an error.
        starts = [f"{id_.rpartition('_')[2]}*" for id_ in filters.single_ids]
        filters = filters.with_ids_as_condition(starts)

    path = Path(name)
    if name.startswith("gfx") and not path.suffix and not path.exists():
        if sources.arch:
            raise UsageError(f"{name} names its GPU, so it takes no --arch or --new-arch")
        sources = sources._replace(paths=(), arch=name)
    elif any((path / part).exists() for part in _PARTS_OF_A_TREE):
        sources = sources._replace(paths=(), ck=name)
    else:
        # Beside a source, `--folder` would add CK's library to it. Here it only narrows the source.
        if sources.folders:
            filters = filters._replace(
                where=(*filters.where, f"folder={','.join(sources.folders)}")
            )
        sources = sources._replace(paths=(str(path),), folders=(), all_folders=False)
    return selection._replace(sources=sources, filters=filters)
