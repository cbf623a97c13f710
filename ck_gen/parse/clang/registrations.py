"""Read what the sources of CK's instance library register."""

from collections.abc import Iterator

from ck_gen.errors import CkGenError, Location
from ck_gen.model import Found, Origin
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type, TypeKind
from ck_gen.parse.clang.conditions import Conditions
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.row_lines import ALIAS_KINDS, RowFinder
from ck_gen.parse.clang.wrappers import Wrapper

_REGISTER = "add_device_operation_instances"
_FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE)
_HEADER_SUFFIXES = (".hpp", ".h")


class RegistrationReader:
    """Walks each function as it would run on one GPU."""

    def __init__(self, operations: OperationReader, conditions: Conditions) -> None:
        self._operations = operations
        self._rows = RowFinder(operations)
        self._conditions = conditions
        self._device = conditions.device
        self._found: list[Found] = []
        self.called_elsewhere: list[Cursor] = []
        """The functions of other sources that the last function read has called."""
        self._calls: list[Cursor] = []
        """The calls of helpers that lead to the statement being read."""

    def functions(self, unit: bindings.TranslationUnit) -> list[Cursor]:
        """Those of the unit's sources that may register instances."""
        functions = []
        for declaration in _own_declarations(unit.cursor):
            if declaration.kind not in _FUNCTIONS:
                if declaration.kind not in ALIAS_KINDS and _registers(declaration):
                    raise _not_understood(declaration)
            elif self._may_be_an_entry(declaration):
                functions.append(declaration)
        return functions

    def read_function(self, function: Cursor) -> list[Found]:
        self._found, self.called_elsewhere = [], []
        self._run(bindings.children(function)[-1], skipped="")
        return self._found

    def read(self, unit: bindings.TranslationUnit) -> list[Found]:
        functions = self.functions(unit)
        # A helper is read where it is called, under the conditions around that call.
        helpers = {
            call.referenced.get_usr()
            for function in functions
            for call in bindings.descendants(function, CursorKind.CALL_EXPR)
            if _delegates(call)
        }
        entries = [f for f in functions if bindings.is_exported(f) and f.get_usr() not in helpers]
        return [found for function in entries for found in self.read_function(function)]

    def _may_be_an_entry(self, function: Cursor) -> bool:
        parts = bindings.children(function)
        if not parts or parts[-1].kind != CursorKind.COMPOUND_STMT:
            return False
        if bindings.location(function).file.endswith(_HEADER_SUFFIXES):
            return False
        # A wrapper is read where it is called, since only there is its table known.
        if self._is_wrapper(function):
            return False
        return _takes_or_returns_instances(function) or _registers(parts[-1])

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
        elif _may_affect_instances(statement):
            self._call_helper(statement, skipped)
        return skipped

    def _call_helper(self, call: Cursor, skipped: str) -> None:
        if not _delegates(call) or call in self._calls:
            raise _not_understood(call)
        if definition := call.referenced.get_definition():
            self._calls.append(call)
            self._run(bindings.children(definition)[-1], skipped)
            self._calls.pop()
        elif skipped:
            # Its own source would list its instances, and knows nothing of this condition.
            message = f"cannot apply a condition to {call.spelling}, which another source defines"
            raise CkGenError(message, bindings.location(call))
        else:
            self.called_elsewhere.append(call.referenced)

    def _place_in_source(self, call: Cursor) -> Location:
        """A helper in a header serves many sources, so the call that leads there stands for it."""
        places = [bindings.location(each) for each in (*self._calls, call)]
        return [place for place in places if place.file == places[0].file][-1]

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
        holds = self._conditions.hold(condition)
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
        where = self._place_in_source(call)
        rows = _rows(table.type.get_canonical(), call)
        lines = self._rows.lines(table, len(rows)) or [where] * len(rows)
        for row, line in zip(rows, lines, strict=True):
            template = self._operations.template_of(row)
            if template is None:
                raise CkGenError(f"{row.spelling[:80]} is not a device operation", line)
            instance, defaulted = self._operations.instance(row, template)
            self._found.append(Found(instance, Origin(line, where, defaulted=defaulted), skipped))

    def _register_wrapped(self, call: Cursor, wrapper: Wrapper, skipped: str) -> None:
        where = self._place_in_source(call)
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
    if table.get_declaration().spelling != "tuple":
        raise _not_understood(call)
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
    """Whether a statement hands the list to a plain function."""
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
