"""The base of every family: fields for CK's parameters, and what the commands may ask."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import brief
from ck_gen.errors import CkGenError, suggest
from ck_gen.families.shared.abilities import Call, KernelName, Launch, Limits, Tuning
from ck_gen.families.shared.fields import FieldError, FieldKind, OneOrSeveral, checked_value
from ck_gen.families.shared.rules import Rules
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.model import Instance, Operation, Value, from_json, unqualified
from ck_gen.problems.requirements import Requirements, Violation
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature

F = TypeVar("F", bound="Family")


class MissingAbilityError(CkGenError):
    """A family was asked for something that its module doesn't define."""

    def __init__(self, family: str, member: str, purpose: str) -> None:
        super().__init__(f"the family {family} defines no {member}, which {purpose} needs")


class _CheckedKeywords(type):
    """Explains a wrong keyword, where Python would only raise a `TypeError`."""

    if not TYPE_CHECKING:  # type checkers keep seeing the signature that attrs makes

        def __call__(cls, *positional, **keywords):
            if positional:
                raise FieldError(f"{cls.__name__} takes keywords only")
            if unknown := keywords.keys() - cls.keyword_names():
                name = min(unknown)
                hint = suggest(cls.field_names().get(name, name), cls.keyword_names())
                raise FieldError(f"{cls.__name__} has no field '{name}'{hint}")
            if missing := [name for name in cls.required_fields() if name not in keywords]:
                raise FieldError(f"{cls.__name__} needs a value for {', '.join(missing)}")
            return super().__call__(**keywords)


def _sorted_pairs(values: Any) -> tuple[tuple[str, Value], ...]:
    try:
        return tuple(sorted((name, from_json(value)) for name, value in dict(values).items()))
    except (TypeError, ValueError):
        raise FieldError(f"extra must map parameter names to values, not {values!r}") from None


def _header_names(names: Any) -> tuple[str, ...]:
    if not isinstance(names, Iterable):
        raise FieldError(f"includes must name headers, not {names!r}")
    return (names,) if isinstance(names, str) else tuple(map(str, names))


