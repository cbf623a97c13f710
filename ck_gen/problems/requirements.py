"""What an instance needs of a problem: CK's `IsSupportedArgument` as data, and then our limits."""

import abc
import math
import re
from collections.abc import Container
from typing import Generic, Literal, NamedTuple, TypeVar, cast

import attrs

from ck_gen.limits.common import divide_up
from ck_gen.problems.shape import Shape

S = TypeVar("S", bound=Shape)
Match = Literal["exact", "inexact"]
"""A batched GEMM is an inexact match for a single one: it has another interface."""


class Violation(NamedTuple):
    """Why an instance is broken, or can't run a problem."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.message} [{self.rule}]"

    def without_hint(self, fields_to_keep: Container[str] = ()) -> "Violation":
        """Without the values that it proposes for a field, unless that is one of these."""
        hint = re.search(r"; (\w+)\S* could be .*", self.message)
        if not hint or hint[1] in fields_to_keep:
            return self
        return self._replace(message=self.message[: hint.start()])


class Multiple(NamedTuple):
    """A size of the problem must be a multiple of a field of the instance."""

    size: str
    of: int
    field: str
    rule: str
    message_end: str = ""
    factor: str = ""
    """A size that divides this one, and whose `alignment` stands for it."""


def whole_tiles(size: str, tile: int) -> Multiple:
    return Multiple(size, tile, f"{size.lower()}_per_block", "padding", ", and isn't padded")


def whole_vectors(size: str, width: int, field: str) -> Multiple:
    return Multiple(size, width, field, "vector")


def even_part(width: int) -> int:
    """The largest power of two that divides it. Some vectors have 3, 5, 7 or 13 elements."""
    return width & -width


@attrs.frozen(kw_only=True)
class Requirements(abc.ABC, Generic[S]):
    """Each kind of problem has a subclass, and a family fills in its fields."""

    op: str
    fault: Violation | None = None
    """What keeps the instance from running any problem on this GPU."""
    multiples: tuple[Multiple, ...] = ()
    of_strides: tuple[Multiple, ...] = ()
    """What the launcher asks of the strides, so that each vector is aligned."""
    pipeline: str = ""
    k_per_block: int = 1
    prefetched_steps: int = 0
    """The problem must have more steps along K than this."""
    takes_steps_in_pairs: bool = False

    @property
    def least_k(self) -> int:
        return self.prefetched_steps * self.k_per_block + 1

    def multiple(self, size: str) -> int:
        """What the problem's extent of this name must be a multiple of."""
        return math.lcm(*(multiple.of for multiple in self.multiples if multiple.size == size))

    def allows_vectors(self, shape: Shape) -> bool:
        """Only powers of two count, so all shapes with one `alignment` get the same answer."""
        vectors = (each for each in self.multiples if each.rule == "vector")
        return all(
            shape.extents[each.size] % even_part(each.of) == 0
            for each in (*vectors, *self.of_strides)
        )

    @property
    def variant(self) -> str:
        """Instances of one variant match the same problems."""
        return self.op

    def match(self, shape: Shape) -> Match | None:
        """None if the instance is for another op, or for another variant of it."""
        return self._match(cast(S, shape)) if shape.op == self.op else None

    def why_not(self, shape: Shape, split_k: int | None = None) -> Violation | None:
        """None if the instance can run the problem: in so many parts, or else as it requests."""
        if self.fault:
            return self.fault
        if not self.match(shape):
            return Violation("kind", f"it is a {self.variant}")
        return self._why_not(cast(S, shape), split_k or shape.requested_split_k or 1)

    def why_not_in_pieces(self, shape: Shape, split_k: int | None = None) -> Violation | None:
        """The same for the launcher, which cuts a problem that is too large for one kernel."""
        if self.fault or not self.match(shape):
            return self.why_not(shape)
        refusals = (self.why_not(piece, split_k) for piece in self.pieces(cast(S, shape)))
        return next(filter(None, refusals), None)

    def parts_of_k(self, shape: Shape) -> int:
        """Above 1, its pieces are along K, and so take an instance that computes f32 parts."""
        return 1

    def why_not_parts(self, shape: Shape, parts: int) -> Violation | None:
        """None if this instance can compute the problem in at least so many f32 parts."""
        whole = shape.in_parts(1)
        batch = whole if whole and self.parts_of_k(whole) > 1 else shape.in_parts(parts)
        if not batch:
            return Violation("parts", f"it has no {parts} equal parts along K")
        return self.why_not_in_pieces(batch)

    def pieces(self, shape: S) -> list[S]:
        """One piece of each size, the largest first. A problem that isn't cut is its only piece."""
        return [shape]

    def shrunk(self, shape: S, split_k: int) -> S | None:
        """A problem of a few tiles that takes the same kernel. None if the trials cover that."""
        return None

    def _match(self, shape: S) -> Match | None:
        return "exact"

    @abc.abstractmethod
    def _why_not(self, shape: S, split_k: int) -> Violation | None:
        """For a problem that the instance matches."""

    def _why_no_multiple(self, shape: Shape) -> Violation | None:
        extents = shape.extents
        for size, of, field, rule, end, _ in (*self.multiples, *self.of_strides):
            if extents[size] % of:
                text = f"{size} = {extents[size]} is not a multiple of {field} = {of}{end}"
                return Violation(rule, text)
        return None

    def _why_no_loop(self, k: int, split_k: int = 1) -> Violation | None:
        """Every problem ends up as GEMMs, whose steps along K the pipeline must take."""
        steps = divide_up(k, split_k * self.k_per_block)
        if steps <= self.prefetched_steps:
            return Violation(
                "loops",
                f"pipeline {self.pipeline} prefetches {self.prefetched_steps} steps of "
                f"k_per_block = {self.k_per_block} and needs one more, but there are {steps}",
            )
        if self.takes_steps_in_pairs and steps % 2:
            return Violation(
                "loops",
                f"the pipeline takes steps of k_per_block = {self.k_per_block} in pairs, but "
                f"there are {steps}",
            )
        return None
