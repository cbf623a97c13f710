"""Families: what ck-gen knows about one of CK's templates beyond its parameters.

Each module in this folder defines one family, and bears its name. Nothing else lists them.
"""

import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

from ck_gen.errors import CkGenError, UsageError, suggest

if TYPE_CHECKING:  # `--help` needs only the names, so the families load on first use
    from ck_gen.families.shared.family import Family
    from ck_gen.model import Operation

FAMILY_NAMES = tuple(sorted(each.name for each in pkgutil.iter_modules(__path__) if not each.ispkg))


@functools.cache
def find_family(name: str) -> "type[Family]":
    from ck_gen.families.shared.family import Family

    if name not in FAMILY_NAMES:
        raise UsageError(f"unknown family '{name}'{suggest(name, FAMILY_NAMES)}")
    module = importlib.import_module(f"{__name__}.{name}")
    for member in vars(module).values():
        is_family = isinstance(member, type) and issubclass(member, Family)
        if is_family and vars(member).get("family") == name:
            member.check_definition()
            family: type[Family] = member
            return family
    raise CkGenError(f'{module.__file__} defines no class with family = "{name}"')


def all_families() -> "list[type[Family]]":
    return [find_family(name) for name in FAMILY_NAMES]


@functools.cache
def family_of(operation: "Operation") -> "type[Family] | None":
    """The family that can hold an operation's instances without loss."""
    for family in all_families():
        if family.matches(operation) and not family.fields_missing_from(operation):
            return family
    return None