@attrs.frozen(kw_only=True)
class Family(metaclass=_CheckedKeywords):
    """An instance of one of CK's templates, as validated keywords."""

    family: ClassVar[str]
    """The family's name, which is also that of its module."""
    template: ClassVar[str]
    interface: ClassVar[str]
    """The template's base class. Two templates can share a name, so this must match too."""
    header: ClassVar[str]
    op: ClassVar[str]
    """What it computes, as the column `op` of a table names it."""
    later_added: ClassVar[Mapping[str, Value]] = {}
    """The parameters that older CK trees lack, each with the value that such a tree implies."""
    converted_fields: ClassVar[tuple[str, ...]] = ()
    """Those that count elements, where their parameters count the units of `unit_of`."""
    wrapping_parameter: ClassVar[str] = ""
    """The one that takes another operation, which `wrapped` returns."""
    is_prunable: ClassVar[bool] = False
    """Whether `--lean` knows how it picks a kernel by K. See emit/pruning.py."""

    extra: tuple[tuple[str, Value], ...] = attrs.field(default=(), converter=_sorted_pairs)
    """Values for parameters that a newer CK has and this class doesn't know, by CK's names."""
    includes: tuple[str, ...] = attrs.field(
        default=(), converter=_header_names, eq=False, repr=False
    )
    """The headers that declare types of your own among the values."""

    # What the commands ask. A family defines those that it can answer.

    def rules(self) -> Rules:
        raise MissingAbilityError(self.family, "rules()", "check")

    def signature(self) -> Signature:
        raise MissingAbilityError(self.family, "signature()", "select")

    def requirements(self, gpu: Gpu) -> Requirements[Any]:
        raise MissingAbilityError(self.family, "requirements()", "select")

    def limits(self) -> Limits:
        raise MissingAbilityError(self.family, "limits()", "a guard against wrong results")

    def tuning(self) -> Tuning:
        raise MissingAbilityError(self.family, "tuning()", "select")

    def launch(self) -> Launch:
        raise MissingAbilityError(self.family, "launch()", "the launcher, repro or verify")

    def signature_of_parts(self) -> Signature | None:
        """What computes parts of its K in f32, if the launcher can add those up for it."""
        return None

    def call(self) -> Call:
        raise MissingAbilityError(self.family, "call()", "repro or verify")

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        """Small problems that between them reach each of the instance's kernels."""
        raise MissingAbilityError(self.family, "trials()", "verify")

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        raise MissingAbilityError(cls.family, "kernel_names()", "trace")

    def type_string(self, gpu: Gpu) -> TypeString:
        raise MissingAbilityError(self.family, "type_string()", "a lookup by GetTypeString()")

    def precision_losses(self) -> list[Violation]:
        """Where it computes more coarsely than the types of its tensors promise."""
        return []

    def llvm_options(self) -> tuple[str, ...]:
        """Those without which a compiler may get it wrong."""
        return ()

    def wrapped(self) -> "Family | None":
        """The operation whose kernels it runs, if that is one of its template arguments."""
        return None

    def as_compiled(self: F, gpu: Gpu) -> F:
        """With CK's own values in the fields that it ignores. Equal results make equal kernels."""
        return self

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        """The folders of CK's library, beside the default ones, where it may give a signature."""
        return []

    # What follows from the fields and from those answers.

    def violations(self, gpu: Gpu) -> list[Violation]:
        """The rules that this instance breaks on a GPU."""
        for stage in self.rules():
            broken = [Violation(name, text) for name, check in stage for text in check(self, gpu)]
            if broken:
                return broken
        return []

    def in_kernel_name(self) -> dict[str, str]:
        """Each field as a kernel's name shows it, where a flag is a number."""
        values = {field: getattr(self, field) for field in self.parameter_names()}
        return {
            field: brief(int(value) if isinstance(value, bool) else value)
            for field, value in values.items()
        }

    def vary(self: F, **changes: Any) -> F:
        """Like `attrs.evolve`, but a default that follows another field keeps following it."""
        keywords = self.keywords()
        for field in self._parameter_fields():
            follow = getattr(field.default, "factory", None)
            if follow and follow(self) == keywords[field.name]:
                del keywords[field.name]
        return type(self)(**keywords | changes)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Some of its fields in their normal spelling, or the error that the class would raise."""
        fields, owner = attrs.fields_dict(cls), cls.__name__
        return {
            name: checked_value(owner, fields[name], value)
            if name in cls.parameter_names()
            else value
            for name, value in values.items()
        }

    def keywords(self) -> dict[str, Any]:
        """What makes this object again."""
        return {name: getattr(self, name) for name in self.keyword_names()}

    def to_values(self) -> dict[str, Value]:
        """The template arguments by CK's parameter names."""
        values = {
            field.metadata["parameter"]: field.metadata["kind"].to_model(getattr(self, field.name))
            for field in self._parameter_fields()
        }
        if repeated := values.keys() & dict(self.extra):
            raise CkGenError(f"extra repeats {min(repeated)}, which has a field of its own")
        for field in self.converted_fields:
            name, unit = self.parameter_names()[field], self.unit_of(values)
            values[name], rest = divmod(getattr(self, field), unit)
            if rest:
                given = f"{field} = {getattr(self, field)}"
                raise CkGenError(f"{given} is no multiple of {unit}, the unit of CK's {name}")
        return {**values, **dict(self.extra)}

    @classmethod
    def from_instance(cls: type[F], instance: Instance) -> F:
        return cls.from_values(instance.values, instance.includes)

    @classmethod
    def from_values(cls: type[F], values: Mapping[str, Value], includes: Sequence[str] = ()) -> F:
        others = dict(values)
        keywords = {
            field: others.pop(parameter)
            for field, parameter in cls.parameter_names().items()
            if parameter in others
        }
        kernel = cls(**keywords, extra=others, includes=includes)
        converted = {f: getattr(kernel, f) * cls.unit_of(values) for f in cls.converted_fields}
        return attrs.evolve(kernel, **converted) if converted else kernel

    @classmethod
    def unit_of(cls, values: Mapping[str, Value]) -> int:
        """The elements that count as one in the parameters of `converted_fields`."""
        return 1

    @classmethod
    @functools.cache
    def _parameter_fields(cls) -> "tuple[attrs.Attribute[Any], ...]":
        return tuple(field for field in attrs.fields(cls) if field.metadata)

    @classmethod
    @functools.cache
    def parameter_names(cls) -> dict[str, str]:
        """CK's template parameter for each field."""
        return {field.name: field.metadata["parameter"] for field in cls._parameter_fields()}

    @classmethod
    @functools.cache
    def keyword_names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in attrs.fields(cls) if field.init)

    @classmethod
    @functools.cache
    def required_fields(cls) -> tuple[str, ...]:
        fields = cls._parameter_fields()
        return tuple(field.name for field in fields if field.default is attrs.NOTHING)

    @classmethod
    def field_names(cls) -> dict[str, str]:
        """The field for each of CK's template parameters."""
        return {parameter: field for field, parameter in cls.parameter_names().items()}

    @classmethod
    def plain_field_names(cls) -> dict[str, str]:
        """Those of `field_names` that have their parameters' own values."""
        pairs = cls.field_names().items()
        return {name: field for name, field in pairs if field not in cls.converted_fields}

    @classmethod
    @functools.cache
    def fields_of(cls, kind: FieldKind) -> tuple[str, ...]:
        """The fields that hold one value of this kind, such as each data type but those of D."""
        return tuple(
            field.name
            for field in cls._parameter_fields()
            if field.metadata["kind"] in (kind, OneOrSeveral(kind))
        )

    @classmethod
    def matches(cls, operation: Operation) -> bool:
        names = operation.short_name, unqualified(operation.interface.name)
        return names == (cls.template, cls.interface)

    @classmethod
    def fields_missing_from(cls, operation: Operation) -> list[str]:
        """The fields that have no parameter in this tree's template, though they need one."""
        available = {parameter.name for parameter in operation.parameters} | set(cls.later_added)
        return [field for field, name in cls.parameter_names().items() if name not in available]

    @classmethod
    def check_definition(cls) -> None:
        for name in ("template", "interface", "header", "op"):
            if not hasattr(cls, name):
                raise CkGenError(f"the family {cls.family} defines no {name}")
        for base in cls.__mro__[1:]:
            if other := vars(base).get("family"):
                raise CkGenError(
                    f"the family {cls.family} derives from {other}, and so would run as that; "
                    "derive it from a class in families/shared"
                )
