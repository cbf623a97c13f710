"""`diff`, each side of which is a CK tree, a GPU's name or a source."""

from collections.abc import Collection
from pathlib import Path

from ck_gen.catalog.catalog import Catalog
from ck_gen.commands.selection import Selection
from ck_gen.compare.difference import Difference, diff
from ck_gen.errors import UsageError
from ck_gen.loading.loader import is_manifest

_PARTS_OF_A_TREE = ("include/ck/ck.hpp", "library/src", "projects/composablekernel")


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
