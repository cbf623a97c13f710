"""The parts of libclang that its Python bindings lack, or serve too slowly."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

from clang import cindex

from ck_gen.errors import CkGenError, Location
from ck_gen.io.paths import absolute

Cursor: TypeAlias = Any
Type: TypeAlias = Any
TranslationUnit: TypeAlias = Any
CursorKind = cindex.CursorKind
TypeKind = cindex.TypeKind

_SKIP_BODIES_IN_SYSTEM_HEADERS = 0x10
_INSTANTIATE_CALLED_TEMPLATES = 0x4
_CONTINUE, _RECURSE = 1, 2
_EVALUATED_TO_INT = 1
_POINTER = ctypes.c_void_p


class _String(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char_p), ("flags", ctypes.c_uint))


def _function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    # Indexing gives a new object, so the bindings' own signature of the function is unchanged.
    function = cindex.conf.lib[name]
    function.restype, function.argtypes = result, parameters
    return function  # type: ignore[no-any-return]


_create_action = _function("clang_IndexAction_create", _POINTER, cindex.Index)
_dispose_action = _function("clang_IndexAction_dispose", None, _POINTER)
_index_source_file = _function(
    "clang_indexSourceFile",
    ctypes.c_int,
    _POINTER,  # action
    _POINTER,  # client_data
    _POINTER,  # index_callbacks
    ctypes.c_uint,  # index_callbacks_size
    ctypes.c_uint,  # index_options
    ctypes.c_char_p,  # source_filename
    _POINTER,  # command_line_args
    ctypes.c_int,  # num_command_line_args
    _POINTER,  # unsaved_files
    ctypes.c_uint,  # num_unsaved_files
    _POINTER,  # out_TU
    ctypes.c_uint,  # TU_options
)
_file_contents = _function(
    "clang_getFileContents", _POINTER, cindex.TranslationUnit, cindex.File, _POINTER
)
_Visitor = ctypes.CFUNCTYPE(ctypes.c_int, cindex.Cursor, cindex.Cursor, _POINTER)
_visit_children = _function("clang_visitChildren", ctypes.c_uint, cindex.Cursor, _Visitor, _POINTER)
_specialized_template = _function(
    "clang_getSpecializedCursorTemplate", cindex.Cursor, cindex.Cursor
)
_is_null = _function("clang_Cursor_isNull", ctypes.c_int, cindex.Cursor)
_evaluate = _function("clang_Cursor_Evaluate", _POINTER, cindex.Cursor)
_result_kind = _function("clang_EvalResult_getKind", ctypes.c_int, _POINTER)
_result_int = _function("clang_EvalResult_getAsLongLong", ctypes.c_longlong, _POINTER)
_dispose_result = _function("clang_EvalResult_dispose", None, _POINTER)
_binary_operator = _function("clang_getCursorBinaryOperatorKind", ctypes.c_int, cindex.Cursor)
_unary_operator = _function("clang_getCursorUnaryOperatorKind", ctypes.c_int, cindex.Cursor)
_pretty_printed = _function("clang_getCursorPrettyPrinted", _String, cindex.Cursor, _POINTER)
_dispose_string = _function("clang_disposeString", None, _String)
_BINARY_OPERATORS = {15: "==", 16: "!=", 20: "&&", 21: "||"}
_UNARY_OPERATORS = {10: "!"}

# The bindings raise on meeting a kind that they have no name for, so all are registered here.
# Newer ones take no new kinds, but know those of their own library.
for _enumeration in (CursorKind, TypeKind, cindex.TemplateArgumentKind):
    for _value in range(1000):
        try:
            _enumeration.from_id(_value)
        except ValueError:
            with contextlib.suppress(ValueError):
                _enumeration(_value)

# It lasts as long as the process, since the garbage collector might free one before its unit.
# Its units list only their own declarations, and then the functions that they have instantiated.
_INDEX = cindex.Index.create(excludeDecls=True)


def parse(main: str, arguments: Sequence[str], *, instantiate: bool) -> TranslationUnit:
    """Parse a file without the function bodies of system headers, as which we pass CK's.

    Only the indexing entry point can do that. It must get no precompiled header: the unit keeps a
    pointer into the indexer's finished thread, and follows it when it loads a declaration.
    """
    argv = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
    no_callbacks = (_POINTER * 8)()
    pointer = cindex.c_object_p()
    action = _create_action(_INDEX)
    options = _SKIP_BODIES_IN_SYSTEM_HEADERS
    if instantiate:
        options |= _INSTANTIATE_CALLED_TEMPLATES
    status = _index_source_file(
        action,
        None,
        no_callbacks,
        ctypes.sizeof(no_callbacks),
        options,
        os.fsencode(main),
        argv,
        len(argv),
        None,
        0,
        ctypes.byref(pointer),
        0,
    )
    _dispose_action(action)
    if status or not pointer:
        raise CkGenError(f"libclang failed on this file (status {status})", Location(main))
    return cindex.TranslationUnit(pointer, _INDEX)


def parse_after(
    precompiled: str, main: str, arguments: Sequence[str], *, instantiate: bool
) -> TranslationUnit:
    """Parse a file after a precompiled header, whose declarations it doesn't list."""
    # Clang would check the header itself, but our cache has done that.
    loading = ["-include-pch", precompiled, "-Xclang", "-fno-validate-pch"]
    options = 0 if instantiate else cindex.TranslationUnit.PARSE_INCOMPLETE
    try:
        words = [os.fsencode(word) for word in (*arguments, *loading)]
        return _INDEX.parse(os.fsencode(main), words, options=options)
    except cindex.TranslationUnitLoadError:
        raise CkGenError("libclang failed on this file", Location(main)) from None


