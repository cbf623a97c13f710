"""Recognize device operations, and read their declarations and their arguments."""

from typing import NamedTuple

from typing_extensions import assert_never

from ck_gen.errors import CkGenError
from ck_gen.model import Instance, Interface, Kind, Operation, Parameter, Value
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type, TypeKind
from ck_gen.parse.clang.values import (
    TEMPLATE_PARAMETERS,
    ValueReader,
    combined,
    template_parameters,
)
from ck_gen.spelling import printed_arguments

_ROOT_CLASS = "BaseOperator"
_REFERENCE_IMPLEMENTATIONS = "ck/library/"
_INTEGERS = {
    TypeKind.SHORT,
    TypeKind.INT,
    TypeKind.LONG,
    TypeKind.LONGLONG,
    TypeKind.USHORT,
    TypeKind.UINT,
    TypeKind.ULONG,
    TypeKind.ULONGLONG,
}


class Declared(NamedTuple):
    operation: Operation
    enumerators: list[dict[int, str]]
    """For each parameter, the names of its values if it is an enumeration."""


class ParsedInstance(NamedTuple):
    instance: Instance
    defaulted: int
    """How many of its last arguments are at their defaults."""


class OperationReader:
    """Reads the device operations of one translation unit. It knows none of them by name."""

    def __init__(self, values: ValueReader) -> None:
        self.values = values
        self._is_operation: dict[int, bool] = {}
        self._declared: dict[int, Declared] = {}

    def is_operation(self, template: Cursor) -> bool:
        """Whether a class template implements CK's `BaseOperator` for the GPU."""
        key = bindings.declaration_key(template)
        if key not in self._is_operation:
            self._is_operation[key] = self._implements_operator(template)
        return self._is_operation[key]

    def _implements_operator(self, template: Cursor) -> bool:
        definition = template.get_definition()
        if template.kind != CursorKind.CLASS_TEMPLATE or not definition:
            return False
        header = self.values.header(bindings.location(definition).file)
        if header.startswith(_REFERENCE_IMPLEMENTATIONS) or not _interface_base(definition):
            return False
        members = bindings.children(definition)
        methods = [member for member in members if member.kind == CursorKind.CXX_METHOD]
        if any(method.is_pure_virtual_method() for method in methods):
            return False
        return any(method.spelling == "IsSupportedArgument" for method in methods)

    def template_of(self, type_: Type) -> Cursor | None:
        """The operation that a canonical type is an instance of."""
        if type_.kind != TypeKind.RECORD:
            return None
        template = bindings.template_of(type_.get_declaration())
        return template if template is not None and self.is_operation(template) else None

    def declared(self, template: Cursor) -> Declared:
        key = bindings.declaration_key(template)
        if key not in self._declared:
            self._declared[key] = self._declare(template.get_definition())
        return self._declared[key]

    def _declare(self, template: Cursor) -> Declared:
        cursors = template_parameters(template)
        # A last parameter without a name is an `enable_if`, which nobody passes.
        while not cursors[-1].spelling:
            cursors.pop()
        enumerators = [
            self.values.enumerators(cursor.type.get_canonical()) if _kind(cursor) == "enum" else {}
            for cursor in cursors
        ]
        base = _interface_base(template)
        assert base is not None
        base_class = _class_of(base)
        interface = Interface(
            str(self.values.name(base_class).value),
            self.values.header(bindings.location(base_class).file),
            tuple(printed_arguments(base.type.spelling)),
        )
        operation = Operation(
            str(self.values.name(template).value),
            self.values.header(bindings.location(template).file),
            interface,
            tuple(map(self._parameter, cursors, enumerators)),
        )
        return Declared(operation, enumerators)

    def _parameter(self, cursor: Cursor, enumerators: dict[int, str]) -> Parameter:
        name, kind = cursor.spelling, _kind(cursor)
        # The children of a parameter spell its default.
        parts = [
            part for part in bindings.children(cursor) if part.kind != CursorKind.NAMESPACE_REF
        ]
        if kind != "type":
            parts = [part for part in parts if part.kind.is_expression()]
        referenced = parts[0].referenced if len(parts) == 1 else None
        if referenced is not None and referenced.kind in TEMPLATE_PARAMETERS:
            return Parameter(name, kind, default_from=referenced.spelling)
        if kind == "type":
            return Parameter(name, kind, self._default_type(cursor, parts))
        number = bindings.constant(parts[-1]) if parts else None
        if number is None:
            return Parameter(name, kind)
        return Parameter(name, kind, _typed(number, kind, enumerators))

    def _default_type(self, parameter: Cursor, parts: list[Cursor]) -> "Value | None":
        """libclang has no call for this, so only plain defaults are known."""
        if not parts:
            builtin = bindings.text(parameter).partition("=")[2].strip()
            return self.values.type_names.get(builtin, builtin) or None
        first, *rest = parts
        if not rest:
            if first.kind == CursorKind.TYPE_REF:
                return self.values.read(first.type.get_canonical()).value
            return () if first.spelling == "Tuple" else None
        if first.spelling != "Sequence":
            return None
        constants = [bindings.constant(part) for part in rest]
        numbers = tuple(number for number in constants if number is not None)
        return numbers if len(numbers) == len(rest) else None

    def instance(self, type_: Type, template: Cursor) -> ParsedInstance:
        """Read a canonical type that specializes the operation `template`."""
        operation, enumerators = self.declared(template)
        declaration = type_.get_declaration()
        if type_.get_num_template_arguments() != declaration.get_num_template_arguments():
            message = f"{operation.short_name} takes a parameter pack, which has no names"
            raise CkGenError(message, bindings.location(template))
        arguments, types = [], []
        nested: Instance | None = None
        for index, parameter in enumerate(operation.parameters):
            if parameter.kind == "type":
                argument = declaration.get_template_argument_type(index)
                read = self.values.read(argument)
                types.append(read)
                arguments.append(read.value)
                # Only a template's specialization can be an operation inside this one.
                if not nested and str(read.value).endswith(">"):
                    nested = self.instance_in(argument)
            else:
                number = declaration.get_template_argument_value(index)
                arguments.append(_typed(number, parameter.kind, enumerators[index]))
        needs = combined((), types)
        instance = Instance(
            operation,
            tuple(arguments),
            tuple(sorted(needs.includes)),
            tuple(sorted(needs.headerless | self.values.name(template).headerless)),
            tuple(nested.values.items()) if nested else (),
            tuple(sorted(needs.own_types)),
            nested.defaults if nested else (),
        )
        # In print, clang leaves out the trailing arguments that are at their defaults.
        printed = printed_arguments(type_.spelling)
        return ParsedInstance(instance, defaulted=max(len(arguments) - len(printed), 0))

    def instance_in(self, type_: Type) -> Instance | None:
        """None if this canonical type is not an instance."""
        template = self.template_of(type_)
        return None if template is None else self.instance(type_, template).instance


