"""What an instance needs of a problem with packed tensors: CK's `IsSupportedArgument` as data."""

import abc
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import attrs

from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape

MOST_BYTES = 1 << 31
"""CK addresses most tensors with 32-bit offsets."""

Role = Literal["meant", "stand-in"]
"""A batched GEMM can stand in for a plain one, but is chosen only if no plain one can run."""
ROLES: tuple[Role, ...] = ("meant", "stand-in")


def divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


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
    limited_bytes: tuple[int, ...]
    """The bytes of an element of A, B and C; zero where CK doesn't limit the tensor to 2 GB."""

    @property
    def least_k(self) -> int:
        return self.prefetched_steps * self.k_per_block + 1

    def multiple(self, size: str) -> int:
        """What the problem's size of this name must be a multiple of."""
        return math.lcm(*(multiple.of for multiple in self.multiples if multiple.size == size))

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

    def _why_no_grid(self, shape: GemmShape) -> Violation | None:
        """Every problem ends up as a GEMM, which must be deep enough and not too large."""
        m, n, k = shape.m, shape.n, shape.k
        steps = divide_up(k, shape.split_k * self.k_per_block)
        if steps <= self.prefetched_steps:
            return Violation(
                "loops",
                f"pipeline {self.pipeline} prefetches {self.prefetched_steps} steps of "
                f"k_per_block = {self.k_per_block} and needs one more, but there are {steps}",
            )
        a_bytes, b_bytes, c_bytes = self.limited_bytes
        if max(m * k * a_bytes, n * k * b_bytes, m * n * c_bytes) > MOST_BYTES:
            return Violation("size", f"as {m}x{n}x{k}, a matrix takes more than 2 GB")
        return None


@attrs.frozen(kw_only=True)
class GemmRequirements(Requirements):
    takes_batch: bool
    pads_k: bool
    split_k_step: int
    """Each part of a split K is rounded up to a multiple of this."""
    why_no_split_k: str
    """Empty if the instance can split K."""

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
        return self._why_no_multiple(shape) or self._why_no_split(shape) or self._why_no_grid(shape)

    def _why_no_split(self, shape: GemmShape) -> Violation | None:
        parts = shape.split_k
        if parts == 1:
            return None
        if self.why_no_split_k:
            return Violation("split-k", self.why_no_split_k)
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


_SPECIALIZED_FOR = {
    "Filter1x1Pad0": {"filter": 1, "pad": 0},
    "Filter1x1Stride1Pad0": {"filter": 1, "pad": 0, "stride": 1},
    "Filter3x3": {"filter": 3},
}


@attrs.frozen(kw_only=True)
class ConvRequirements(Requirements):
    spatial_dims: int
    specialization: str
    transposes_batch: bool
    """Whether CK first transposes the tensors, which it does for the whole batch at once."""
    padded_to: Mapping[str, int]
    """The tile's size along each of M, N and K that is padded."""

    def role(self, shape: Shape) -> Role | None:
        is_meant = isinstance(shape, ConvShape) and len(shape.image) == self.spatial_dims
        return "meant" if is_meant else None

    def why_not(self, shape: Shape) -> Violation | None:
        if self.fault:
            return self.fault
        if not isinstance(shape, ConvShape) or len(shape.image) != self.spatial_dims:
            return Violation("kind", f"it is a convolution in {self.spatial_dims}D")
        return (
            self._why_no_multiple(shape)
            or self._why_other_filter(shape)
            or self._why_too_large(shape)
            or self._why_no_grid(self._padded_gemm(shape))
        )

    def _why_other_filter(self, shape: ConvShape) -> Violation | None:
        for name, size in _SPECIALIZED_FOR.get(self.specialization, {}).items():
            if set(getattr(shape, name)) != {size}:
                return Violation("specialization", f"{self.specialization} needs {name} = {size}")
        return None

    def _why_too_large(self, shape: ConvShape) -> Violation | None:
        images_at_once = shape.n if self.transposes_batch else 1
        if self._image_bytes(shape) * images_at_once > MOST_BYTES:
            return Violation("size", "the input or the output takes more than 2 GB")
        return None

    def _image_bytes(self, shape: ConvShape) -> int:
        a_bytes, _, c_bytes = self.limited_bytes
        inputs = shape.c * math.prod(shape.image) * a_bytes
        outputs = shape.k * math.prod(shape.output) * c_bytes
        return shape.groups * max(inputs, outputs)

    def _padded_gemm(self, shape: ConvShape) -> GemmShape:
        """The product for one part of the batch, which CK splits to stay within 2 GB."""
        fewest_parts = divide_up(shape.n * self._image_bytes(shape), MOST_BYTES)
        tried = range(fewest_parts, math.isqrt(shape.n) + 1)
        parts = next((count for count in tried if shape.n % count == 0), shape.n)
        sizes = {"M": shape.gemm.m // parts, "N": shape.gemm.n, "K": shape.gemm.k}
        for name, tile in self.padded_to.items():
            sizes[name] = min(divide_up(sizes[name], tile) * tile, MOST_BYTES - 1)
        return GemmShape(sizes["M"], sizes["N"], sizes["K"])
