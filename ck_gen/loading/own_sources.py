"""Read the user's own C++: single files, folders and compilation databases."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from ck_gen.errors import CkGenError, Location, counted
from ck_gen.io.paths import absolute
from ck_gen.loading.cpp_files import CppFile, cpp_files
from ck_gen.model import Found
from ck_gen.parse.session import Session
from ck_gen.parse.sources import SourceReader

_CK_TILE = re.compile(rb"ck_?tile")
log = logging.getLogger(__name__)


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
    source_of: dict[Path, Path] = {}
    for source in sources:
        for file in cpp_files(source, session.inputs):
            files[absolute(file.path), file.options] = file
            source_of[file.path] = source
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
    of_ck_tile: list[CppFile] = []
    results = session.map(read, list(files.values()), "Reading")
    for file, result in zip(files.values(), results, strict=True):
        if isinstance(result, CkGenError):
            own.errors.append(result)
            continue
        own.found.extend(from_source(source_of[file.path], result))
        if not result and _uses_ck_tile(session, file.path):
            of_ck_tile.append(file)
        headers = [name for found in result for name in found.instance.includes]
        if any(name.startswith("/") for name in headers):
            own.options.extend(file.options)
    _report_ck_tile(of_ck_tile)
    return own


def from_source(source: Path, found: Iterable[Found]) -> list[Found]:
    """Each with the SOURCE that it was found through, which a tuned table records."""
    name = str(absolute(source))
    return [Found(f.instance, attrs.evolve(f.origin, source=name), f.rejection) for f in found]


def _uses_ck_tile(session: Session, file: Path) -> bool:
    return bool(_CK_TILE.search(session.inputs.read(file)))


def _report_ck_tile(files: Sequence[CppFile]) -> None:
    """A folder may hold such files beside others, but whoever names one expects instances."""
    cause = "ck-gen doesn't read CK-Tile kernels, only CK's device operations"
    if named := [file for file in files if file.is_named]:
        raise CkGenError(cause, Location(str(named[0].path)))
    if files:
        log.warning("skipped %s, such as %s: %s", counted(len(files), "file"), files[0].path, cause)


def _as_error_of(file: Path, error: CkGenError) -> CkGenError:
    """Name the file that is left unread, also if the error lies in one of its headers."""
    where = error.location or Location(str(file))
    if absolute(where.file) != absolute(file):
        return CkGenError(str(error), Location(str(file)))
    return CkGenError(error.message, Location(str(file), where.line))
