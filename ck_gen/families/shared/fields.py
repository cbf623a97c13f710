"""The kinds of field that a family has, each with its check and its form in the model."""

import functools
from typing import Any, NamedTuple, Protocol

import attrs

from ck_gen.ck.names import GPU_DEPENDENT, Vocabulary
from ck_gen.errors import CkGenError, suggest
from ck_gen.model import Value


class FieldError(CkGenError, TypeError, ValueError):
    """An unknown, missing or ill-typed keyword."""


class FieldKind(Protocol):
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
            hint = "; say which fp8: f8_fnuz on gfx90a and gfx942, f8_ocp on gfx950"
        else:
            hint = suggest(str(value), self.vocabulary.names, list_up_to=16)
        raise ValueError(
            f"a known {self.vocabulary.noun} or a qualified C++ name, not {value!r}{hint}"
        )

    def to_model(self, value: str) -> Value:
        return self.vocabulary.full(value)


class Several(NamedTuple):
    each: FieldKind
    length: int | None = None

    def check(self, value: object) -> Value:
        if not isinstance(value, tuple | list) or self.length not in (None, len(value)):
            size = f" of {self.length}" if self.length else ""
            raise ValueError(f"a tuple{size}, not {value!r}")
        return tuple(map(self.each.check, value))

    def to_model(self, value: tuple[Value, ...]) -> Value:
        return tuple(map(self.each.to_model, value))


class OneOrSeveral(NamedTuple):
    each: FieldKind

    def check(self, value: object) -> Value:
        return (Several(self.each) if isinstance(value, tuple | list) else self.each).check(value)

    def to_model(self, value: Any) -> Value:
        return (Several(self.each) if isinstance(value, tuple) else self.each).to_model(value)


POSITIVE = Integer()
INDEX = Integer(least=0)
FLAG = Flag()


def parameter(name: str, kind: FieldKind, default: Any = attrs.NOTHING) -> Any:
    """A field that stands for CK's template parameter `name`."""

    def convert(value: object, owner: Any, field: Any) -> Value:
        try:
            return kind.check(value)
        except ValueError as error:
            raise FieldError(f"{type(owner).__name__}: {field.name} must be {error}") from None

    return attrs.field(
        default=default,
        converter=attrs.Converter(convert, takes_self=True, takes_field=True),
        metadata={"parameter": name, "kind": kind},
    )


def same_as(field: str) -> Any:
    """The default of a field that follows another one, or the first member of its tuple."""

    def follow(owner: object) -> Value:
        value: Value = getattr(owner, field)
        return value[0] if isinstance(value, tuple) and value else value

    return attrs.Factory(follow, takes_self=True)
