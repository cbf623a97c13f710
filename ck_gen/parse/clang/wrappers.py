"""Registration functions that wrap each row of a table in another operation.

Such a function is a template that takes the table among its template arguments, and names the
wrapped type in an alias. Reading that alias is much quicker than instantiating the function.
"""

from collections.abc import Iterator

import attrs

from ck_gen.errors import CkGenError
from ck_gen.model import Instance
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.values import Argument, combined, template_parameters
from ck_gen.spelling import printed_arguments


class Wrapper:
    def __init__(
        self, function: Cursor, alias: Cursor, operation: Cursor, reader: OperationReader
    ) -> None:
        self._function = function
        self._written = printed_arguments(alias.underlying_typedef_type.spelling)
        self._operation = reader.declared(operation).operation
        self._reader = reader

    @classmethod
    def of(cls, template: Cursor | None, reader: OperationReader) -> "Wrapper | None":
        if template is None or template.kind != CursorKind.FUNCTION_TEMPLATE:
            return None
        for alias in bindings.descendants(template, CursorKind.TYPE_ALIAS_DECL):
            named = alias.underlying_typedef_type.get_canonical().get_declaration()
            if named.kind == CursorKind.CLASS_TEMPLATE and reader.is_operation(named):
                return cls(template, alias, named, reader)
        return None

    def instances(self, called: Cursor) -> Iterator[Instance]:
        """What a call of this specialization registers."""
        known, tables = self._arguments_of(called)
        # The one name in the alias that isn't a parameter of the function stands for the row.
        unknown = [name for name in self._written if name not in known]
        if len(tables) != 1 or len(unknown) != 1:
            message = f"cannot tell how {self._function.spelling} wraps the rows of its table"
            raise CkGenError(message, bindings.location(self._function))
        (table,) = tables
        for index in range(table.get_num_template_arguments()):
            row = table.get_template_argument_type(index)
            arguments = [known.get(name, self._reader.values.read(row)) for name in self._written]
            values = {
                parameter.name: argument.value
                for parameter, argument in zip(self._operation.parameters, arguments, strict=False)
            }
            includes = tuple(sorted(combined((), arguments).includes))
            instance = self._operation.bind(values, includes)
            if inner := self._reader.instance_in(row):
                nested = tuple(inner.values.items())
                instance = attrs.evolve(instance, nested=nested, nested_defaults=inner.defaults)
            yield instance

    def _arguments_of(self, called: Cursor) -> tuple[dict[str, Argument], list[Type]]:
        """A call's template arguments by name, and apart from them those that are tables."""
        known = {}
        tables = []
        for index, parameter in enumerate(template_parameters(self._function)):
            if parameter.kind != CursorKind.TEMPLATE_TYPE_PARAMETER:
                known[parameter.spelling] = Argument(called.get_template_argument_value(index))
                continue
            type_ = called.get_template_argument_type(index)
            if type_.get_declaration().spelling == "tuple":
                tables.append(type_)
            else:
                known[parameter.spelling] = self._reader.values.read(type_)
        return known, tables