@functools.cache
def _plain_path(name: str) -> str:
    return str(absolute(name))


def place(source: Any) -> Location | None:
    return Location(_plain_path(source.file.name), source.line) if source.file else None


def location(cursor: Cursor) -> Location:
    return place(cursor.location) or Location("<built-in>")


def is_own(cursor: Cursor) -> bool:
    """Whether a cursor lies in the user's files rather than in CK's or the system's headers."""
    return bool(cursor.location.file) and not cursor.location.is_in_system_header


def is_exported(function: Cursor) -> bool:
    """Whether other sources can call it."""
    return bool(function.linkage == cindex.LinkageKind.EXTERNAL)


def contents(unit: TranslationUnit, main: str) -> dict[str, bytes]:
    """Each file by the name that it was opened with, and as the parser saw it."""
    files = [unit.get_file(main), *(found.include for found in unit.get_includes())]
    read = {}
    for name, file in {file.name: file for file in files}.items():
        size = ctypes.c_size_t()
        content = _file_contents(unit, file, ctypes.byref(size))
        read[name] = ctypes.string_at(content, size.value)
    return read


def children(cursor: Cursor) -> list[Cursor]:
    return _visit(cursor, None, _CONTINUE)


def descendants(cursor: Cursor, *kinds: Any) -> list[Cursor]:
    """All cursors below one in source order, or those of the given kinds."""
    return _visit(cursor, {kind.value for kind in kinds} or None, _RECURSE)


def _visit(parent: Cursor, kinds: Container[int] | None, step: int) -> list[Cursor]:
    found = []

    def visit(cursor: Cursor, _parent: Cursor, _data: object) -> int:
        if kinds is None or cursor._kind_id in kinds:
            cursor._tu = parent._tu
            found.append(cursor)
        return step

    _visit_children(parent, _Visitor(visit), None)
    return found


def key(type_: Type) -> int:
    """Equal for two canonical types of one unit exactly if they are the same type."""
    return int(type_.data[0] or 0)


def declaration_key(cursor: Cursor) -> int:
    return int(cursor.data[0])


def template_of(cursor: Cursor) -> Cursor | None:
    """The template that a class or function is a specialization of."""
    template = _specialized_template(cursor)
    template._tu = cursor._tu
    return None if _is_null(template) else template


def constant(expression: Cursor) -> int | None:
    """The value of an integral constant expression."""
    if not (result := _evaluate(expression)):
        return None
    value = _result_int(result) if _result_kind(result) == _EVALUATED_TO_INT else None
    _dispose_result(result)
    return value


def logical_operator(expression: Cursor) -> str | None:
    """The spelling of a built-in operator, if it is one of `== != && || !`."""
    if expression.kind == CursorKind.UNARY_OPERATOR:
        return _UNARY_OPERATORS.get(_unary_operator(expression))
    return _BINARY_OPERATORS.get(_binary_operator(expression))


def text(cursor: Cursor) -> str:
    """A cursor's source text on one line, with one space for each gap or comment."""
    pieces = []
    previous_end = None
    for token in cursor.get_tokens():
        if token.kind == cindex.TokenKind.COMMENT:
            continue
        extent = token.extent
        if previous_end is not None and previous_end != extent.start.offset:
            pieces.append(" ")
        pieces.append(token.spelling)
        previous_end = extent.end.offset
    return "".join(pieces)


def expanded_text(declaration: Cursor) -> str:
    """A declaration as clang has understood it, with its macros expanded."""
    printed = _pretty_printed(declaration, None)
    expanded = os.fsdecode(printed.text or b"")
    _dispose_string(printed)
    return expanded.replace(declaration.location.file.name, "")  # as in `__FILE__`
