"""What an instance needs of a convolution in any direction: its axes, filter and layouts."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import attrs

from ck_gen.limits.conv_tensors import Axes, ConvProblem, Tensor
from ck_gen.problems.conv.shape import C, ConvShape
from ck_gen.problems.requirements import Match, Requirements, Violation

_SPECIALIZED_FOR = {
    "Filter1x1Pad0": {"filter": 1, "pad": 0},
    "Filter1x1Stride1Pad0": {"filter": 1, "pad": 0, "stride": 1},
    "Filter3x3": {"filter": 3},
}


@attrs.frozen(kw_only=True)
class WindowRequirements(Requirements[C]):
    has_gaps_in_input: ClassVar[bool] = True
    """Whether a shape's `gap` is also for the input."""

    spatial_dims: int
    specialization: str
    layouts: tuple[str, str, str]
    """Those of the input, the weights and the output."""

    @property
    def variant(self) -> str:
        return f"{self.op} in {self.spatial_dims}D"

    @property
    def fixed_window(self) -> Mapping[str, int]:
        """The filter, pad and stride that its specialization needs, as far as it needs any."""
        return _SPECIALIZED_FOR.get(self.specialization, {})

    def _match(self, shape: C) -> Match | None:
        return "exact" if len(shape.image) == self.spatial_dims else None

    def _why_other_filter(self, shape: C) -> Violation | None:
        for name, size in self.fixed_window.items():
            if set(getattr(shape, name)) != {size}:
                return Violation("specialization", f"{self.specialization} needs {name} = {size}")
        return None

    def problem(self, shape: C) -> ConvProblem:
        """The shape with its strides."""
        of_input, of_weights, of_output = self.layouts
        groups, gap = shape.groups, shape.gap
        input_gap = gap if self.has_gaps_in_input else 0
        return ConvProblem(
            _laid_out(of_input, "GNCDHW", (groups, shape.n, shape.c), shape.image, input_gap),
            _laid_out(of_weights, "GKCZYX", (groups, shape.k, shape.c), shape.filter, gap=0),
            _laid_out(of_output, "GNKDHW", (groups, shape.n, shape.k), shape.output, gap),
            shape.slides,
        )


def best_specialization(shape: ConvShape) -> str:
    """The one that computes the fewest addresses, of those that every template has."""
    for name in ("Filter1x1Stride1Pad0", "Filter1x1Pad0"):
        window = _SPECIALIZED_FOR[name].items()
        if all(set(getattr(shape, setting)) == {size} for setting, size in window):
            return name
    return "Default"


def _laid_out(
    layout: str, axes: str, counts: Sequence[int], sides: Sequence[int], gap: int
) -> Tensor:
    """A layout's name lists its axes from the outermost. A gap comes before each step along W."""
    lengths = dict(zip(axes, (*counts, *(1, 1, 1, *sides)[-3:]), strict=True))
    strides, stride = dict.fromkeys(axes, 0), 1
    for axis in reversed([letter for letter in layout if letter in axes]):
        strides[axis] = stride + (gap if axis == "W" else 0)
        stride = strides[axis] * lengths[axis]
    return Tensor(Axes(*lengths.values()), Axes(*strides.values()))
