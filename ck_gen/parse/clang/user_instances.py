"""Find the device operations that a user's source and its own headers name."""

from collections.abc import Iterable, Iterator

from ck_gen.errors import CkGenError, Location, errors_at
from ck_gen.model import Found, Origin
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind, Type, TypeKind
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.row_lines import RowFinder
from ck_gen.parse.clang.type_sizes import require_within_limits
from ck_gen.parse.clang.values import ALIASES

_USES = (CursorKind.DECL_REF_EXPR, CursorKind.MEMBER_REF_EXPR, CursorKind.CALL_EXPR)
_FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.CXX_METHOD, CursorKind.CONSTRUCTOR)
_INDIRECT = (TypeKind.POINTER, TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE)


class UserInstanceReader:
    """Looks into the type of every declaration and expression, and into templates as called."""

    def __init__(self, operations: OperationReader, earlier: Iterable[Found] | None = None) -> None:
        """`earlier` is what a precompiled header names, if the source starts from one."""
        self._is_after_ck = earlier is not None
        self._earlier = {found.instance for found in earlier or ()}
        self._operations = operations
        self._rows = RowFinder(operations)
        self._instances_by_type: dict[int, list[Type]] = {}
        self._lines: dict[int, set[Location]] = {}
        self._followed: set[int] = set()
        self._found: list[Found] = []

    def read(self, unit: bindings.TranslationUnit) -> list[Found]:
        declarations = bindings.children(unit.cursor)
        if not self._is_after_ck:
            # Nothing before CK's namespace can name an instance, and all of ATen may stand there.
            start = next((i for i, each in enumerate(declarations) if each.spelling == "ck"), 0)
            declarations = declarations[start:]
        for cursor in declarations:
            # Instantiated functions are listed last, and most have been read where they're called.
            if bindings.is_own(cursor) and bindings.declaration_key(cursor) not in self._followed:
                self._read_with_callees(cursor)
        return self._found

    def _read_with_callees(self, declaration: Cursor) -> None:
        # Each instantiated function comes with the line, outside any template, that led to it.
        pending: list[tuple[Cursor, Location | None]] = [(declaration, None)]
        for root, asker in pending:  # the list grows during the loop
            for cursor in (root, *bindings.descendants(root)):
                self._record(cursor, cursor.type, asker)
                if cursor.kind in _USES and (function := self._newly_called(cursor)):
                    arguments = _function_template_arguments(function)
                    for type_ in (function.semantic_parent.type, *arguments):
                        self._record(cursor, type_, asker)
                    if bindings.is_own(function) or any(map(_is_own_lambda, arguments)):
                        pending.append((function, asker or bindings.location(cursor)))

    def _newly_called(self, use: Cursor) -> Cursor | None:
        """The instantiated function that an expression refers to, the first time."""
        function = use.referenced
        if function is None or function.kind not in _FUNCTIONS:
            return None
        key = bindings.declaration_key(function)
        if key in self._followed or bindings.template_of(function) is None:
            return None
        self._followed.add(key)
        return function

    def _record(self, cursor: Cursor, whole: Type, asker: Location | None) -> None:
        try:
            types = self._instances_in(whole)
        except CkGenError as error:
            raise CkGenError(error.message, bindings.location(cursor)) from None
        if not types:
            return
        # An instance counts once for each table row that spells it. Any other use of it counts
        # only if the instance is new.
        written = self._rows.lines(cursor, len(types)) if cursor.kind in ALIASES else None
        for index, type_ in enumerate(types):
            line = written[index] if written else bindings.location(cursor)
            if asker and asker.file != line.file:
                line = asker  # a template in a header serves many sources
            known = self._lines.setdefault(bindings.key(type_), set())
            if line in known or (known and not written):
                continue
            known.add(line)
            template = self._operations.template_of(type_)
            with errors_at(line):
                instance, defaulted = self._operations.instance(type_, template)
            if written or instance not in self._earlier:
                self._found.append(Found(instance, Origin(line, defaulted=defaulted)))

    def _instances_in(self, type_: Type, depth: int = 0) -> list[Type]:
        if type_.kind == TypeKind.INVALID:
            return []
        type_ = type_.get_canonical()
        key = bindings.key(type_)
        if key in self._instances_by_type:
            return self._instances_by_type[key]
        # A class may hold a pointer to itself. This empty entry ends that recursion.
        self._instances_by_type[key] = []
        instances = []
        if self._operations.template_of(type_) is not None:
            # The declaration's type has no `const`.
            instances.append(type_.get_declaration().type)
        else:
            for part in _parts(type_):
                require_within_limits(len(instances), depth)
                instances += self._instances_in(part, depth + 1)
        self._instances_by_type[key] = instances
        return instances


def _parts(type_: Type) -> Iterator[Type]:
    """The types that a type is made of."""
    if type_.kind in _INDIRECT:
        yield type_.get_pointee()
    elif type_.kind == TypeKind.FUNCTIONPROTO:
        yield type_.get_result()
    else:
        yield type_.get_array_element_type()
    yield from map(type_.get_template_argument_type, range(type_.get_num_template_arguments()))
    if type_.kind == TypeKind.RECORD:
        declaration = type_.get_declaration()
        if declaration.semantic_parent.kind in (CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL):
            yield declaration.semantic_parent.type
        if bindings.is_own(declaration):
            yield from (field.type for field in type_.get_fields())


def _function_template_arguments(function: Cursor) -> list[Type]:
    count = function.get_num_template_arguments()
    return [function.get_template_argument_type(index) for index in range(count)]


def _is_own_lambda(type_: Type) -> bool:
    if type_.kind in _INDIRECT:
        type_ = type_.get_pointee()
    declaration = type_.get_declaration()
    return "lambda at" in declaration.spelling and bindings.is_own(declaration)
