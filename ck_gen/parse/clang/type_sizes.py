"""Refuse a type that is too large to print. A few aliases can make one of any size."""

from ck_gen.errors import CkGenError
from ck_gen.parse.clang import bindings
from ck_gen.parse.clang.bindings import Type, TypeKind

MOST_PARTS = 10_000
DEEPEST = 100


def parts_of(type_: Type) -> list[Type]:
    """The types that stand in the name of a canonical type."""
    if type_.kind == TypeKind.FUNCTIONPROTO:
        return [type_.get_result(), *type_.argument_types()]
    arguments = map(type_.get_template_argument_type, range(type_.get_num_template_arguments()))
    parts = (type_.get_pointee(), type_.get_array_element_type(), *arguments)
    return [part for part in parts if part.kind != TypeKind.INVALID]


def require_within_limits(parts: int, depth: int) -> None:
    if parts > MOST_PARTS:
        raise CkGenError(f"a type here has more than the limit of {MOST_PARTS:,} parts")
    if depth > DEEPEST:
        raise CkGenError(f"a type here is nested deeper than the limit of {DEEPEST}")


class TypeSizes:
    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}

    def require_printable(self, type_: Type, depth: int = 0) -> int:
        """Returns how many types its name holds."""
        key = bindings.key(type_)
        if key not in self._sizes:
            require_within_limits(0, depth)
            inner = (self.require_printable(part, depth + 1) for part in parts_of(type_))
            self._sizes[key] = 1 + sum(inner)
        require_within_limits(self._sizes[key], 0)
        return self._sizes[key]
