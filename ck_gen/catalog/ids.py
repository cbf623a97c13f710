"""An instance's id: a hash of its meaning. Users store ids, so none may ever change.

id_baselines.txt has the parameters of each operation of the pinned tree. Another parameter counts
only when it is not at its default, so ids outlast a CK that adds one. Never edit a line there.
"""

import functools
import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from ck_gen.model import Instance, Operation, Parameter, Value, unqualified
from ck_gen.spelling import printed_arguments, spell

ID_LENGTH = 12
# These are in no baseline, since older trees lack them. They count only when they are true.
_FALSE_IN_OLDER_TREES = {
    "DeviceGemm_Xdl_CShuffleV3": ("PermuteA", "PermuteB"),
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle_V3": ("DirectLoad",),
}


def instance_id(instance: Instance) -> str:
    values = meaningful_values(instance)
    if instance.nested_defaults:
        values = {name: _without_new_arguments(value, instance) for name, value in values.items()}
    return _hash(instance.operation, values)


def other_ids(instance: Instance) -> tuple[str, ...]:
    """Ids that users may have stored for it. Earlier releases counted most new parameters."""
    flags = _FALSE_IN_OLDER_TREES.get(instance.operation.short_name, ())
    new = [each for each in _new_parameters(instance.operation) if each.name not in flags]
    if not (new or instance.nested_defaults):
        return instance.other_ids
    counting_all = {_hash(instance.operation, instance.values)} - {instance_id(instance)}
    return *instance.other_ids, *counting_all


def meaningful_values(instance: Instance) -> dict[str, Value]:
    """The values without those that say only what an older CK, which lacked them, implied."""
    values = instance.values
    if not (new := _new_parameters(instance.operation)):
        return values
    flags = _FALSE_IN_OLDER_TREES.get(instance.operation.short_name, ())
    implied = {
        parameter.name
        for parameter in new
        if values[parameter.name]
        == (False if parameter.name in flags else parameter.default_in(values))
    }
    return {name: value for name, value in values.items() if name not in implied}


def _hash(operation: Operation, values: Mapping[str, Value]) -> str:
    lines = [operation.short_name, unqualified(operation.interface.name)]
    for name, value in sorted(values.items()):
        # Whether CK declares a flag as bool or as int makes no other kernel.
        lines.append(f"{name}={int(value) if isinstance(value, bool) else spell(value)}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:ID_LENGTH]


@functools.cache
def _new_parameters(operation: Operation) -> tuple[Parameter, ...]:
    declared = [parameter.name for parameter in operation.parameters]
    new = _beyond_baseline(operation.short_name, declared, unqualified(operation.interface.name))
    return tuple(parameter for parameter in operation.parameters if parameter.name in new)


def _beyond_baseline(template: str, declared: Collection[str], interface: str = "") -> set[str]:
    """Empty for a template that has no baseline, or that lacks a parameter of it."""
    fitting = [
        parameters
        for _, base, *parameters in map(str.split, _baselines(template))
        if interface in ("", base) and set(parameters) <= set(declared)
    ]
    baseline = max(fitting, key=len, default=list(declared))
    return set(declared) - set(baseline)


@functools.cache
def _baselines(template: str) -> list[str]:
    lines = Path(__file__).with_name("id_baselines.txt").read_text().splitlines()
    return [line for line in lines if line.startswith(f"{template} ")]


def _without_new_arguments(value: Value, instance: Instance) -> Value:
    """An operation that wraps another has that one's whole type as a value."""
    names = [name for name, _ in instance.nested]
    if not isinstance(value, str) or len(arguments := printed_arguments(value)) != len(names):
        return value
    template = value.partition("<")[0]
    implied = _beyond_baseline(unqualified(template), names) & set(instance.nested_defaults)
    implied -= set(_FALSE_IN_OLDER_TREES.get(unqualified(template), ()))
    kept = [text for name, text in zip(names, arguments, strict=True) if name not in implied]
    return f"{template}<{', '.join(kept)}>" if implied else value
