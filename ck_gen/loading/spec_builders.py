"""The two ways in which a spec's keywords become an instance."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.deriving import Derivation
from ck_gen.derivation.request import SHORT_KEYS
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.tiled import Tiled


class AsWritten:
    """Takes each field as it is written, or as the base has it."""

    def __init__(self, family: type[Family], base: Family | None) -> None:
        self._make: Callable[..., Family] = family
        if base and base.family == family.family:
            self._make = base.vary
        elif base:  # another template gives the fields that the two have in common
            shared = base.parameter_names().keys() & family.parameter_names().keys()
            self._make = functools.partial(family, **{name: getattr(base, name) for name in shared})

    def build(self, keywords: Mapping[str, Any], *, explain: bool = False) -> Family:
        return self._make(**keywords)


class Deriving:
    """Derives the fields that aren't written, and those that depend on a change to the base."""

    def __init__(self, family: type[Family] | None, base: Family | None, gpu: Gpu) -> None:
        self._family, self._base, self._gpu = family, base, gpu

    def build(self, keywords: Mapping[str, Any], *, explain: bool = False) -> Family:
        return Derivation(keywords, self._gpu, self._family, self._base).instance(explain=explain)


Builder = AsWritten | Deriving


def builder_for(
    version: int, family: type[Family] | None, base: Family | None, keys: Collection[str], gpu: Gpu
) -> Builder:
    """Version 1 derived nothing, so a spec that was whole then keeps its instances."""
    if family is None:
        return Deriving(family, base, gpu)
    is_whole = base is not None or set(family.required_fields()) <= set(keys)
    was_whole = version == 1 and is_whole and set(SHORT_KEYS).isdisjoint(keys)
    if was_whole or not issubclass(family, Tiled):
        return AsWritten(family, base)
    return Deriving(family, base, gpu)
