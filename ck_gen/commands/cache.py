"""`cache`: what the cache takes on this machine or in the share, and pruning it."""

import contextlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ck_gen.compile import share, store
from ck_gen.errors import CkGenError, UsageError
from ck_gen.io.cache import cache_dir
from ck_gen.io.files import lock_folder

log = logging.getLogger(__name__)


class _Item(NamedTuple):
    part: str
    size: int
    last_used: Callable[[], float]
    """In a share, each answer may take a request."""
    remove: Callable[[], object] | None
    """None for what pruning leaves: libraries name the pinned tree, and the rest is small."""


def cache_sizes(*, shared: bool = False) -> dict[str, int]:
    """The bytes of each part: `compiled`, and on this machine `parsed`, `pinned` and `other`."""
    sizes = Counter({"compiled": 0})
    with _items(shared) as items:
        for item in items:
            sizes[item.part] += item.size
    return dict(sizes)


def prune_cache(most_bytes: int, *, shared: bool = False) -> int:
    """Keep the newest of `compiled` and `parsed` that fit in this size.

    Returns the bytes removed.
    """
    if most_bytes < 0:
        raise UsageError("a cache's size can't be negative")
    kept = removed = 0
    with _items(shared) as items:
        for item in sorted(items, key=lambda item: item.last_used(), reverse=True):
            if not item.remove:
                continue
            if kept + item.size <= most_bytes:
                kept += item.size
            else:
                with contextlib.suppress(FileNotFoundError):  # another run has pruned it
                    item.remove()
                removed += item.size
    return removed


@contextlib.contextmanager
def _items(shared: bool) -> Iterator[Iterator[_Item]]:
    if not shared:
        yield _local_items()
        return
    if not (named := share.named_share()):
        raise UsageError(f"no cache is shared; set {share.VARIABLE} to a folder or an address")
    try:
        yield _shared_items(named)
    except Exception as error:  # each kind of storage has errors of its own
        raise CkGenError(f"cannot use {share.VARIABLE}: {share.described(error)}") from None


def _shared_items(named: share.Share) -> Iterator[_Item]:
    """Reading leaves no trace there, so a file counts as used when it was written."""
    files, folder = named.location

    def written(path: str) -> float:
        with contextlib.suppress(FileNotFoundError):  # another run has pruned it
            return float(files.modified(path).timestamp())
        return 0

    with contextlib.suppress(FileNotFoundError):
        files.ls(folder)  # `find` would pass over any error
    if not (found := files.find(folder, detail=True)):
        log.warning("%s names a place where ck-gen has shared nothing", share.VARIABLE)
    for path, facts in found.items():
        if store.OWN_FILE.fullmatch(path.removeprefix(f"{folder}/")):
            yield _Item(
                "compiled", facts["size"], partial(written, path), partial(files.rm_file, path)
            )


def _local_items() -> Iterator[_Item]:
    for top in sorted(cache_dir().glob("*")):
        if top.name == store.FOLDER:
            for file in _files(top):
                yield _item("compiled", file, file.unlink)
        elif top.name == "parsed":
            for folder in filter(Path.is_dir, top.iterdir()):
                yield _item("parsed", folder, partial(_remove_parsed, folder))
        else:
            yield _item("pinned" if top.name == "pinned" else "other", top, None)


def _item(part: str, path: Path, remove: Callable[[], object] | None) -> _Item:
    size, last_used = 0, 0.0
    for file in _files(path):
        with contextlib.suppress(FileNotFoundError):  # a running command has replaced it
            facts = file.stat()
            size, last_used = size + facts.st_size, max(last_used, facts.st_mtime)
    return _Item(part, size, lambda: last_used, remove)


def _files(path: Path) -> list[Path]:
    return [each for each in (path, *path.rglob("*")) if each.is_file()]


def _remove_parsed(folder: Path) -> None:
    with lock_folder(folder):  # a run that parses is reading its precompiled headers
        shutil.rmtree(folder)
