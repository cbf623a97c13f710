"""Read what the sources of CK's instance library register."""

from collections.abc import Iterator

from ck_gen.errors import CkGenError
from ck_gen.model import Found, Origin
from ck_gen.parse.clang import bindings, conditions
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type, TypeKind
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.row_lines import ALIAS_KINDS, RowFinder
from ck_gen.parse.clang.wrappers import Wrapper

_REGISTER = "add_device_operation_instances"
_FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE)


class RegistrationReader:
    """Walks each function as it would run on one GPU."""

    def __init__(self, operations: OperationReader, device: str) -> None:
        self._operations = operations
        self._rows = RowFinder(operations)
        self._device = device
        self._found: list[Found] = []

    def read(self, unit: bindings.TranslationUnit) -> list[Found]:
        for declaration in _own_declarations(unit.cursor):
            if declaration.kind in _FUNCTIONS:
                parts = bindings.children(declaration)
                has_body = parts and parts[-1].kind == CursorKind.COMPOUND_STMT
                if (
                    has_body
                    and not self._is_wrapper(declaration)
                    and (_holds_operations(declaration) or _registers(parts[-1]))
                ):
                    self._run(parts[-1], skipped="")
            elif declaration.kind not in ALIAS_KINDS and _registers(declaration):
                raise _not_understood(declaration)
        return self._found

    def _run(self, statement: Cursor, skipped: str) -> str:
        """Read a statement. `skipped` says why it isn't reached; the result, why the next isn't."""
        if statement.kind == CursorKind.COMPOUND_STMT:
            for part in bindings.children(statement):
                skipped = self._run(part, skipped)
            return skipped
        if statement.kind == CursorKind.IF_STMT:
            return self._branch(statement, skipped)
        if statement.kind == CursorKind.RETURN_STMT:
            for part in bindings.children(statement):
                self._run(part, skipped)
            line = bindings.location(statement).line
            return skipped or f"not for {self._device}: the function returns at line {line}"
        while (
            statement.kind == CursorKind.UNEXPOSED_EXPR
            and len(parts := bindings.children(statement)) == 1
        ):
            statement = parts[0]
        if statement.kind == CursorKind.CALL_EXPR and _is_registration(statement):
            self._register(statement, skipped)
        elif wrapper := self._called_wrapper(statement):
            where = bindings.location(statement)
            instances = list(wrapper.instances(statement.referenced))
            lines = self._rows.lines(statement, len(instances)) or [where] * len(instances)
            self._found += [
                Found(i, Origin(line, where), skipped)
                for i, line in zip(instances, lines, strict=True)
            ]
        elif _bears_on_instances(statement) and not _delegates(statement):
            raise _not_understood(statement)
        return skipped

    def _is_wrapper(self, function: Cursor) -> bool:
        return not _registers(function) and Wrapper.of(function, self._operations) is not None

    def _called_wrapper(self, statement: Cursor) -> Wrapper | None:
        if statement.kind != CursorKind.CALL_EXPR or statement.referenced is None:
            return None
        return Wrapper.of(bindings.template_of(statement.referenced), self._operations)

    def _branch(self, statement: Cursor, skipped: str) -> str:
        condition, *branches = bindings.children(statement)
        if not condition.kind.is_expression():
            raise _not_understood(statement)
        holds = conditions.holds(condition, self._device)
        reason = f"not for {self._device}: `{bindings.text(condition)}` is {str(holds).lower()}"
        after = skipped
        for branch, taken in zip(branches, (holds, not holds), strict=False):
            if taken:
                after = self._run(branch, skipped)
            else:
                self._run(branch, skipped or reason)
        return after

    def _register(self, call: Cursor, skipped: str) -> None:
        table = bindings.children(call)[-1]
        where = bindings.location(call)
        rows = _rows(table.type.get_canonical(), call)
        lines = self._rows.lines(table, len(rows)) or [where] * len(rows)
        for row, line in zip(rows, lines, strict=True):
            template = self._operations.template_of(row)
            if template is None:
                raise CkGenError(f"{row.spelling[:80]} is no device operation", line)
            instance, defaulted = self._operations.instance(row, template)
            self._found.append(Found(instance, Origin(line, where, defaulted=defaulted), skipped))


def _own_declarations(scope: Cursor) -> Iterator[Cursor]:
    for child in bindings.children(scope):
        if bindings.is_own(child):
            yield from _own_declarations(child) if child.kind == CursorKind.NAMESPACE else [child]


def _rows(table: Type, call: Cursor) -> list[Type]:
    if table.kind != TypeKind.RECORD:
        message = "the table registered here depends on a template parameter"
        raise CkGenError(message, bindings.location(call))
    rows = map(table.get_template_argument_type, range(table.get_num_template_arguments()))
    return [row for row in rows if row.kind != TypeKind.NULLPTR]


def _holds_operations(function: Cursor) -> bool:
    return "unique_ptr<" in function.type.get_canonical().spelling


def _is_registration(call: Cursor) -> bool:
    parts = bindings.children(call)
    return bool(parts) and parts[0].spelling == _REGISTER


def _registers(cursor: Cursor) -> bool:
    names = bindings.descendants(cursor, CursorKind.DECL_REF_EXPR)
    return any(name.spelling == _REGISTER for name in names)


def _bears_on_instances(statement: Cursor) -> bool:
    """Whether a statement could add to the function's list, or end the function."""
    names = bindings.descendants(statement, CursorKind.DECL_REF_EXPR)
    return (
        _registers(statement)
        or any(
            n.referenced is not None and n.referenced.kind == CursorKind.PARM_DECL for n in names
        )
        or bool(bindings.descendants(statement, CursorKind.RETURN_STMT, CursorKind.GOTO_STMT))
    )


def _delegates(statement: Cursor) -> bool:
    """Whether a statement hands the list to a plain function, which is read where it's defined."""
    function = statement.referenced if statement.kind == CursorKind.CALL_EXPR else None
    return (
        function is not None
        and function.kind == CursorKind.FUNCTION_DECL
        and bindings.is_own(function)
        and bindings.template_of(function) is None
    )


def _not_understood(cursor: Cursor) -> CkGenError:
    message = f"cannot tell what `{bindings.text(cursor)[:80]}` registers"
    return CkGenError(message, bindings.location(cursor))
