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
        return self._named(cursor, CursorKind.TEMPLATE_REF) or self._named(
            cursor, CursorKind.TYPE_REF
        )

    def _named(self, cursor: Cursor, kind: object) -> list[Location]:
        lines = []
        for reference in bindings.descendants(cursor, kind):
            target = reference.referenced
            if target.kind in ALIAS_KINDS:
                key = bindings.declaration_key(target)
                if key not in self._in_alias:
                    self._in_alias[key] = self._lines(target)
                inside = self._in_alias[key]
                is_helper = len(inside) == 1 and cursor.kind in ALIAS_KINDS
                lines += [bindings.location(reference)] if is_helper else inside
            elif self._operations.is_operation(target):
                lines.append(bindings.location(reference))
        return lines
