"""An instance's id: a hash of its meaning. Users store ids, so this must never change."""

import functools
import hashlib

from ck_gen.families import family_of
from ck_gen.model import Instance, Operation, Parameter, Value, unqualified
from ck_gen.spelling import spell

ID_LENGTH = 12


def instance_id(instance: Instance) -> str:
    operation = instance.operation
    lines = [operation.short_name, unqualified(operation.interface.name)]
    for name, value in sorted(meaningful_values(instance).items()):
        # Whether CK declares a flag as bool or as int makes no other kernel.
        lines.append(f"{name}={int(value) if isinstance(value, bool) else spell(value)}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:ID_LENGTH]


def meaningful_values(instance: Instance) -> dict[str, Value]:
    """The values without those that say only what an older CK, which lacked them, implied."""
    values = instance.values
    family = family_of(instance.operation)
    implied = dict(family.later_added) if family else {}
    for parameter in unknown_parameters(instance.operation):
        if (default := parameter.default_in(values)) is not None:
            implied[parameter.name] = default
    for name, value in implied.items():
        if values.get(name) == value:
            del values[name]
    return values


@functools.cache
def unknown_parameters(operation: Operation) -> tuple[Parameter, ...]:
    """The parameters of a typed operation that its family has no field for."""
    family = family_of(operation)
    known = set(family.parameter_names().values()) if family else None
    return tuple(p for p in operation.parameters if known and p.name not in known)
