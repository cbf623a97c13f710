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
                self._read_function(declaration)
            elif declaration.kind not in ALIAS_KINDS and _registers(declaration):
                raise _not_understood(declaration)
        return self._found

    def _read_function(self, function: Cursor) -> None:
        parts = bindings.children(function)
        if not parts or parts[-1].kind != CursorKind.COMPOUND_STMT:
            return
        # A wrapper is read where it is called, since only there is its table known.
        if self._is_wrapper(function):
            return
        body = parts[-1]
        if _takes_or_returns_instances(function) or _registers(body):
            self._run(body, skipped="")

    def _run(self, statement: Cursor, skipped: str) -> str:
        """Read a statement.

        `skipped` says why this GPU doesn't reach the statement, and is empty if it does.
        The result says the same of the next statement.
        """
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
        statement = _without_implicit_nodes(statement)
        if statement.kind == CursorKind.CALL_EXPR and _is_registration(statement):
            self._register(statement, skipped)
        elif wrapper := self._called_wrapper(statement):
            self._register_wrapped(statement, wrapper, skipped)
        elif _may_affect_instances(statement) and not _delegates(statement):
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
        # An `if` without an `else` has only one branch.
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

    def _register_wrapped(self, call: Cursor, wrapper: Wrapper, skipped: str) -> None:
        where = bindings.location(call)
        instances = list(wrapper.instances(call.referenced))
        lines = self._rows.lines(call, len(instances)) or [where] * len(instances)
        for instance, line in zip(instances, lines, strict=True):
            self._found.append(Found(instance, Origin(line, where), skipped))


def _without_implicit_nodes(statement: Cursor) -> Cursor:
    """Clang wraps a call in nodes of its own, for example to destroy temporaries."""
    while statement.kind == CursorKind.UNEXPOSED_EXPR:
        parts = bindings.children(statement)
        if len(parts) != 1:
            break
        statement = parts[0]
    return statement


def _own_declarations(scope: Cursor) -> Iterator[Cursor]:
    for child in bindings.children(scope):
        if not bindings.is_own(child):
            continue
        if child.kind == CursorKind.NAMESPACE:
            yield from _own_declarations(child)
        else:
            yield child


def _rows(table: Type, call: Cursor) -> list[Type]:
    if table.kind != TypeKind.RECORD:
        message = "the table registered here depends on a template parameter"
        raise CkGenError(message, bindings.location(call))
    rows = map(table.get_template_argument_type, range(table.get_num_template_arguments()))
    return [row for row in rows if row.kind != TypeKind.NULLPTR]


def _takes_or_returns_instances(function: Cursor) -> bool:
    return "unique_ptr<" in function.type.get_canonical().spelling


def _is_registration(call: Cursor) -> bool:
    parts = bindings.children(call)
    return bool(parts) and parts[0].spelling == _REGISTER


def _registers(cursor: Cursor) -> bool:
    names = bindings.descendants(cursor, CursorKind.DECL_REF_EXPR)
    return any(name.spelling == _REGISTER for name in names)


def _may_affect_instances(statement: Cursor) -> bool:
    """Whether a statement could add to the function's list, or end the function."""
    if _registers(statement):
        return True
    for name in bindings.descendants(statement, CursorKind.DECL_REF_EXPR):
        if name.referenced is not None and name.referenced.kind == CursorKind.PARM_DECL:
            return True
    return bool(bindings.descendants(statement, CursorKind.RETURN_STMT, CursorKind.GOTO_STMT))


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
