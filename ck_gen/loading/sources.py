"""The options that say where instances are read from.

This imports its work on first use, so that the command line starts quickly.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import ck_gen
from ck_gen.io.paths import StrPath, absolute

if TYPE_CHECKING:
    from ck_gen import Catalog


class Sources(NamedTuple):
    paths: tuple[str, ...] = ()
    ck: StrPath | None = None
    arch: str | None = None
    compiler: StrPath | None = None
    folders: tuple[str, ...] = ()
    all_folders: bool = False
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()

    @property
    def are_named(self) -> bool:
        """If not, they are the default folders of CK's library, and what a workload needs."""
        return bool(self.paths or self.folders or self.all_folders)

    @property
    def options(self) -> list[str]:
        folders = [f"-I{absolute(folder)}" for folder in self.include_dirs]
        return folders + [f"-D{define}" for define in self.defines]

    def load(self, **options: Any) -> "Catalog":
        keywords = self._asdict()
        return ck_gen.load(*keywords.pop("paths"), **keywords, **options)
