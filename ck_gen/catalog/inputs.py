"""The C++ files that a SOURCE stands for: itself, a folder's, or a compilation database's."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ck_gen import stored
from ck_gen.errors import CkGenError, Location
from ck_gen.files import absolute

DATABASE = "compile_commands.json"
_COMPILED = (".cpp", ".cc", ".cxx", ".hip", ".cu")
_PATH_OPTIONS = ("-I", "-isystem", "-iquote", "-include")


class CppFile(NamedTuple):
    path: Path
    options: tuple[str, ...] = ()
    is_named: bool = True
    """Whether the user named this very file, rather than a collection that holds it."""
    error: CkGenError | None = None
    """Why its options are unknown."""


def cpp_files(source: Path) -> list[CppFile]:
    if source.is_dir():
        found = list(_in_folder(source))
    elif source.name == DATABASE:
        with stored.checking(source):
            entries = json.loads(stored.read_text(source))
            if not isinstance(entries, list):
                raise CkGenError("a compilation database is a JSON list of commands")
            commands = (_command(entry, source.parent) for entry in entries)
            found = [file for file in commands if file.path.suffix in _COMPILED]
    else:
        return [CppFile(source)]
    if not found:
        raise CkGenError(f"holds no source ({', '.join(_COMPILED)})", Location(str(source)))
    return found


def folders_in(source: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder below `source` that isn't hidden, with the names of its files."""
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield Path(folder), sorted(names)


def _in_folder(source: Path) -> Iterator[CppFile]:
    for folder, names in folders_in(source):
        yield from (CppFile(folder / n, is_named=False) for n in names if n.endswith(_COMPILED))


def _command(entry: Any, home: Path) -> CppFile:
    folder = home / entry["directory"]
    file = CppFile(folder / entry["file"], is_named=False)
    try:
        words = entry.get("arguments") or shlex.split(str.strip(entry["command"]))
        return file._replace(options=tuple(_options(words[1:], folder)))
    except CkGenError as error:
        return file._replace(error=error)
    except ValueError as error:
        return file._replace(error=CkGenError(f"its compile command can't be read: {error}"))


def _options(words: list[str], folder: Path) -> Iterator[str]:
    """The options that decide what the preprocessor sees, each as one word."""
    remaining = (
        part
        for word in words
        for part in (
            shlex.split(stored.read_text(folder / word[1:])) if word[:1] == "@" else [word]
        )
        if part != "-Xclang"
    )
    for word in remaining:
        flag = next((f for f in (*_PATH_OPTIONS, "-D", "-U") if word.startswith(f)), None)
        if flag and word != "-include-pch":
            value = word.removeprefix(flag) or next(remaining, "")
            # A forced include may also be a name to look up.
            is_path = flag in _PATH_OPTIONS and (flag != "-include" or (folder / value).is_file())
            yield f"{flag}{absolute(folder / value) if is_path else value}"
