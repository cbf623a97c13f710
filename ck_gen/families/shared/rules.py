"""A rule says why an instance would fail to compile, or would compile to an empty kernel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ck_gen.ck.gpus import Gpu

Check = Callable[[Any, Gpu], Iterator[str]]
"""Yields a message for each way in which an instance breaks a rule on a GPU."""

_MOST_CHOICES = 8


class Rule(NamedTuple):
    name: str
    check: Check


def rule(name: str) -> Callable[[Check], Rule]:
    """Make a check a rule. Its name stands in brackets after each of its messages."""
    return lambda check: Rule(name, check)


class Rules(NamedTuple):
    first: Sequence[Rule]
    then: Sequence[Rule] = ()
    """These divide by the tile's sizes, so they are asked only once the first ones hold."""

    def plus(self, first: Sequence[Rule] = (), then: Sequence[Rule] = ()) -> "Rules":
        return Rules((*self.first, *first), (*self.then, *then))

    def without(self, *others: Rule) -> "Rules":
        return Rules(*([each for each in stage if each not in others] for stage in self))


def could_be(field: str, values: Iterable[object]) -> str:
    """The end of a message, with the values that would mend the fault."""
    choices = [str(value) for value in values][:_MOST_CHOICES]
    return f"; {field} could be {', '.join(choices)}" if choices else ""
