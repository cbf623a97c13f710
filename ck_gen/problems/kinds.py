"""Find the kinds of problem."""

import functools
import importlib
import pkgutil
from pathlib import Path
from typing import NamedTuple

from ck_gen.errors import CkGenError, suggest
from ck_gen.problems.cost import Cost
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import named_order


class ProblemKind(NamedTuple):
    name: str
    """The name of its package, of its folder of templates, and of its module in `limits`."""
    shape: type[Shape]
    cost: type[Cost]

    @property
    def op(self) -> str:
        return self.shape.op

    @property
    def named_order(self) -> str:
        return named_order(self.op)


@functools.cache
def all_kinds() -> tuple[ProblemKind, ...]:
    """In the order in which a table has their columns: first those that need no op, and fewest."""
    packages = [each for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.ispkg]
    kinds = [importlib.import_module(f"{__package__}.{each.name}").KIND for each in packages]
    return tuple(sorted(kinds, key=lambda k: (k.shape.needs_op_column, len(k.shape.columns))))


@functools.cache
def kind_of(op: str) -> ProblemKind:
    by_op = {kind.op: kind for kind in all_kinds()}
    if op not in by_op:
        raise CkGenError(f"unknown op '{op}'{suggest(op, by_op)}")
    return by_op[op]
