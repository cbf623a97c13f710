"""Line up two declarations of one template, so that their instances can be compared."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ck_gen.ck.names import brief
from ck_gen.families import family_of
from ck_gen.model import Instance, Operation, Parameter, Value, unqualified

_SIMILAR_NAMES = 0.6
"""The `difflib` ratio above which two names count as similar."""

AlignedValues = tuple["Value | None", ...]
"""An instance's values in an order that both declarations share."""


class ParameterChange(NamedTuple):
    operation: str
    parameter: str
    change: str


def counterparts(old: Iterable[Operation], new: Iterable[Operation]) -> dict[Operation, Operation]:
    """Pair operations by name and interface, and those that remain by name and header."""
    olds, news = set(old), set(new)
    pairs = {}
    for key_of in (_name_and_interface, _name_and_header):
        new_by_key = _unambiguous(news, key_of)
        for key, operation in _unambiguous(olds, key_of).items():
            if key in new_by_key:
                pairs[operation] = new_by_key[key]
                olds.remove(operation)
                news.remove(new_by_key[key])
    return pairs


def _name_and_interface(operation: Operation) -> tuple[str, str]:
    return operation.short_name, unqualified(operation.interface.name)


def _name_and_header(operation: Operation) -> tuple[str, str]:
    return operation.short_name, operation.header


def _unambiguous(
    operations: set[Operation], key_of: Callable[[Operation], tuple[str, str]]
) -> dict[tuple[str, str], Operation]:
    """By key, the operations that share their key with no other."""
    counts = Counter(map(key_of, operations))
    return {
        key_of(operation): operation for operation in operations if counts[key_of(operation)] == 1
    }


class Alignment:
    """Which parameter of an old declaration is which of a new one."""

    def __init__(self, old: Operation, new: Operation) -> None:
        self._old, self._new = old, new
        self._old_parameters = {parameter.name: parameter for parameter in old.parameters}
        self._new_parameters = {parameter.name: parameter for parameter in new.parameters}
        self._renamed = dict(self._renamings())
        self._old_order = [self._renamed.get(name, name) for name in self._old_parameters]
        """The old parameters, under their new names."""
        self._new_order = list(self._new_parameters)
        self._removed = [
            self._old_parameters[name] for name in self._old_order if name not in self._new_order
        ]
        self._added = [
            parameter for parameter in new.parameters if parameter.name not in self._old_order
        ]
        self.names = list(dict.fromkeys([*self._new_order, *self._old_order]))
        """The parameters of both, as the new declaration calls them."""
        family = family_of(new) or family_of(old)
        self._implied = family.later_added if family else {}

    def _renamings(self) -> Iterator[tuple[str, str]]:
        """Where some names gave way to as many others, each pair may be a renaming."""
        olds, news = list(self._old_parameters), list(self._new_parameters)
        edits = difflib.SequenceMatcher(None, olds, news).get_opcodes()
        for edit, old_start, old_end, new_start, new_end in edits:
            before, after = olds[old_start:old_end], news[new_start:new_end]
            if edit != "replace" or len(before) != len(after):
                continue
            for old, new in zip(before, after, strict=True):
                if self._is_renaming(self._old_parameters[old], self._new_parameters[new]):
                    yield old, new

    def _is_renaming(self, old: Parameter, new: Parameter) -> bool:
        has_only_moved = old.name in self._new_parameters or new.name in self._old_parameters
        if has_only_moved or old.kind != new.kind:
            return False
        # CK adds and drops optional parameters often, so these also need a similar name.
        if _default(old) or _default(new):
            return difflib.SequenceMatcher(None, old.name, new.name).ratio() > _SIMILAR_NAMES
        return True

    def aligned_values(self, instance: Instance) -> AlignedValues:
        """A parameter that only one side has counts as absent while it is at its default."""
        if instance.operation == self._old:
            names, one_sided = self._old_order, self._removed
        else:
            names, one_sided = self._new_order, self._added
        values: dict[str, Value | None] = dict(zip(names, instance.arguments, strict=True))
        for parameter in one_sided:
            default = self._implied.get(parameter.name, parameter.default_in(instance.values))
            if values[parameter.name] == default:
                values[parameter.name] = None
        return tuple(map(values.get, self.names))

    def changes(self) -> Iterator[ParameterChange]:
        for name, change in (*self._changes_to_old(), *self._additions(), *self._moves()):
            yield ParameterChange(self._new.short_name, name, change)

    def _changes_to_old(self) -> Iterator[tuple[str, str]]:
        for old in self._old.parameters:
            new = self._new_parameters.get(self._renamed.get(old.name, old.name))
            if new is None:
                yield old.name, "removed"
                continue
            if new.name != old.name:
                yield old.name, f"renamed to {new.name}"
            # Values are compared before their text, because `false` may have become `0`.
            if old.default is not None and old.default == new.default:
                continue
            before, after = _default(old), _default(new)
            if self._renamed.get(before, before) != after:
                yield old.name, f"default {before or 'none'} to {after or 'none'}"

    def _additions(self) -> Iterator[tuple[str, str]]:
        for parameter in self._added:
            default = _default(parameter)
            yield parameter.name, f"added, default {default}" if default else "added"

    def _moves(self) -> Iterator[tuple[str, str]]:
        before = [name for name in self._old_order if name in self._new_order]
        after = [name for name in self._new_order if name in self._old_order]
        unmoved: set[str] = set()
        for start, _, size in difflib.SequenceMatcher(None, before, after).get_matching_blocks():
            unmoved.update(before[start : start + size])
        for name in after:
            if name not in unmoved:
                old_place = self._old_order.index(name) + 1
                new_place = self._new_order.index(name) + 1
                yield name, f"reordered, from place {old_place} to {new_place}"


def _default(parameter: Parameter) -> str:
    """The default as text, which is empty if there is none."""
    if parameter.default_from:
        return parameter.default_from
    return "" if parameter.default is None else brief(parameter.default)
