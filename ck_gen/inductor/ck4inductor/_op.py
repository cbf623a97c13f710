"""What the op classes share. Inductor assigns to their fields, so they can't be frozen."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import marshal
import operator
from collections.abc import Callable, ItemsView, Mapping
from typing import Any, ClassVar, TypeVar

from ._data import argument_order
from ._problem import Problem

Provenance = tuple[str, "str | None", "str | None"]
Multiples = tuple[tuple[str, int], ...]
"""The names of sizes, each with what it must be a multiple of."""
T = TypeVar("T", bound="Op")


def note_field(default: object = None) -> Any:
    """A field that is not a template argument."""
    return dataclasses.field(default=default, repr=False, compare=False)


@functools.lru_cache(None)
def _arguments_getter(op_class: Any) -> Callable[[Op], tuple[Any, ...]]:
    return operator.attrgetter(*(f.name for f in dataclasses.fields(op_class) if f.compare))


class Op:
    __dataclass_fields__: ClassVar[dict[str, Any]]
    family: ClassVar[str]
    provenance: Provenance | None
    """The id in ck-gen, and for a derived op its parent's id and the rules that made it."""
    is_wmma: bool
    extra: tuple[tuple[str, str], ...]
    """Values in C++ for the parameters that a newer CK has, by CK's names."""
    vectors: Multiples
    tiles: Multiples
    least_k: int
    prebuilt: tuple[str, ...] | None
    """The forms that the wheel has compiled. None if Inductor compiles its ops."""
    a_element_dtype: str
    a_layout: str
    b_layout: str
    m_per_block: int
    n_per_block: int
    k_per_block: int

    def variants_for(self: T, problem: Problem) -> list[T]:
        """Empty if its `IsSupportedArgument` would decline. Inductor never looks at that answer,
        so such an op would leave the output unwritten, and the autotuner would find it fastest."""
        raise NotImplementedError

    def takes(self, sizes: Mapping[str, Any], depth: Any) -> bool:
        """A dynamic size gets only ops that pad it, and that take any number of steps along it."""
        if self.least_k > 1 and not (isinstance(depth, int) and depth >= self.least_k):
            return False
        if not all(isinstance(sizes[name], int) for name, _ in self.tiles):
            return False
        return all(sizes[name] % multiple == 0 for name, multiple in (*self.tiles, *self.vectors))

    def name(self) -> str:
        """A short C++ identifier that changes with any field."""
        return f"ck_{self.family}_{'wmma' if self.is_wmma else 'xdl'}_{self.key_name()}"

    def key_name(self) -> str:
        arguments = _arguments_getter(type(self))(self)  # type: ignore[arg-type]
        try:
            encoded = marshal.dumps(arguments, 2)  # this version depends on the values alone
        except ValueError:
            encoded = repr(arguments).encode()
        tile = f"{self.m_per_block}x{self.n_per_block}x{self.k_per_block}"
        return f"{self.a_element_dtype}_{tile}_{hashlib.sha256(encoded).hexdigest()[:16]}"

    def dict_items(self) -> ItemsView[str, Any]:
        """The template arguments, in the order that the packaged headers declare."""
        order = argument_order(f"{self.family}_wmma" if self.is_wmma else self.family)
        extra = dict(self.extra)
        values: dict[str, Any] = {}
        for name, default in order:
            # A default is a value, or names the earlier argument that it follows.
            own = extra.get(name) or getattr(self, name, None)
            values[name] = values.get(default, default) if own is None and default else own
        return values.items()
