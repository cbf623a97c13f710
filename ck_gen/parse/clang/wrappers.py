"""Registration functions that wrap each row of a table in another operation.

Such a function is a template that takes the table among its template arguments, and names the
wrapped type in an alias. Reading that alias spares the completing of every class.
"""

from collections.abc import Iterator

import attrs

from ck_gen.errors import CkGenError
from ck_gen.model import Instance
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.values import TEMPLATE_PARAMETERS, Argument, combined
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
        known: dict[str, Argument] = {}
        tables: list[Type] = []
        parameters = (c for c in bindings.children(self._function) if c.kind in TEMPLATE_PARAMETERS)
        for index, parameter in enumerate(parameters):
            if parameter.kind != CursorKind.TEMPLATE_TYPE_PARAMETER:
                known[parameter.spelling] = Argument(called.get_template_argument_value(index))
            elif (
                type_ := called.get_template_argument_type(index)
            ).get_declaration().spelling == "tuple":
                tables.append(type_)
            else:
                known[parameter.spelling] = self._reader.values.read(type_)
        if len(tables) != 1 or sum(name not in known for name in self._written) != 1:
            message = f"cannot tell how {self._function.spelling} wraps the rows of its table"
            raise CkGenError(message, bindings.location(self._function))
        for index in range(tables[0].get_num_template_arguments()):
            row = tables[0].get_template_argument_type(index)
            arguments = [known.get(name, self._reader.values.read(row)) for name in self._written]
            values = {
                p.name: a.value for p, a in zip(self._operation.parameters, arguments, strict=False)
            }
            instance = self._operation.bind(values, tuple(sorted(combined((), arguments).includes)))
            yield attrs.evolve(instance, nested=self._reader.named_values(row))
