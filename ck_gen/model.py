"""The one model of a kernel: an operation, and a value for each of its template parameters."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import attrs
from typing_extensions import assert_never

from ck_gen.errors import CkGenError, Location, suggest

# A template argument. Types and enumerators are qualified C++ names. A tuple of ints is a
# `ck::Sequence`; any other tuple is a `ck::Tuple`.
if TYPE_CHECKING:
    Value: TypeAlias = "bool | int | str | tuple[Value, ...]"
else:
    Value = bool | int | str | tuple  # msgspec can't follow a recursive type

Kind = Literal["type", "int", "bool", "enum"]


def unqualified(name: str) -> str:
    return name.rpartition("::")[2]


def from_json(value: Any) -> Any:
    """A value as JSON returns it, with its lists as tuples again."""
    return tuple(map(from_json, value)) if isinstance(value, list) else value


@attrs.frozen
class Parameter:
    name: str
    kind: Kind
    default: "Value | None" = None
    default_from: str | None = None
    """The earlier parameter whose value is the default."""

    def default_in(self, values: Mapping[str, Value]) -> "Value | None":
        """The default beside these other values; None if there is none, or C++ computes it."""
        return values.get(self.default_from) if self.default_from else self.default


@attrs.frozen
class Interface:
    """The abstract base class through which callers use an operation."""

    name: str
    header: str
    arguments: tuple[str, ...]
    """C++ expressions in terms of the operation's parameters."""


@attrs.frozen(cache_hash=True)
class Operation:
    """A device operation template, as one CK tree declares it."""

    name: str
    header: str
    interface: Interface
    parameters: tuple[Parameter, ...] = attrs.field(repr=False)

    @property
    def short_name(self) -> str:
        return unqualified(self.name)

    def bind(self, values: Mapping[str, Value], includes: tuple[str, ...] = ()) -> "Instance":
        """The instance with these values by name, and the declared defaults for the rest."""
        names = [parameter.name for parameter in self.parameters]
        if unknown := sorted(values.keys() - set(names)):
            hint = suggest(unknown[0], names)
            raise CkGenError(f"{self.short_name} has no parameter {unknown[0]}{hint}")
        bound: dict[str, Value] = {}
        for parameter in self.parameters:
            value = values.get(parameter.name, parameter.default_in(bound))
            if value is None:
                raise CkGenError(f"{self.short_name} needs a value for {parameter.name}")
            bound[parameter.name] = self._as_kind(parameter, value)
        return Instance(self, tuple(bound.values()), includes)

    def _as_kind(self, parameter: Parameter, value: Value) -> Value:
        # CK declares the same flag as bool in one template and as an integer in the next.
        match parameter.kind:
            case "bool":
                if value in (0, 1):
                    return bool(value)
            case "int":
                if isinstance(value, int):
                    return int(value)
            case "type" | "enum":
                if not isinstance(value, int):
                    return value
            case _:
                assert_never(parameter.kind)
        raise CkGenError(
            f"{self.short_name}: {parameter.name} takes {parameter.kind} values, not {value!r}"
        )

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self, filter=lambda _, value: value is not None)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Operation":
        base = data["interface"]
        interface = Interface(base["name"], base["header"], tuple(base["arguments"]))
        parameters = [
            Parameter(**{key: from_json(value) for key, value in parameter.items()})
            for parameter in data["parameters"]
        ]
        return cls(data["name"], data["header"], interface, tuple(parameters))


@attrs.frozen
class Instance:
    """An operation with every template argument known."""

    operation: Operation
    arguments: tuple[Value, ...]
    """In the order of the operation's parameters."""
    includes: tuple[str, ...] = attrs.field(default=(), eq=False)
    """The headers that declare the arguments: CK's as `ck/...`, all others by absolute path."""
    headerless: tuple[str, ...] = attrs.field(default=(), eq=False)
    """The arguments that no header declares, each with its place. They can't be emitted."""
    nested: tuple[tuple[str, Value], ...] = attrs.field(default=(), eq=False)
    """If an argument is an operation itself, that operation's values by name."""
    own_types: tuple[tuple[str, str], ...] = attrs.field(default=(), eq=False)
    """The user's types among the arguments, each with a digest of its definition."""
    nested_defaults: tuple[str, ...] = attrs.field(default=(), eq=False)
    """The names in `nested` whose values are the declared defaults."""
    other_ids: tuple[str, ...] = attrs.field(default=(), eq=False)
    """Ids that also mean this instance, and that users may have stored."""

    @property
    def values(self) -> dict[str, Value]:
        """The arguments by parameter name."""
        pairs = zip(self.operation.parameters, self.arguments, strict=True)
        return {parameter.name: value for parameter, value in pairs}

    @property
    def defaults(self) -> tuple[str, ...]:
        """The names of the parameters whose values are the declared defaults."""
        values = self.values
        return tuple(
            parameter.name
            for parameter in self.operation.parameters
            if values[parameter.name] == parameter.default_in(values)
        )


@attrs.frozen(order=True)
class Origin:
    """Where an instance was found."""

    location: Location
    """The line that gives its arguments."""
    registered_at: Location = Location("")
    folder: str = ""
    """Its folder in CK's instance library."""
    defaulted: int = 0
    """How many of its last arguments are at their defaults."""
    flags: tuple[str, ...] = ()
    """The LLVM options with which CK compiles the registering source."""
    source: str = attrs.field(default="", eq=False)
    """The SOURCE that the user named; empty for CK's library and for an object in Python."""


@attrs.frozen
class Found:
    """An instance, with one place where it was found."""

    instance: Instance
    origin: Origin
    rejection: str = ""
    """Why it is left out of the catalog; empty if it is kept."""
