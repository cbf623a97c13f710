"""Paths as users give them, and those of ck-gen's own files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ck_gen.errors import UsageError

StrPath = str | os.PathLike[str]

PACKAGE = Path(__file__).parents[1]
# A wheel holds the templates inside the package, and a checkout holds them beside it.
_INSTALLED_TEMPLATES = PACKAGE / "templates"
TEMPLATES = _INSTALLED_TEMPLATES if _INSTALLED_TEMPLATES.is_dir() else PACKAGE.parent / "templates"
OWN_INCLUDES = TEMPLATES / "include"

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


def plain_suffix(path: StrPath) -> str:
    """The suffix that tells a file's format: `.csv` for both `a.CSV` and `a.csv.gz`."""
    name = Path(os.fspath(path).lower())
    return Path(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def is_table(path: StrPath) -> bool:
    return plain_suffix(path) in (".csv", ".tsv")


def absolute(path: StrPath) -> Path:
    """The same file without `..`. Links stay, as a compiler looks for includes beside the link."""
    result = Path()
    for part in Path(path).absolute().parts:
        if part != "..":
            result /= part
        else:
            result = (resolved(result) if result.is_symlink() else result).parent
    return result


def resolved(path: StrPath) -> Path:
    return Path(os.path.realpath(path))


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[str]]]:
    """Each folder in this one, linked or not, with its files' names. Hidden ones are skipped."""
    if resolved(folder) in above:  # a link that leads back up
        return
    with os.scandir(folder) as scan:
        is_folder = dict(sorted((entry.name, entry.is_dir()) for entry in scan))
    yield folder, [name for name in is_folder if not is_folder[name]]
    for name in is_folder:
        if is_folder[name] and not name.startswith("."):
            yield from walk(folder / name, (*above, resolved(folder)))


def files_below(folder: Path) -> list[Path]:
    """Empty if there is no such folder."""
    listing = walk(folder) if folder.is_dir() else ()
    return [each / name for each, names in listing for name in names if (each / name).is_file()]


def as_list(items: StrPath | Iterable[StrPath]) -> list[str]:
    """An argument that may be one name or path, or many."""
    if isinstance(items, str | os.PathLike):
        return [os.fspath(items)]
    try:
        return [os.fspath(item) for item in items]
    except TypeError:
        raise UsageError(f"expected a name or path, or several, not {items!r}") from None
