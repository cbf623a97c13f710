"""The C++ files that a SOURCE stands for: itself, a folder's, or a compilation database's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from ck_gen.errors import CkGenError, Location
from ck_gen.io.files import report_os_errors
from ck_gen.io.formats import read_json, structured
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import walk
from ck_gen.loading.compile_options import reading_options, split_command

DATABASE = "compile_commands.json"
_COMPILED = (".cpp", ".cc", ".cxx", ".hip", ".cu")
# No path or argument can hold a NUL.
_Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]


class CppFile(NamedTuple):
    path: Path
    options: tuple[str, ...] = ()
    is_named: bool = True
    """Whether the user named this very file, rather than a collection that holds it."""
    error: CkGenError | None = None
    """Why its options are unknown."""


def cpp_files(source: Path, inputs: Inputs) -> list[CppFile]:
    inputs.add_paths(source)
    if source.is_dir():
        found = list(_in_folder(source, inputs))
    elif source.name == DATABASE:
        found = _in_database(source, inputs)
    else:
        return [CppFile(source)]
    if not found:
        raise CkGenError(f"holds no source ({', '.join(_COMPILED)})", Location(str(source)))
    return found


def _in_folder(source: Path, inputs: Inputs) -> Iterator[CppFile]:
    with report_os_errors(source, "read this folder"):
        for folder, names in walk(source):
            inputs.add_paths(folder)
            yield from (CppFile(folder / n, is_named=False) for n in names if n.endswith(_COMPILED))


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
        return split_command(self.command)


def _in_database(database: Path, inputs: Inputs) -> list[CppFile]:
    found = []
    for entry in structured(read_json(database), list[_CompileCommand], database):
        folder = database.parent / entry.directory
        file = CppFile(folder / entry.file, is_named=False)
        if file.path.suffix not in _COMPILED:
            continue
        try:
            options = reading_options(entry.words()[1:], folder, inputs)
            found.append(file._replace(options=tuple(options)))
        except CkGenError as error:
            found.append(file._replace(error=error))
    return found
