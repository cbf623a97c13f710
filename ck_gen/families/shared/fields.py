"""The kinds of field that a family has, each with its check and its form in the model."""

import functools
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

import attrs

from ck_gen.ck.gpus import GPUS
from ck_gen.ck.names import (
    CONV_LAYOUTS,
    DATA_TYPES,
    ELEMENTWISE,
    GEMM_LAYOUTS,
    GPU_DEPENDENT,
    Vocabulary,
)
from ck_gen.errors import CkGenError, suggest
from ck_gen.model import Value


class FieldError(CkGenError, TypeError, ValueError):
    """An unknown, missing or ill-typed keyword."""


class FieldKind(Hashable, Protocol):
    def check(self, value: object) -> Value:
        """The value in its one normal spelling. Raises `ValueError` with what it should be."""

    def to_model(self, value: Any) -> Value: ...


class Integer(NamedTuple):
    least: int = 1

    def check(self, value: object) -> int:
        if type(value) is not int or not self.least <= value < 2**31:
            raise ValueError(f"an integer of at least {self.least}, not {value!r}")
        return value

    def to_model(self, value: int) -> Value:
        return value


class Flag:
    def check(self, value: object) -> bool:
        if not isinstance(value, int) or value not in (0, 1):
            raise ValueError(f"true or false, not {value!r}")
        return bool(value)

    def to_model(self, value: bool) -> Value:
        return value


class Name:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._short = functools.cache(vocabulary.short)

    def check(self, value: object) -> Value:
        if isinstance(value, str) and (short := self._short(value)):
            return short
        if value in GPU_DEPENDENT:
            hint = f"; say which fp8: {_fp8_by_gpu()}"
        else:
            hint = suggest(str(value), self.vocabulary.names, list_up_to=16)
        raise ValueError(
            f"a known {self.vocabulary.noun} or a qualified C++ name, not {value!r}{hint}"
        )

    def to_model(self, value: str) -> Value:
        return self.vocabulary.full(value)


def _fp8_by_gpu() -> str:
    gpus: dict[str, list[str]] = defaultdict(list)
    for gpu in GPUS.values():
        gpus[f"f8_{gpu.fp8}"].append(gpu.name)
    return "; ".join(f"{dtype} on {', '.join(names)}" for dtype, names in gpus.items())


@attrs.frozen
class Several:
    each: FieldKind
    length: int | None = None

    def check(self, value: object) -> Value:
        if isinstance(value, tuple | list) and (not self.length or len(value) == self.length):
            return tuple(map(self.each.check, value))
        size = f" of {self.length}" if self.length else ""
        raise ValueError(f"a tuple{size}, not {value!r}")

    def to_model(self, value: tuple[Value, ...]) -> Value:
        return tuple(map(self.each.to_model, value))


@attrs.frozen
class OneOrSeveral:
    each: FieldKind

    def check(self, value: object) -> Value:
        return self._kind_of(value).check(value)

    def to_model(self, value: Any) -> Value:
        return self._kind_of(value).to_model(value)

    def _kind_of(self, value: object) -> FieldKind:
        return Several(self.each) if isinstance(value, tuple | list) else self.each


POSITIVE = Integer()
INDEX = Integer(least=0)
FLAG = Flag()
DTYPE = Name(DATA_TYPES)
MATRIX_LAYOUT = Name(GEMM_LAYOUTS)
CONV_LAYOUT = Name(CONV_LAYOUTS)
ELEMENTWISE_OP = Name(ELEMENTWISE)


def checked_value(
    owner: str, field: "attrs.Attribute[Any]", value: object, kind: FieldKind | None = None
) -> Value:
    kind = kind or field.metadata["kind"]
    try:
        return kind.check(value)
    except ValueError as error:
        raise FieldError(f"{owner}: {field.name} must be {error}") from None


def parameter(name: str, kind: FieldKind, default: Any = attrs.NOTHING) -> Any:
    """A field that stands for CK's template parameter `name`."""

    def convert(value: object, owner: Any, field: Any) -> Value:
        return checked_value(type(owner).__name__, field, value)

    return attrs.field(
        default=default,
        converter=attrs.Converter(convert, takes_self=True, takes_field=True),
        metadata={"parameter": name, "kind": kind},
    )


def switch() -> Any:
    """A flag that has no parameter of its own, since CK says it through another."""

    def convert(value: object, owner: Any, field: Any) -> Value:
        return checked_value(type(owner).__name__, field, value, FLAG)

    converter = attrs.Converter(convert, takes_self=True, takes_field=True)
    return attrs.field(default=False, converter=converter)


def implied(default: Any) -> Any:
    """A field that this template has no parameter for, and that so takes no keyword."""
    return attrs.field(default=default, init=False, repr=False)


def same_as(field: str) -> Any:
    """The default of a field that follows another one, or the first member of its tuple."""

    def follow(owner: object) -> Value:
        value: Value = getattr(owner, field)
        return value[0] if isinstance(value, tuple) and value else value

    return attrs.Factory(follow, takes_self=True)
