"""Line up two declarations of one template, so that their instances can be compared."""

import difflib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ck_gen.ck.names import brief
from ck_gen.families import family_of
from ck_gen.model import Instance, Operation, Parameter, Value, unqualified

Meaning = tuple["Value | None", ...]
"""An instance's values in an order that both declarations share."""


class ParameterChange(NamedTuple):
    operation: str
    parameter: str
    change: str


def counterparts(old: Iterable[Operation], new: Iterable[Operation]) -> dict[Operation, Operation]:
    """By name and interface; or by name and header, where that leaves no choice."""
    left, right, pairs = set(old), set(new), {}
    for with_interface in (True, False):
        sides: dict[object, tuple[list[Operation], list[Operation]]] = {}
        for side, operations in enumerate((left, right)):
            for operation in operations:
                interface = with_interface and unqualified(operation.interface.name)
                key = operation.short_name, interface, with_interface or operation.header
                sides.setdefault(key, ([], []))[side].append(operation)
        for olds, news in sides.values():
            if len(olds) == len(news) == 1:
                pairs[olds[0]] = news[0]
                left.remove(olds[0])
                right.remove(news[0])
    return pairs


class Alignment:
    def __init__(self, old: Operation, new: Operation) -> None:
        self._old, self._new = old, new
        olds, news = ({p.name: p for p in operation.parameters} for operation in (old, new))
        self._olds, self._news = olds, news
        self._renamed = dict(self._renamings())
        self._kept = [self._renamed.get(name, name) for name in olds]
        self.names = list(dict.fromkeys([*news, *self._kept]))
        """The parameters of both, as the new declaration calls them."""
        family = family_of(new) or family_of(old)
        self._implied = family.later_added if family else {}

    def _renamings(self) -> Iterator[tuple[str, str]]:
        """A parameter that goes where another of its kind comes has only a new name."""
        olds, news = list(self._olds), list(self._news)
        for tag, i, j, k, m in difflib.SequenceMatcher(None, olds, news).get_opcodes():
            for old, new in zip(olds[i:j], news[k:m], strict=False) if tag == "replace" else ():
                is_alike = self._olds[old].kind == self._news[new].kind and j - i == m - k
                is_optional = _default(self._olds[old]) or _default(self._news[new])
                is_similar = difflib.SequenceMatcher(None, old, new).ratio() > 0.6
                is_free = old not in news and new not in olds
                if is_alike and is_free and (is_similar or not is_optional):
                    yield old, new

    def meaning(self, instance: Instance) -> Meaning:
        """A parameter that only one side has counts as absent while it is at its default."""
        is_old = instance.operation == self._old
        names = self._kept if is_old else self._news
        values: dict[str, Value | None] = dict(zip(names, instance.arguments, strict=True))
        for name in values.keys() - (self._news if is_old else self._kept):
            parameter = (self._olds if is_old else self._news)[name]
            if values[name] == self._implied.get(name, parameter.default_in(instance.values)):
                values[name] = None
        return tuple(map(values.get, self.names))

    def changes(self) -> Iterator[ParameterChange]:
        for name, change in self._changes():
            yield ParameterChange(self._new.short_name, name, change)

    def _changes(self) -> Iterator[tuple[str, str]]:
        for (name, old), now in zip(self._olds.items(), self._kept, strict=True):
            if now not in self._news:
                yield name, "removed"
                continue
            if now != name:
                yield name, f"renamed to {now}"
            before, after = _default(old), _default(self._news[now])
            is_same = old.default == self._news[now].default is not None  # `false` may become `0`
            if self._renamed.get(before, before) != after and not is_same:
                yield name, f"default {before or 'none'} to {after or 'none'}"
        for name, new in self._news.items():
            if name not in self._kept:
                yield name, "added" + (f", default {_default(new)}" if _default(new) else "")
        was = [name for name in self._kept if name in self._news]
        order = [name for name in self._news if name in self._kept]
        blocks = difflib.SequenceMatcher(None, was, order).get_matching_blocks()
        in_order = {name for block in blocks for name in was[block.a : block.a + block.size]}
        for name in (name for name in order if name not in in_order):
            places = self._kept.index(name) + 1, list(self._news).index(name) + 1
            yield name, "reordered, from place {} to {}".format(*places)


def _default(parameter: Parameter) -> str:
    return parameter.default_from or ("" if parameter.default is None else brief(parameter.default))
