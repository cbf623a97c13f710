"""Turn clang's canonical types into plain values."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ck_gen.io.digests import digest_of
from ck_gen.model import Value
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type, TypeKind
from ck_gen.parse.clang.type_sizes import TypeSizes, parts_of
from ck_gen.spelling import printed_arguments, spell

# CK's names for types that the compiler calls otherwise, such as `half_t` for `_Float16`.
# `f8_t` is left out, because its meaning varies by GPU.
_CK_TYPEDEFS = frozenset(
    {"half_t", "bhalf_t", "tf32_t", "int4_t", "f4_t", "f6_t", "bf6_t", "f8_fnuz_t", "bf8_fnuz_t"}
    | {"f6x16_pk_t", "f6x32_pk_t", "bf6x16_pk_t", "bf6x32_pk_t"}
)
_FIXED_WIDTH = {"signed char": "int8_t", "unsigned char": "uint8_t", "int": "int32_t"}
_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".c", ".C", ".hip", ".cu", ".in")
_CLASSES = (CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL)
TEMPLATE_PARAMETERS = (
    CursorKind.TEMPLATE_TYPE_PARAMETER,
    CursorKind.TEMPLATE_NON_TYPE_PARAMETER,
    CursorKind.TEMPLATE_TEMPLATE_PARAMETER,
)
ALIASES = (CursorKind.TYPE_ALIAS_DECL, CursorKind.TYPEDEF_DECL)


class Argument(NamedTuple):
    """A value, and what C++ must include to name it."""

    value: Value
    includes: frozenset[str] = frozenset()
    headerless: frozenset[str] = frozenset()
    own_types: frozenset[tuple[str, str]] = frozenset()


def combined(value: Value, parts: Sequence[Argument]) -> Argument:
    """A value that needs all the headers that its parts need."""
    includes: set[str] = set()
    headerless: set[str] = set()
    own_types: set[tuple[str, str]] = set()
    for part in parts:
        includes |= part.includes
        headerless |= part.headerless
        own_types |= part.own_types
    return Argument(value, frozenset(includes), frozenset(headerless), frozenset(own_types))


def template_parameters(template: Cursor) -> list[Cursor]:
    return [child for child in bindings.children(template) if child.kind in TEMPLATE_PARAMETERS]


def declarations_in_ck(unit: bindings.TranslationUnit) -> list[Cursor]:
    """What stands directly in the namespace `ck`."""
    declarations = []
    for scope in bindings.children(unit.cursor):
        if scope.kind == CursorKind.NAMESPACE and scope.spelling == "ck":
            declarations += bindings.children(scope)
    return declarations


def ck_type_names(unit: bindings.TranslationUnit) -> dict[str, str]:
    """CK's name for each canonical spelling, from the typedefs of the tree in hand."""
    names = dict(_FIXED_WIDTH)
    for alias in declarations_in_ck(unit):
        if alias.kind in ALIASES and alias.spelling in _CK_TYPEDEFS:
            names[alias.type.get_canonical().spelling] = f"ck::{alias.spelling}"
    return names


