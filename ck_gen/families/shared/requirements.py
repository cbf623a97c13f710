"""What an instance needs of a problem: CK's `IsSupportedArgument` as data, and then our limits."""

import abc
import math
from typing import Literal, NamedTuple

import attrs

from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import GemmShape, Shape
from ck_gen.limits.common import divide_up
from ck_gen.limits.gemm import GemmKernel, GemmProblem, line_count, packed_gemm, why_not_gemm

Role = Literal["meant", "stand-in"]
"""A batched GEMM can stand in for a plain one, but is chosen only if no plain one can run."""
ROLES: tuple[Role, ...] = ("meant", "stand-in")


class Multiple(NamedTuple):
    """A size of the problem must be a multiple of a field of the instance."""

    size: str
    of: int
    field: str
    rule: str
    remark: str = ""


def whole_tiles(size: str, tile: int) -> Multiple:
    return Multiple(size, tile, f"{size.lower()}_per_block", "padding", ", and isn't padded")


def whole_vectors(size: str, width: int, field: str) -> Multiple:
    return Multiple(size, width, field, "vector")


@attrs.frozen(kw_only=True)
class Requirements(abc.ABC):
    fault: Violation | None
    """What keeps the instance from running any problem on this GPU."""
    multiples: tuple[Multiple, ...]
    pipeline: str
    k_per_block: int
    prefetched_steps: int
    """The problem must have more steps along K than this."""
    takes_steps_in_pairs: bool

    @property
    def least_k(self) -> int:
        return self.prefetched_steps * self.k_per_block + 1

    def multiple(self, size: str) -> int:
        """What the problem's size of this name must be a multiple of."""
        return math.lcm(*(multiple.of for multiple in self.multiples if multiple.size == size))

    @property
    @abc.abstractmethod
    def kind(self) -> str:
        """Instances of one kind have the same role for each problem."""

    @abc.abstractmethod
    def role(self, shape: Shape) -> Role | None:
        """None if the instance is for another kind of problem."""

    @abc.abstractmethod
    def why_not(self, shape: Shape) -> Violation | None:
        """None if the instance can run the problem."""

    def _why_no_multiple(self, shape: Shape) -> Violation | None:
        sizes = shape.sizes
        for size, of, field, rule, remark in self.multiples:
            if sizes[size] % of:
                text = f"{size} = {sizes[size]} is no multiple of {field} = {of}{remark}"
                return Violation(rule, text)
        return None

    def _why_no_loop(self, shape: GemmShape) -> Violation | None:
        """Every problem ends up as a GEMM, whose steps along K the pipeline must take."""
        steps = divide_up(shape.k, shape.split_k * self.k_per_block)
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


@attrs.frozen(kw_only=True)
class GemmRequirements(Requirements):
    limits: GemmKernel
    takes_batch: bool
    pads_k: bool
    split_k_step: int
    """Each part of a split K is rounded up to a multiple of this."""
    why_no_atomics: str
    """Empty if the GPU can add to C atomically, as split-K does."""

    @property
    def kind(self) -> str:
        return "batched GEMM" if self.takes_batch else "GEMM"

    def role(self, shape: Shape) -> Role | None:
        if not isinstance(shape, GemmShape):
            return None
        if shape.batch > 1:
            return "meant" if self.takes_batch else None
        return "stand-in" if self.takes_batch else "meant"

    def why_not(self, shape: Shape) -> Violation | None:
        if self.fault:
            return self.fault
        if not isinstance(shape, GemmShape):
            return Violation("kind", "it is a GEMM")
        if shape.batch > 1 and not self.takes_batch:
            return Violation("kind", "it takes no batch")
        return (
            self._why_no_multiple(shape)
            or self._why_beyond_limits(shape)
            or self._why_no_split(shape)
            or self._why_no_loop(shape)
        )

    def problem(self, shape: GemmShape) -> GemmProblem:
        """The shape with its leading dimensions. The matrices of a batch follow each other."""
        gemm = packed_gemm(self.limits, shape.m, shape.n, shape.k, shape.batch, shape.split_k)
        if not shape.strides:
            return gemm
        gemm = gemm._replace(**shape.strides)
        lines = line_count(self.limits.c, shape.m, shape.n)
        return gemm._replace(batch_stride_c=lines * gemm.ldc)

    def _why_beyond_limits(self, shape: GemmShape) -> Violation | None:
        refusal = why_not_gemm(self.limits, self.problem(shape))
        return Violation(*refusal) if refusal else None

    def _why_no_split(self, shape: GemmShape) -> Violation | None:
        parts = shape.split_k
        if parts == 1:
            return None
        if self.why_no_atomics:
            return Violation("split-k", self.why_no_atomics)
        if not self.pads_k and shape.k % (parts * self.k_per_block):
            return Violation(
                "split-k",
                f"K = {shape.k} is no multiple of split_k * k_per_block = "
                f"{parts} * {self.k_per_block}, and isn't padded",
            )
        part = divide_up(shape.k, parts * self.split_k_step) * self.split_k_step
        if part * (parts - 1) >= shape.k:
            text = f"K = {shape.k} leaves nothing for the last of {parts} parts"
            return Violation("split-k", text)
        return None
