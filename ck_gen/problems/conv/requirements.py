"""What an instance needs of a forward convolution."""

from collections.abc import Mapping

import attrs

from ck_gen.limits.conv import ConvKernel, images_at_once, why_not_conv
from ck_gen.limits.conv_pieces import images_of_piece
from ck_gen.limits.conv_tensors import ConvProblem, pixels
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv.window import WindowRequirements
from ck_gen.problems.requirements import Violation
from ck_gen.problems.shape import piece_sizes


@attrs.frozen(kw_only=True)
class ConvRequirements(WindowRequirements[ConvShape]):
    is_depthwise: bool
    """Whether each group must have one input channel."""
    limits: ConvKernel
    whole_tiles: Mapping[str, int]
    """The tile's size along each of M and N that must end in a whole tile."""
    why_no_groups: str = ""
    """Empty unless the caller can't pass more than one group."""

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
        if violation := super()._why_other_filter(shape):
            return violation
        if self.is_depthwise and shape.c > 1:
            return Violation("specialization", "a depthwise instance needs C = 1")
        return None

    def pieces(self, shape: ConvShape) -> list[ConvShape]:
        images = images_of_piece(self.limits, self.problem(shape))
        return [attrs.evolve(shape, n=n) for n in piece_sizes(shape.n, images)]

    def _why_not_tensors(self, conv: ConvProblem) -> Violation | None:
        """CK turns each part of the batch into one GEMM."""
        if refusal := why_not_conv(self.limits, conv):
            return Violation(*refusal)
        merged = self.limits.merged_groups
        sizes = {
            "M": images_at_once(self.limits, conv) * pixels(conv.output) * merged,
            "N": conv.output.lengths.c * merged,
        }
        for name, tile in self.whole_tiles.items():
            if sizes[name] % tile:
                return Violation(
                    "padding",
                    f"the GEMM's {name} = {sizes[name]} is not a multiple of "
                    f"{name.lower()}_per_block = {tile}, and isn't padded",
                )
        return None
