"""Typed, validated views of the instances of three operations."""

import functools

from ck_gen.errors import UsageError, suggest
from ck_gen.families.shared.xdl import BatchedGemm, GroupedConvFwd, UniversalGemm
from ck_gen.model import Operation

Kernel = UniversalGemm | BatchedGemm | GroupedConvFwd
FAMILIES: dict[str, type[Kernel]] = {
    UniversalGemm.family: UniversalGemm,
    BatchedGemm.family: BatchedGemm,
    GroupedConvFwd.family: GroupedConvFwd,
}


@functools.cache
def family_of(operation: Operation) -> type[Kernel] | None:
    """The family that can view an operation's instances without loss."""
    declared = {parameter.name for parameter in operation.parameters}
    for family in FAMILIES.values():
        needed = set(family.parameter_names().values()).difference(family.later_added)
        if family.matches(operation) and needed <= declared:
            return family
    return None


def find_family(name: str) -> type[Kernel]:
    if name not in FAMILIES:
        raise UsageError(f"unknown family '{name}'{suggest(name, FAMILIES)}")
    return FAMILIES[name]