def _typed(number: int, kind: Kind, enumerators: dict[int, str]) -> Value:
    """libclang gives each argument that isn't a type as an integer."""
    match kind:
        case "int":
            return number
        case "bool":
            return bool(number)
        case "enum":
            if number not in enumerators:
                any_name = next(iter(enumerators.values()))
                enumeration, _, _ = any_name.rpartition("::")
                raise CkGenError(f"{enumeration} has no enumerator with the value {number}")
            return enumerators[number]
        case "type":
            raise AssertionError("a type has no integer value")
        case _:
            assert_never(kind)


def _kind(parameter: Cursor) -> Kind:
    if parameter.kind == CursorKind.TEMPLATE_TYPE_PARAMETER:
        return "type"
    type_kind = parameter.type.get_canonical().kind
    if type_kind in _INTEGERS:
        return "int"
    if type_kind == TypeKind.BOOL:
        return "bool"
    if type_kind == TypeKind.ENUM:
        return "enum"
    message = f"parameter {parameter.spelling} is not a type, integer, bool or enum"
    raise CkGenError(message, bindings.location(parameter))


def _class_of(base: Cursor) -> Cursor:
    declaration = base.type.get_canonical().get_declaration()
    template = bindings.template_of(declaration)
    return template if template is not None else declaration


def _interface_base(definition: Cursor, depth: int = 8) -> Cursor | None:
    """The base specifier that leads to `BaseOperator`."""
    # The search needs a limit, because a template may inherit from itself.
    if depth == 0:
        return None
    for base in bindings.children(definition):
        if base.kind == CursorKind.CXX_BASE_SPECIFIER:
            parent = _class_of(base).get_definition()
            if parent and (parent.spelling == _ROOT_CLASS or _interface_base(parent, depth - 1)):
                return base
    return None
