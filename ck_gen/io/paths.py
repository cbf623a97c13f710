"""Paths as users give them, and those of ck-gen's own files."""

import os
from collections.abc import Iterable
from pathlib import Path

StrPath = str | os.PathLike[str]

PACKAGE = Path(__file__).parents[1]
# A wheel holds the templates inside the package, and a checkout holds them beside it.
_INSTALLED_TEMPLATES = PACKAGE / "templates"
TEMPLATES = _INSTALLED_TEMPLATES if _INSTALLED_TEMPLATES.is_dir() else PACKAGE.parent / "templates"

TABLE_SUFFIXES = (".csv", ".tsv")


def absolute(path: StrPath) -> Path:
    return Path(os.path.realpath(path))


def as_list(items: StrPath | Iterable[StrPath]) -> list[str]:
    """An argument that may be one name or path, or many."""
    if isinstance(items, str | os.PathLike):
        return [os.fspath(items)]
    return [os.fspath(item) for item in items]
