"""The sizes of a weight gradient."""

import functools
import math
from typing import ClassVar

import attrs

from ck_gen.problems.conv.gradient import GradientShape
from ck_gen.problems.shape import GemmSizes

ADJACENT_INPUTS = "the run of C or C * X"
"""The extent along which the two-stage template may load the input."""


@attrs.frozen(kw_only=True)
class ConvBwdWeightShape(GradientShape):
    """The gradient of a convolution's weights. It has the sizes of that convolution."""

    op: ClassVar[str] = "conv_bwd_weight"
    layouts_in_1d: ClassVar = ("", "GNWC")

    @functools.cached_property
    def gemms(self) -> tuple[GemmSizes]:
        """It has a row for each filter, and sums over all pixels of the output."""
        columns, depth = self.c * math.prod(self.filter), self.n * math.prod(self.output)
        return (GemmSizes(self.k, columns, depth, self.groups),)

    def _extents(self) -> dict[str, int]:
        is_one_run = (self.groups, self.pad[-1], self.dilation[-1], self.gap) == (1, 0, 1, 0)
        return super()._extents() | {
            ADJACENT_INPUTS: self.c * (self.filter[-1] if is_one_run else 1)
        }
