"""Decide the run-time conditions around a registration, for one GPU."""

from ck_gen.errors import CkGenError
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Cursor, CursorKind

_DEVICE_QUERY = "get_device_name"
_TRANSPARENT = (CursorKind.PAREN_EXPR, CursorKind.UNEXPOSED_EXPR, CursorKind.RETURN_STMT)


class _Undecidable(Exception):
    pass


def holds(condition: Cursor, device: str) -> bool:
    """Evaluate a condition. CK's predicates are followed down to the name of the device."""
    try:
        return bool(_evaluate(condition, device))
    except (_Undecidable, RecursionError):
        message = f"cannot tell whether `{bindings.text(condition)}` holds on {device}"
        raise CkGenError(message, bindings.location(condition)) from None


def _evaluate(node: Cursor, device: str) -> int | str:
    parts = bindings.children(node)
    if node.kind == CursorKind.STRING_LITERAL:
        return str(node.spelling).strip('"')
    if node.kind.is_expression() and (number := bindings.constant(node)) is not None:
        return number
    if node.kind in (*_TRANSPARENT, CursorKind.COMPOUND_STMT) and len(parts) == 1:
        return _evaluate(parts[0], device)
    if node.kind == CursorKind.CONDITIONAL_OPERATOR:
        condition, if_true, if_false = parts
        return _evaluate(if_true if _evaluate(condition, device) else if_false, device)
    if node.kind in (CursorKind.BINARY_OPERATOR, CursorKind.UNARY_OPERATOR):
        return _apply(bindings.logical_operator(node), parts, device)
    if node.kind == CursorKind.DECL_REF_EXPR and node.referenced.type.is_const_qualified():
        return _follow(node.referenced, device)
    if node.kind == CursorKind.CALL_EXPR:
        arguments = list(node.get_arguments())
        if node.spelling == _DEVICE_QUERY:
            return device
        if node.spelling in ("operator==", "operator!="):
            return _apply(node.spelling.removeprefix("operator"), arguments, device)
        if not arguments and node.referenced is not None:
            return _follow(node.referenced, device)
    raise _Undecidable


def _follow(declaration: Cursor, device: str) -> int | str:
    """The value of a constant, or of a function that is one `return`."""
    definition = declaration.get_definition()
    if not definition or not (parts := bindings.children(definition)):
        raise _Undecidable
    return _evaluate(parts[-1], device)


def _apply(operator: str | None, operands: list[Cursor], device: str) -> bool:
    # The operands are evaluated lazily, so that `&&` and `||` stop early as they do in C++.
    values = (_evaluate(operand, device) for operand in operands)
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
