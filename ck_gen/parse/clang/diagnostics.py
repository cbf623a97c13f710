"""Sort the compiler's errors. Clang goes on by guessing, so none may be near what we read.

A newer CK may use parts of HIP that the headers at hand lack, mostly in code that runs on the
host and has no bearing on an instance.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from clang import cindex

from ck_gen.errors import CkGenError, Location
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind
from ck_gen.parse.requests import ParseRequest

_SCOPES = (CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC)
_FUNCTIONS = (
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
    CursorKind.DESTRUCTOR,
)
_CAN_SHAPE_A_TYPE = {"constexpr", "consteval", "auto", "decltype"}
_OF_HIP = re.compile(r"'(hip[A-Z/_]|__[a-z])")
# From a precompiled header, clang takes a function's host and device forms for a clash.
_MISTAKEN_OVERLOADS = "has different definitions in different modules"
_LONGEST_MESSAGE = 400


class Fault(NamedTuple):
    """An error in a declaration of CK's or the system's headers."""

    message: str
    file: str
    line: int
    name: str
    is_in_function: bool
    """Whether only running that function could tell. If not, nothing may use the name."""

    def as_error(self) -> CkGenError:
        return CkGenError(self.message, Location(self.file, self.line))


def faults_in(
    unit: bindings.TranslationUnit, job: ParseRequest, contents: Mapping[str, bytes]
) -> list[Fault]:
    """The errors that do no harm, with those of the precompiled header. Any other is raised."""
    faults = [Fault(*fault) for fault in job.inherited.get("faults", ())]
    for diagnostic in unit.diagnostics:
        if job.inherited and _MISTAKEN_OVERLOADS in diagnostic.spelling:
            continue
        if diagnostic.severity >= cindex.Diagnostic.Error:
            fault = _as_fault(unit, diagnostic, job.ck_include_dirs[0])
            if fault is None:
                _require_unused(faults, contents)  # an earlier fault may be the cause
                raise _as_error(diagnostic, job.main)
            faults.append(fault)
    _require_unused(faults, contents)
    return faults


def _require_unused(faults: Iterable[Fault], contents: Mapping[str, bytes]) -> None:
    """Raise the first faulty declaration whose name stands anywhere else."""
    for fault in faults:
        if not fault.is_in_function:
            name = re.compile(rf"\b{re.escape(fault.name)}\b".encode())
            declarations = 1 if fault.file in contents else 0
            if sum(len(name.findall(text)) for text in contents.values()) > declarations:
                raise fault.as_error()


def _as_fault(unit: bindings.TranslationUnit, diagnostic: Any, ck_folder: str) -> Fault | None:
    where = bindings.place(diagnostic.location)
    if where is None or diagnostic.severity == cindex.Diagnostic.Fatal:
        return None
    if not (diagnostic.location.is_in_system_header or where.file.startswith(f"{ck_folder}/")):
        return None
    if "static assertion" in diagnostic.spelling:  # that is a verdict, and no missing name
        return None
    around = _declarations_around(unit.cursor, diagnostic.location)
    function = next((each for each in around if each.kind in _FUNCTIONS), None)
    if function is not None and not _can_shape_a_type(function):
        return Fault(_message(diagnostic), *where, function.spelling, is_in_function=True)
    if around and around[0].spelling.isidentifier():
        return Fault(_message(diagnostic), *where, around[0].spelling, is_in_function=False)
    return None


def _declarations_around(scope: Cursor, source: Any) -> list[Cursor]:
    """From the outermost, without namespaces."""
    for child in reversed(bindings.children(scope)):
        start, end = child.extent.start, child.extent.end
        if not (child.kind.is_declaration() and start.file and start.file.name == source.file.name):
            continue
        # Clang drops a faulty initializer, so its variable ends before the error.
        has_lost_its_end = child.kind == CursorKind.VAR_DECL and end.line == source.line
        if start.offset <= source.offset and (source.offset <= end.offset or has_lost_its_end):
            own = [] if child.kind in _SCOPES else [child]
            return own + _declarations_around(child, source)
    return []


def _can_shape_a_type(function: Cursor) -> bool:
    head = bindings.text(function).partition("{")[0]
    return not _CAN_SHAPE_A_TYPE.isdisjoint(re.findall(r"\w+", head))


def _message(diagnostic: Any) -> str:
    message: str = diagnostic.spelling
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:250]} [...] {message[-140:]}"
    if "'__builtin_" in message:
        message += "; this header is for a newer clang than ck-gen's libclang"
    elif _OF_HIP.search(message):
        message += "; if this is part of HIP, name a ROCm that has it with ROCM_PATH or --compiler"
    return message


def _as_error(diagnostic: Any, main: str) -> CkGenError:
    """Point at the user's line, even if the error arose deep inside a header."""
    message = _message(diagnostic)
    where = bindings.place(diagnostic.location) or Location(main)
    if diagnostic.location.is_in_system_header:
        for note in diagnostic.children:
            if not note.location.is_in_system_header and (own := bindings.place(note.location)):
                return CkGenError(f"{message} (in {where})", own)
    return CkGenError(message, where)
