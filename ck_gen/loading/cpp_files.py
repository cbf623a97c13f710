"""The C++ files that a SOURCE stands for: itself, a folder's, or a compilation database's."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from ck_gen.errors import CkGenError, Location
from ck_gen.io.formats import read_json, structured
from ck_gen.io.paths import absolute
from ck_gen.io.text import read_text

DATABASE = "compile_commands.json"
_COMPILED = (".cpp", ".cc", ".cxx", ".hip", ".cu")
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote")
_PREPROCESSOR_FLAGS = (*_FOLDER_FLAGS, "-include", "-D", "-U")
# No path or argument can hold a NUL.
_Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]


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
        found = _in_database(source)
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
        for name in names:
            if name.endswith(_COMPILED):
                yield CppFile(folder / name, is_named=False)


class _CompileCommand(msgspec.Struct):
    directory: _Text
    file: _Text
    arguments: list[_Text] | None = None
    command: _Text | None = None

    def words(self) -> list[str]:
        if self.arguments:
            return list(self.arguments)
        if self.command is None:
            raise CkGenError("its entry in the database has neither arguments nor a command")
        return _split(self.command)


def _in_database(database: Path) -> list[CppFile]:
    found = []
    for entry in structured(read_json(database), list[_CompileCommand], database):
        folder = database.parent / entry.directory
        file = CppFile(folder / entry.file, is_named=False)
        if file.path.suffix not in _COMPILED:
            continue
        try:
            found.append(file._replace(options=tuple(_options(entry.words()[1:], folder))))
        except CkGenError as error:
            found.append(file._replace(error=error))
    return found


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise CkGenError(f"its compile command can't be read: {error}") from None


def _with_response_files(words: list[str], folder: Path) -> Iterator[str]:
    for word in words:
        if word.startswith("@"):
            yield from _split(read_text(folder / word[1:]))
        else:
            yield word


def _options(words: list[str], folder: Path) -> Iterator[str]:
    """The options that decide what the preprocessor sees, each as one word."""
    remaining = (word for word in _with_response_files(words, folder) if word != "-Xclang")
    for word in remaining:
        flag = next((flag for flag in _PREPROCESSOR_FLAGS if word.startswith(flag)), None)
        if flag is None or word == "-include-pch":
            continue
        value = word.removeprefix(flag) or next(remaining, "")
        # A forced include that is no file here is a name for the compiler to look up.
        is_file = flag == "-include" and (folder / value).is_file()
        if flag in _FOLDER_FLAGS or is_file:
            value = str(absolute(folder / value))
        yield flag + value