class ValueReader:
    """Reads the types of one translation unit, each only once."""

    def __init__(self, type_names: Mapping[str, str], ck_include_dirs: Sequence[str]) -> None:
        self.type_names = type_names
        self._ck_include_dirs = ck_include_dirs
        self._types: dict[int, Argument] = {}
        self._sizes = TypeSizes()

    def read(self, type_: Type) -> Argument:
        """The value of a canonical type."""
        key = bindings.key(type_)
        if key not in self._types:
            self._sizes.require_printable(type_)
            self._types[key] = self._read(type_)
        return self._types[key]

    def _read(self, type_: Type) -> Argument:
        spelling = type_.spelling
        if spelling in self.type_names:
            return Argument(self.type_names[spelling])
        if type_.kind not in (TypeKind.RECORD, TypeKind.ENUM):
            # A pointer to a user's type needs that type's header too.
            inner = [self.read(part.get_canonical()) for part in parts_of(type_)]
            return combined(spelling, inner)
        named = self.name(type_.get_declaration())
        const = "const " if type_.is_const_qualified() else ""
        if type_.get_num_template_arguments() < 0:
            return combined(f"{const}{named.value}", [named])
        parts = self._template_arguments(type_)
        values = tuple(part.value for part in parts)
        # An empty Python tuple means `ck::Tuple<>`, so `ck::Sequence<>` has to stay text.
        is_tuple = named.value == "ck::Tuple" or (named.value == "ck::Sequence" and parts)
        if is_tuple and not const:
            return combined(values, parts)
        return combined(f"{const}{named.value}<{', '.join(map(spell, values))}>", [named, *parts])

    def _template_arguments(self, type_: Type) -> list[Argument]:
        # libclang gives the non-type members of a pack only in print.
        printed = printed_arguments(type_.spelling)
        parts = []
        for index in range(type_.get_num_template_arguments()):
            argument = type_.get_template_argument_type(index)
            if argument.kind != TypeKind.INVALID:
                parts.append(self.read(argument.get_canonical()))
            elif index < len(printed):
                parts.append(Argument(_int_or_text(printed[index])))
            else:
                parts.append(Argument(self._hidden_default(type_.get_declaration(), index)))
        return parts

    def _hidden_default(self, specialization: Cursor, index: int) -> Value:
        """A non-type argument that is at its default, and therefore not printed."""
        template = bindings.template_of(specialization)
        type_ = template_parameters(template)[index].type.get_canonical()
        number: int = specialization.get_template_argument_value(index)
        if type_.kind == TypeKind.ENUM:
            return self.enumerators(type_)[number]
        return bool(number) if type_.kind == TypeKind.BOOL else number

    def name(self, declaration: Cursor) -> Argument:
        """The qualified name of a class, template or enumeration."""
        parent, names = declaration.semantic_parent, [declaration.spelling]
        while parent.kind in (CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC):
            if parent.spelling and not parent.spelling.startswith("__"):
                names.insert(0, parent.spelling)
            parent = parent.semantic_parent
        name = "::".join(names)
        scope = []
        if parent.kind in _CLASSES:
            outer_class = self.read(parent.type.get_canonical())
            scope.append(outer_class)
            name = f"{spell(outer_class.value)}::{name}"
        elif len(names) == 1:
            name = f"::{name}"

        definition = declaration.get_definition() or declaration
        where = bindings.location(definition)
        if bindings.is_own(definition) and self.header(where.file) == where.file:
            written = bindings.template_of(definition) or definition
            meaning = digest_of(bindings.expanded_text(written))[:12]
            scope.append(Argument(name, own_types=frozenset([(name, meaning)])))
        is_local = parent.kind not in (CursorKind.TRANSLATION_UNIT, *_CLASSES)
        if is_local or where.file.endswith(_SOURCE_SUFFIXES) or not names[-1].isidentifier():
            own = combined(name, scope).own_types
            return Argument(name, headerless=frozenset([f"{name} ({where})"]), own_types=own)
        if name.startswith("std::"):
            # Its header is internal to the standard library, and CK includes it anyway.
            return combined(name, scope)
        header = Argument(name, includes=frozenset([self.header(where.file)]))
        return combined(name, [header, *scope])

    def header(self, file: str) -> str:
        """The name to include a file by: `ck/...` for one of CK's, else its full path."""
        for folder in self._ck_include_dirs:
            if Path(file).is_relative_to(folder):
                return str(Path(file).relative_to(folder))
        return file

    def enumerators(self, enumeration: Type) -> dict[int, str]:
        declaration = enumeration.get_declaration()
        scope = self.name(declaration).value
        # Going backwards makes the first of two names for one value win.
        return {
            child.enum_value: f"{scope}::{child.spelling}"
            for child in reversed(bindings.children(declaration))
            if child.kind == CursorKind.ENUM_CONSTANT_DECL
        }


def _int_or_text(printed: str) -> int | str:
    with contextlib.suppress(ValueError):
        return int(printed)
    return printed
