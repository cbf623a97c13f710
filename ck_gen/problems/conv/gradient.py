"""What the two gradients of a convolution share, as shapes and in their requirements."""

import abc
import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, TypeVar

import attrs

from ck_gen.io.tables import CsvRow
from ck_gen.limits.common import Refusal
from ck_gen.limits.conv_tensors import ConvProblem
from ck_gen.limits.gemm_pieces import MOST_BLOCKS_ALONG_Z
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv.window import WindowRequirements
from ck_gen.problems.requirements import Violation
from ck_gen.problems.shape import Sizes, one_number, piece_sizes, requested_split, split_in

G = TypeVar("G", bound="GradientShape")
_LEAST_CHANNELS = 8
_MOST_STEPS_TO_SHRINK = 256


@attrs.frozen(kw_only=True)
class GradientShape(ConvShape):
    """It has the sizes of its forward convolution, and names the tensors in the same order."""

    columns: ClassVar = (*ConvShape.columns, "split_k")
    needs_op_column: ClassVar = True
    size_form: ClassVar = f"{ConvShape.size_form},split_k="
    layouts_in_1d: ClassVar[tuple[str, ...]] = ()
    """Those that CK has for the input. In any other, a 1D shape becomes an image of one row."""

    _split_k: int | None = requested_split()

    def __attrs_post_init__(self) -> None:
        if len(self.image) == 1 and self.layout.partition("/")[0] not in self.layouts_in_1d:
            for name in ("image", "filter", "stride", "pad", "dilation"):
                object.__setattr__(self, name, (int(name != "pad"), *getattr(self, name)))
            in_2d = re.sub("(?<!H)W", "HW", re.sub("(?<!Y)X", "YX", self.layout))
            object.__setattr__(self, "layout", in_2d)
        super().__attrs_post_init__()

    @classmethod
    def of(cls: type[G], forward: ConvShape, **changes: Any) -> G:
        return cls(**attrs.asdict(forward, recurse=False) | changes)

    @classmethod
    def from_row(cls: type[G], row: CsvRow, **keywords: Any) -> G:
        return super().from_row(row, split_k=split_in(row), **keywords)

    def cells(self, split_k: int | None = None) -> dict[str, object]:
        return super().cells() | {"split_k": split_k or self._split_k or ""}

    @classmethod
    def from_sizes(cls: type[G], given: Sizes, defaults: Sizes) -> G:
        split_k = one_number({"split_k": 1, **given}, "split_k")
        return attrs.evolve(super().from_sizes(given, defaults), split_k=split_k)

    def named_sizes(self, split_k: int | None = None) -> dict[str, object]:
        return super().named_sizes() | {"split_k": split_k or self.split_k}

    def __str__(self) -> str:
        return super().__str__().removesuffix(" split_k=1")

    @property
    def split_k(self) -> int:
        """The number of blocks that are to share the sum of one tile."""
        return self._split_k or 1

    @property
    def requested_split_k(self) -> int | None:
        return self._split_k

    def packed(self: G) -> G:
        return attrs.evolve(self, gap=0, split_k=None)


@attrs.frozen(kw_only=True)
class GradientRequirements(WindowRequirements[G]):
    why_no_atomics: str
    """Empty if the GPU can add the parts of a split K."""

    @abc.abstractmethod
    def _beyond_limits(self, conv: ConvProblem, split_k: int) -> Refusal | None: ...

    @abc.abstractmethod
    def _images_of_piece(self, conv: ConvProblem) -> int: ...

    def _why_not(self, shape: G, split_k: int) -> Violation | None:
        if violation := self._why_no_multiple(shape) or self._why_other_filter(shape):
            return violation
        if split_k > 1 and self.why_no_atomics:
            return Violation("split-k", self.why_no_atomics)
        if split_k > MOST_BLOCKS_ALONG_Z:
            return Violation("split-k", f"a grid has at most {MOST_BLOCKS_ALONG_Z:,} parts")
        refusal = self._beyond_limits(self.problem(shape), split_k)
        return Violation(*refusal) if refusal else self._why_no_loop(shape.gemms[0].k, split_k)

    def pieces(self, shape: G) -> list[G]:
        images = self._images_of_piece(self.problem(shape))
        return [attrs.evolve(shape, n=n) for n in piece_sizes(shape.n, images)]

    def shrunk(self, shape: G, split_k: int) -> G:
        """With the same window and split, but with few images, pixels, channels and groups."""
        small = self.pieces(shape.packed())[0]
        depth = min(small.gemms[0].k, split_k * self.least_k + (split_k - 1) * self.k_per_block)

        def first_that_runs(options: Iterable[G]) -> G:
            deep = (each for each in options if each.gemms[0].k >= depth)
            return next((each for each in deep if not self.why_not(each, split_k)), small)

        for name, least in (
            ("groups", 2),
            ("c", _LEAST_CHANNELS),
            ("k", _LEAST_CHANNELS),
            ("n", 2),
        ):
            small = first_that_runs(_with_divisors(small, name, least))
        for axis in range(len(small.image)):
            small = first_that_runs(_with_shorter_axis(small, axis))
        return small


def _with_divisors(shape: G, name: str, least: int) -> Iterator[G]:
    size = getattr(shape, name)
    for divisor in range(least, min(size, _MOST_STEPS_TO_SHRINK)):
        if size % divisor == 0:
            change: dict[str, Any] = {name: divisor}
            yield attrs.evolve(shape, **change)


def _with_shorter_axis(shape: G, axis: int) -> Iterator[G]:
    """By whole strides, so that it ends as it did. The shortest comes first."""
    for outputs in range(3, min(shape.output[axis], _MOST_STEPS_TO_SHRINK)):
        image = list(shape.image)
        image[axis] -= (shape.output[axis] - outputs) * shape.stride[axis]
        if image[axis] > 0:
            yield attrs.evolve(shape, image=image)
