"""Translate the limits and the cost model to C++, so that each is written once.

It takes constants, named tuples and typed functions of numbers and flags. Anything else is an
error. Integers must not be negative where they are divided, since the languages round differently.
"""

import ast
import functools
import importlib.util
import inspect
import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any

from ck_gen import limits
from ck_gen.problems import cycles
from ck_gen.problems.kinds import ProblemKind, all_kinds

_TYPES = {
    "int": "Size",
    "float": "double",
    "str": "const char*",
    "Refusal | None": "std::optional<Refusal>",
}
_CONSTANTS = {None: "std::nullopt", True: "true", False: "false"}
_EXTREMES = {"largest": "std::max<Size>", "smallest": "std::min<Size>"}
_OF_FLOATS = {n: f"std::{n}<double>" for n in ("min", "max")} | {
    n: f"std::{n}" for n in ("ceil", "fmod", "hypot", "pow")
}
_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "/", ast.Mod: "%"},
    ast.Div: "/",
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.And: "&&", ast.Or: "||"},
}


@functools.cache
def limits_in_cpp(kinds: tuple[ProblemKind, ...] = ()) -> str:
    """The declarations for these kinds or else for all, in a namespace that defines `Size`."""
    own = [kind.name + ending for kind in kinds or all_kinds() for ending in ("", "_pieces")]
    present = [name for name in own if importlib.util.find_spec(f"{limits.__name__}.{name}")]
    modules = dict.fromkeys(each for name in ("common", *present) for each in _with_imports(name))
    return "\n\n".join(text for module in modules for text in _declarations(module, "constexpr"))


def _with_imports(name: str) -> Iterator[ModuleType]:
    """A module of the limits, after those that it imports. C++ has its own `extremes`."""
    module = importlib.import_module(f"{limits.__name__}.{name}")
    for node in _statements(module):
        if isinstance(node, ast.ImportFrom) and node.level and node.module != "extremes":
            yield from _with_imports(str(node.module))
    yield module


@functools.cache
def _statements(module: ModuleType) -> list[ast.stmt]:
    return _without_docstrings(ast.parse(inspect.getsource(module)).body)


@functools.cache
def cycles_in_cpp() -> str:
    return "\n\n".join(_declarations(cycles, "inline"))


def initializer(value: Any) -> str:
    """One of those named tuples, with a label for each field. Defaults at its end are left out."""
    fields = list(value._asdict().items())
    while fields[-1] in value._field_defaults.items():
        fields.pop()
    return f"{{{', '.join(f'/* {name} */ {literal(own)}' for name, own in fields)}}}"


def literal(value: object) -> str:
    """A number, a flag or a text, or tuples of those in braces."""
    if isinstance(value, tuple):
        return f"{{{', '.join(map(literal, value))}}}"
    return json.dumps(value)


def _declarations(module: ModuleType, specifier: str) -> Iterator[str]:
    for node in _statements(module):
        match node:
            case ast.ImportFrom():
                pass
            case ast.Assign([ast.Name(name)]):
                yield f"inline constexpr Size {name} = {getattr(module, name)};"
            case ast.ClassDef(name, body=body):
                yield f"struct {name}\n{_block(body)};"
            case ast.FunctionDef(name, arguments, body, returns=returns):
                parameters = ", ".join(map(_parameter, arguments.args))
                yield f"{specifier} {_type(returns)} {name}({parameters})\n{_block(body)}"
            case _:
                raise _untranslatable(node)


def _without_docstrings(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    return [
        node
        for node in body
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]


def _type(annotation: ast.expr | None) -> str:
    assert annotation is not None
    name = ast.unparse(annotation)
    return _TYPES.get(name, name)


def _parameter(parameter: ast.arg) -> str:
    name = _type(parameter.annotation)
    return f"{name if name in ('Size', 'double', 'bool') else f'const {name}&'} {parameter.arg}"


def _block(body: Sequence[ast.stmt], outer_names: Iterable[str] = ()) -> str:
    names = set(outer_names)
    lines = "\n".join(_statement(node, names) for node in _without_docstrings(body))
    return f"{{\n{textwrap.indent(lines, '    ')}\n}}"


def _statement(node: ast.stmt, names: set[str]) -> str:
    """`names` are the variables that have been declared. It adds to them."""
    match node:
        case ast.AnnAssign(ast.Name(name), annotation, default):
            value = f" = {_expression(default)}" if default else ""
            return f"{_type(annotation)} {name}{value};"
        case ast.Assign([ast.Name(name)], value):
            start = "" if name in names else "auto "
            names.add(name)
            return f"{start}{name} = {_expression(value)};"
        case ast.AugAssign(ast.Name(name), operator, value):
            return f"{name} {_OPERATORS[type(operator)]}= {_expression(value)};"
        case ast.Return(ast.expr() as value):
            return f"return {_expression(value)};"
        case ast.While(test, body, []):
            return f"while({_expression(test)})\n{_block(body, names)}"
        case ast.If(test, body, others):
            otherwise = f"\nelse\n{_block(others, names)}" if others else ""
            return f"if({_expression(test)})\n{_block(body, names)}{otherwise}"
    raise _untranslatable(node)


def _expression(node: ast.expr) -> str:
    match node:
        case ast.Constant(None | bool() as value):
            return _CONSTANTS[value]
        case ast.Constant(int() | str() as value):
            return json.dumps(value)
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name):
            return f"{_expression(owner)}.{name}"
        case ast.NamedExpr(ast.Name(name), value):
            return f"auto {name} = {_expression(value)}"
        case ast.UnaryOp(ast.Not(), operand):
            return f"!{_operand(operand)}"
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return f"{_operand(left)} {_OPERATORS[type(operator)]} {_operand(right)}"
        case ast.BoolOp(operator, operands):
            return f" {_OPERATORS[type(operator)]} ".join(map(_operand, operands))
        case ast.IfExp(test, if_true, if_false):
            return f"{_operand(test)} ? {_operand(if_true)} : {_operand(if_false)}"
        case ast.Call(ast.Name(name), arguments, []):
            listed = ", ".join(map(_expression, arguments))
            if name in _EXTREMES:
                return f"{_EXTREMES[name]}({{{listed}}})"
            name = _OF_FLOATS.get(name, name)
            return f"{name}{{{listed}}}" if name[0].isupper() else f"{name}({listed})"
    raise _untranslatable(node)


def _operand(node: ast.expr) -> str:
    is_compound = isinstance(node, ast.BinOp | ast.Compare | ast.BoolOp | ast.IfExp)
    return f"({_expression(node)})" if is_compound else _expression(node)


def _untranslatable(node: ast.AST) -> NotImplementedError:
    return NotImplementedError(f"there is no C++ for this: {ast.unparse(node)}")
