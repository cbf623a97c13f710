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
    if selection.tuned:
        raise UsageError("diff compares instances, not tuned tables")
    old_name, new_name = selection.sources
    old = _side(selection, old_name)
    new = _side(selection._replace(arch=new_arch or selection.arch), new_name)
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
    return any(is_manifest(Path(source)) for source in side.sources)


def _load_beside(manifest: Catalog, side: Selection) -> Catalog:
    """A tree or a C++ source has no GPU of its own, so it takes the manifest's."""
    if side.arch or _is_manifest(side):
        return side.load()
    return side._replace(arch=manifest.gpu.name).load()


def _side(selection: Selection, name: str) -> Selection:
    if selection.ids and "<" not in "".join(selection.ids):
        # As a condition, an id that one side lacks is a difference and not an error.
        starts = ",".join(f"{id_.rpartition('_')[2]}*" for id_ in selection.single_ids)
        selection = selection._replace(ids=(), where=(*selection.where, f"id={starts}"))
    path = Path(name)
    if name.startswith("gfx") and not path.suffix and not path.exists():
        if selection.arch:
            raise UsageError(f"{name} names its GPU, so it takes no --arch or --new-arch")
        return selection._replace(sources=(), arch=name)
    if any((path / part).exists() for part in _PARTS_OF_A_TREE):
        return selection._replace(sources=(), ck=name)
    # Beside a source, `--folder` would add CK's library to it. Here it only narrows the source.
    where = selection.where
    if selection.folders:
        where += (f"folder={','.join(selection.folders)}",)
    return selection._replace(sources=(str(path),), folders=(), all_folders=False, where=where)
