"""Read the user's own C++: single files, folders and compilation databases."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import absolute
from ck_gen.loading.cpp_files import CppFile, cpp_files
from ck_gen.model import Found
from ck_gen.parse.session import Session
from ck_gen.parse.sources import SourceReader


class OwnInstances(NamedTuple):
    found: list[Found]
    errors: list[CkGenError]
    """One for each file that couldn't be read."""
    options: list[str]
    """The options of the files whose instances use the user's own headers, which need them too."""


def read_own_sources(
    session: Session, sources: Sequence[Path], options: Sequence[str], *, keep_going: bool
) -> OwnInstances:
    files: dict[object, CppFile] = {}
    for source in sources:
        for file in cpp_files(source, session.inputs):
            files[absolute(file.path), file.options] = file
    reader = SourceReader(session, [(f.path, (*options, *f.options)) for f in files.values()])

    def read(file: CppFile) -> list[Found] | CkGenError:
        try:
            if file.error:
                raise file.error
            return reader.read(file.path, (*options, *file.options))
        except CkGenError as error:
            if file.is_named or not keep_going:
                raise
            return _as_error_of(file.path, error)

    own = OwnInstances([], [], [])
    results = session.map(read, list(files.values()), "Reading")
    for file, result in zip(files.values(), results, strict=True):
        if isinstance(result, CkGenError):
            own.errors.append(result)
            continue
        own.found.extend(result)
        headers = [name for found in result for name in found.instance.includes]
        if any(name.startswith("/") for name in headers):
            own.options.extend(file.options)
    return own


def _as_error_of(file: Path, error: CkGenError) -> CkGenError:
    """Name the file that is left unread, also if the error lies in one of its headers."""
    where = error.location or Location(str(file))
    if absolute(where.file) != absolute(file):
        return CkGenError(str(error), Location(str(file)))
    return CkGenError(error.message, Location(str(file), where.line))
