"""A family: a validated, lossless view of the instances of one operation."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import attrs

from ck_gen.errors import CkGenError, suggest
from ck_gen.families.shared.fields import FieldError
from ck_gen.model import Instance, Operation, Value, from_json, unqualified

F = TypeVar("F", bound="Family")


class _CheckedKeywords(type):
    if not TYPE_CHECKING:  # type checkers keep seeing the signature that attrs makes

        def __call__(cls, *positional, **keywords):
            fields = attrs.fields_dict(cls)
            if positional:
                raise FieldError(f"{cls.__name__} takes keywords only")
            for name in sorted(keywords.keys() - fields.keys()):
                by_parameter = {f.metadata["parameter"]: f.name for f in cls.parameter_fields()}
                hint = suggest(by_parameter.get(name, name), fields)
                raise FieldError(f"{cls.__name__} has no field '{name}'{hint}")
            required = (name for name, field in fields.items() if field.default is attrs.NOTHING)
            if missing := [name for name in required if name not in keywords]:
                raise FieldError(f"{cls.__name__} needs a value for {', '.join(missing)}")
            return super().__call__(**keywords)


def _pairs(values: Any) -> tuple[tuple[str, Value], ...]:
    try:
        return tuple(sorted((name, from_json(value)) for name, value in dict(values).items()))
    except (TypeError, ValueError):
        raise FieldError(f"extra must map parameter names to values, not {values!r}") from None


def _headers(names: Any) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))


@attrs.frozen(kw_only=True)
class Family(metaclass=_CheckedKeywords):
    family: ClassVar[str]
    template: ClassVar[str]
    interface: ClassVar[str]
    header: ClassVar[str]
    later_added: ClassVar[Mapping[str, Value]] = {}
    """Parameters that older CK trees lack, with the value that they imply. Ids rest on these
    entries, so none may ever change."""

    extra: tuple[tuple[str, Value], ...] = attrs.field(default=(), converter=_pairs)
    """Values for parameters that a newer CK has and this class doesn't know, by CK's names."""
    includes: tuple[str, ...] = attrs.field(default=(), converter=_headers, eq=False, repr=False)
    """The headers that declare types of your own among the values."""

    @classmethod
    @functools.cache
    def parameter_fields(cls) -> "tuple[attrs.Attribute[Any], ...]":
        return tuple(field for field in attrs.fields(cls) if field.metadata)

    @classmethod
    @functools.cache
    def parameter_names(cls) -> dict[str, str]:
        """The table from this family's fields to CK's template parameters."""
        return {field.name: field.metadata["parameter"] for field in cls.parameter_fields()}

    @classmethod
    def matches(cls, operation: Operation) -> bool:
        """Two templates can share a name, so the interface must match too."""
        names = operation.short_name, unqualified(operation.interface.name)
        return names == (cls.template, cls.interface)

    @classmethod
    def from_instance(cls: type[F], instance: Instance) -> F:
        values = instance.values
        known = {f: values.pop(p) for f, p in cls.parameter_names().items() if p in values}
        return cls(**known, extra=values, includes=instance.includes)

    def to_values(self) -> dict[str, Value]:
        """The template arguments by CK's parameter names."""
        values = {
            field.metadata["parameter"]: field.metadata["kind"].to_model(getattr(self, field.name))
            for field in self.parameter_fields()
        }
        if repeated := values.keys() & dict(self.extra):
            raise CkGenError(f"extra repeats {min(repeated)}, which has a field of its own")
        return {**values, **dict(self.extra)}

    def vary(self: F, **changes: Any) -> F:
        """Like `attrs.evolve`, but a default that follows another field keeps following it."""
        keywords = attrs.asdict(self, recurse=False)
        for field in self.parameter_fields():
            follow = getattr(field.default, "factory", None)
            if follow and follow(self) == keywords[field.name]:
                del keywords[field.name]
        return type(self)(**keywords | changes)
