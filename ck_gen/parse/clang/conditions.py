"""Decide the run-time conditions around a registration, for one GPU."""

from collections.abc import Iterable

from ck_gen.errors import CkGenError
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind
from ck_gen.parse.clang.diagnostics import Fault

_DEVICE_QUERY = "get_device_name"
_TRANSPARENT = (CursorKind.PAREN_EXPR, CursorKind.UNEXPOSED_EXPR, CursorKind.RETURN_STMT)


class _Undecidable(Exception):
    pass


class Conditions:
    def __init__(self, device: str, faults: Iterable[Fault]) -> None:
        self.device = device
        self.names_seen: set[str] = set()
        """The texts that the device's name has been compared with."""
        self._faults = {fault.name: fault for fault in faults}

    def hold(self, condition: Cursor) -> bool:
        """Evaluate a condition. CK's predicates are followed down to the name of the device."""
        try:
            return bool(self._evaluate(condition))
        except (_Undecidable, RecursionError):
            message = f"cannot tell whether `{bindings.text(condition)}` holds on {self.device}"
            raise CkGenError(message, bindings.location(condition)) from None

    def _evaluate(self, node: Cursor) -> int | str:
        parts = bindings.children(node)
        if node.kind == CursorKind.STRING_LITERAL:
            self.names_seen.add(name := str(node.spelling).strip('"'))
            return name
        if node.kind.is_expression() and (number := bindings.constant(node)) is not None:
            return number
        if node.kind in (*_TRANSPARENT, CursorKind.COMPOUND_STMT) and len(parts) == 1:
            return self._evaluate(parts[0])
        if node.kind == CursorKind.CONDITIONAL_OPERATOR:
            condition, if_true, if_false = parts
            return self._evaluate(if_true if self._evaluate(condition) else if_false)
        if node.kind in (CursorKind.BINARY_OPERATOR, CursorKind.UNARY_OPERATOR):
            return self._apply(bindings.logical_operator(node), parts)
        if node.kind == CursorKind.DECL_REF_EXPR and node.referenced.type.is_const_qualified():
            return self._follow(node.referenced)
        if node.kind == CursorKind.CALL_EXPR:
            arguments = list(node.get_arguments())
            if node.spelling == _DEVICE_QUERY:
                return self.device
            if node.spelling in ("operator==", "operator!="):
                return self._apply(node.spelling.removeprefix("operator"), arguments)
            if not arguments and node.referenced is not None:
                return self._follow(node.referenced)
        raise _Undecidable

    def _follow(self, declaration: Cursor) -> int | str:
        """The value of a constant, or of a function that is one `return`."""
        if fault := self._faults.get(declaration.spelling):
            raise fault.as_error()
        if declaration.kind == CursorKind.PARM_DECL:  # its default need not be its value
            raise _Undecidable
        definition = declaration.get_definition()
        if not definition or not (parts := bindings.children(definition)):
            raise _Undecidable
        return self._evaluate(parts[-1])

    def _apply(self, operator: str | None, operands: list[Cursor]) -> bool:
        # The operands are evaluated lazily, so that `&&` and `||` stop early as they do in C++.
        values = map(self._evaluate, operands)
        match operator:
            case "!":
                return not next(values)
            case "&&":
                return all(values)
            case "||":
                return any(values)
            case "==":
                return next(values) == next(values)
            case "!=":
                return next(values) != next(values)
        raise _Undecidable
