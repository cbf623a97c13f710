"""Find the line that each row of a table is written on."""

from ck_gen.errors import Location
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind
from ck_gen.parse.clang.operations import OperationReader
from ck_gen.parse.clang.values import ALIASES

ALIAS_KINDS = (*ALIASES, CursorKind.TYPE_ALIAS_TEMPLATE_DECL)


class RowFinder:
    """Types carry no location, so this follows the names that were written, through aliases."""

    def __init__(self, operations: OperationReader) -> None:
        self._operations = operations
        self._in_alias: dict[int, list[Location]] = {}

    def lines(self, cursor: Cursor, count: int) -> list[Location] | None:
        """Where the `count` instances that `cursor` names are written, if that can be told."""
        lines = self._lines(cursor)
        return lines if len(lines) == count else None

    def _lines(self, cursor: Cursor) -> list[Location]:
        # Rows are mostly written as templates, and the many plain names are slow to follow.
        if lines := self._lines_of_references(cursor, CursorKind.TEMPLATE_REF):
            return lines
        return self._lines_of_references(cursor, CursorKind.TYPE_REF)

    def _lines_of_references(self, cursor: Cursor, kind: object) -> list[Location]:
        lines = []
        for reference in bindings.descendants(cursor, kind):
            target = reference.referenced
            if target.kind in ALIAS_KINDS:
                key = bindings.declaration_key(target)
                if key not in self._in_alias:
                    self._in_alias[key] = self._lines(target)
                inside = self._in_alias[key]
                # An alias of one instance is a shorthand, so the row is where a table uses it.
                if len(inside) == 1 and cursor.kind in ALIAS_KINDS:
                    lines.append(bindings.location(reference))
                else:
                    lines += inside
            elif self._operations.is_operation(target):
                lines.append(bindings.location(reference))
        return lines
