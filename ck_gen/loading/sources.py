"""The options that say where instances are read from.

This imports its work on first use, so that the command line starts quickly.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import ck_gen

if TYPE_CHECKING:
    from ck_gen import Catalog


class Sources(NamedTuple):
    paths: tuple[str, ...] = ()
    ck: str | None = None
    arch: str | None = None
    compiler: str | None = None
    folders: tuple[str, ...] = ()
    all_folders: bool = False
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()

    @property
    def are_named(self) -> bool:
        """If not, they are the default folders of CK's library, and what a workload needs."""
        return bool(self.paths or self.folders or self.all_folders)

    def with_folders(self, folders: Iterable[str]) -> "Sources":
        """With those of these folders that the tree has. The defaults stay if they were meant."""
        from ck_gen.ck.tree import find_tree

        tree = find_tree(self.ck)
        present = [name for name in folders if name in tree.present_folders()]
        own = self.folders if self.are_named else tree.folders()
        return self._replace(folders=tuple(sorted({*own, *present})))

    def load(self, **options: Any) -> "Catalog":
        keywords = self._asdict()
        return ck_gen.load(*keywords.pop("paths"), **keywords, **options)
