"""What a header declares: its device operations, its tables and its names."""

from typing import Any

from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, TypeKind
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.values import (
    TEMPLATE_PARAMETERS,
    ValueReader,
    declarations_in_ck,
    template_parameters,
)


def _declared_in(unit: bindings.TranslationUnit, header: str, kind: object) -> list[Cursor]:
    return [
        declaration
        for scope in bindings.children(unit.cursor)
        if scope.kind == CursorKind.NAMESPACE and bindings.location(scope).file == header
        for declaration in bindings.descendants(scope, kind)
    ]


def operations(unit: bindings.TranslationUnit, header: str, reader: OperationReader) -> list[Any]:
    templates = _declared_in(unit, header, CursorKind.CLASS_TEMPLATE)
    return [
        reader.declared(template).operation.to_json()
        for template in templates
        if reader.is_operation(template)
    ]


def tables(unit: bindings.TranslationUnit, header: str, reader: OperationReader) -> list[Any]:
    """The alias templates of tuples, as the fields of `instance_tables.Table`."""
    found = []
    for template in _declared_in(unit, header, CursorKind.TYPE_ALIAS_TEMPLATE_DECL):
        parts = bindings.children(template)
        (alias,) = (part for part in parts if part.kind == CursorKind.TYPE_ALIAS_DECL)
        if alias.underlying_typedef_type.get_canonical().get_declaration().spelling == "tuple":
            open_parameters = [
                (part.spelling, part.type.get_canonical().spelling)
                for part in parts
                if part.kind in TEMPLATE_PARAMETERS and "=" not in bindings.text(part)
            ]
            lines = template.extent.start.line, template.extent.end.line
            found.append((reader.values.name(template).value, header, lines, open_parameters))
    return found


def names_in_ck(unit: bindings.TranslationUnit) -> list[str]:
    return sorted({declaration.spelling for declaration in declarations_in_ck(unit)})


def grids(unit: bindings.TranslationUnit, values: ValueReader) -> dict[str, Any]:
    """The parameters of each `Gridwise...` template, whose arguments a kernel's name spells out.

    A parameter is given by its name, and its enumerators if it has any.
    """

    def enumerators(parameter: Cursor) -> dict[int, str]:
        type_ = parameter.type.get_canonical()
        return values.enumerators(type_) if type_.kind == TypeKind.ENUM else {}

    return {
        template.spelling: [
            (parameter.spelling, enumerators(parameter))
            for parameter in template_parameters(template)
        ]
        for template in declarations_in_ck(unit)
        if template.kind == CursorKind.CLASS_TEMPLATE and template.spelling.startswith("Gridwise")
    }
