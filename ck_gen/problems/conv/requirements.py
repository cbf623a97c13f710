"""What an instance needs of a convolution."""

from collections.abc import Mapping, Sequence

import attrs

from ck_gen.limits.conv import (
    Axes,
    ConvKernel,
    ConvProblem,
    Piece,
    Slide,
    Tensor,
    images_at_once,
    pixels,
    why_not_conv,
)
from ck_gen.limits.conv_pieces import images_of_piece
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.requirements import Match, Requirements, Violation
from ck_gen.problems.shape import piece_sizes

_SPECIALIZED_FOR = {
    "Filter1x1Pad0": {"filter": 1, "pad": 0},
    "Filter1x1Stride1Pad0": {"filter": 1, "pad": 0, "stride": 1},
    "Filter3x3": {"filter": 3},
}


@attrs.frozen(kw_only=True)
class ConvRequirements(Requirements[ConvShape]):
    spatial_dims: int
    specialization: str
    is_depthwise: bool
    """Whether each group must have one input channel."""
    limits: ConvKernel
    layouts: tuple[str, str, str]
    """Those of the input, the weights and the output."""
    whole_tiles: Mapping[str, int]
    """The tile's size along each of M and N that must end in a whole tile."""
    why_no_groups: str = ""
    """Empty unless the caller can't pass more than one group."""

    @property
    def variant(self) -> str:
        return f"{self.op} in {self.spatial_dims}D"

    @property
    def fixed_window(self) -> Mapping[str, int]:
        """The filter, pad and stride that its specialization needs, as far as it needs any."""
        return _SPECIALIZED_FOR.get(self.specialization, {})

    def _match(self, shape: ConvShape) -> Match | None:
        return "exact" if len(shape.image) == self.spatial_dims else None

    def _why_not(self, shape: ConvShape, split_k: int) -> Violation | None:
        return self._why_not_sizes(shape) or self._why_not_tensors(self.problem(shape))

    def _why_not_sizes(self, shape: ConvShape) -> Violation | None:
        if self.why_no_groups and shape.groups > 1:
            return Violation("groups", self.why_no_groups)
        return (
            self._why_no_multiple(shape)
            or self._why_other_filter(shape)
            or self._why_no_loop(shape.extents["C * filter"])
        )

    def _why_other_filter(self, shape: ConvShape) -> Violation | None:
        for name, size in self.fixed_window.items():
            if set(getattr(shape, name)) != {size}:
                return Violation("specialization", f"{self.specialization} needs {name} = {size}")
        if self.is_depthwise and shape.c > 1:
            return Violation("specialization", "a depthwise instance needs C = 1")
        return None

    def problem(self, shape: ConvShape) -> ConvProblem:
        """The shape with its strides."""
        of_input, of_weights, of_output = self.layouts
        groups, gap = shape.groups, shape.gap
        pairs = zip(shape.filter, shape.dilation, strict=True)
        windows = [(taps - 1) * dilation + 1 for taps, dilation in pairs]
        slides = list(map(Slide, shape.image, shape.output, shape.pad, shape.stride, windows))
        return ConvProblem(
            a=_laid_out(of_input, "GNCDHW", (groups, shape.n, shape.c), shape.image, gap),
            b=_laid_out(of_weights, "GKCZYX", (groups, shape.k, shape.c), shape.filter, gap=0),
            c=_laid_out(of_output, "GNKDHW", (groups, shape.n, shape.k), shape.output, gap),
            whole=Piece(*[Slide(1, 1, 0, 1, 1)] * (3 - len(slides)), *slides),
        )

    def pieces(self, shape: ConvShape) -> list[ConvShape]:
        images = images_of_piece(self.limits, self.problem(shape))
        return [attrs.evolve(shape, n=n) for n in piece_sizes(shape.n, images)]

    def _why_not_tensors(self, conv: ConvProblem) -> Violation | None:
        """CK turns each part of the batch into one GEMM."""
        if refusal := why_not_conv(self.limits, conv):
            return Violation(*refusal)
        merged = self.limits.merged_groups
        sizes = {
            "M": images_at_once(self.limits, conv) * pixels(conv.c) * merged,
            "N": conv.c.lengths.c * merged,
        }
        for name, tile in self.whole_tiles.items():
            if sizes[name] % tile:
                return Violation(
                    "padding",
                    f"the GEMM's {name} = {sizes[name]} is not a multiple of "
                    f"{name.lower()}_per_block = {tile}, and isn't padded",
                )
        return None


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
