"""Read users' own C++ sources, and single headers of CK."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ck_gen.errors import CkGenError, Location
from ck_gen.io.digests import digest_of
from ck_gen.io.paths import absolute
from ck_gen.model import Found, Operation
from ck_gen.parse.arguments import clang_arguments
from ck_gen.parse.requests import Task
from ck_gen.parse.session import Session

_MEGABYTE = 1024**2
SIZE_LIMIT = 64 * _MEGABYTE


def read_source(session: Session, source: Path, options: Sequence[str] = ()) -> list[Found]:
    """Each device operation that a source or its own headers name with concrete arguments."""
    source_bytes(session, source)  # This refuses a file that can't be C++.
    # A HIP compiler knows `__host__` and its like before any include.
    builtin = ("-include", "hip/hip_runtime.h")
    arguments = clang_arguments(session.tree, session.gpu, options=[*builtin, *options])
    job = session.job("user_instances", absolute(source), arguments)
    return list(session.found(session.answer(job)))


def read_unsaved(session: Session, text: str, options: Sequence[str] = ()) -> list[Found]:
    """Like `read_source`, for a source that isn't written yet."""
    arguments = clang_arguments(session.tree, session.gpu, options=options)
    main = session.folder / f"{digest_of(text)}.cpp"
    job = session.job("user_instances", main, arguments, text=text, subject="the generated source")
    return list(session.found(session.answer(job)))


def source_bytes(session: Session, source: Path) -> bytes:
    """The content of a file that can be C++."""
    where = Location(str(source))
    if source.exists() and not source.is_file():
        raise CkGenError("not a regular file; save the source as one", where)
    if source.is_file() and source.stat().st_size > SIZE_LIMIT:
        raise CkGenError(
            f"larger than the limit of {SIZE_LIMIT // _MEGABYTE} MB for a source", where
        )
    content = session.read(absolute(source))
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CkGenError("saved as UTF-16, which C++ compilers refuse; save it as UTF-8", where)
    if b"\0" in content:
        raise CkGenError("holds NUL bytes, so it is binary or UTF-16, not C++ source", where)
    return content


def read_declarations(session: Session, header: str) -> list[Operation]:
    """The device operations that a header declares."""
    return [Operation.from_json(data) for data in _outline(session, "declarations", header)]


def read_names(session: Session, header: str) -> set[str]:
    """The names in the namespace `ck` once a header is included."""
    return set(_outline(session, "names", header))


def read_grids(session: Session, header: str) -> Any:
    """The grid-level `templates` that a header brings in, and CK's names for built-in `types`."""
    return _outline(session, "grids", header)


def _outline(session: Session, task: Task, header: str) -> Any:
    file = session.tree.header(header)
    if file is None:
        raise CkGenError(f"this CK tree has no header {header}", Location(str(session.tree.root)))
    arguments = clang_arguments(session.tree, session.gpu, options=["-include", "ck/ck.hpp"])
    return session.answer(session.job(task, file, arguments))
