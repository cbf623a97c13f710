"""The sizes of a data gradient."""

import functools
import math
from typing import ClassVar

import attrs

from ck_gen.limits.common import divide_up
from ck_gen.limits.conv_bwd_data import gemm_count, rows_of_an_image
from ck_gen.problems.conv.gradient import GradientShape
from ck_gen.problems.shape import GemmSizes


@attrs.frozen(kw_only=True)
class ConvBwdDataShape(GradientShape):
    """The gradient of a convolution's input. It has the sizes of that convolution."""

    op: ClassVar[str] = "conv_bwd_data"

    @functools.cached_property
    def gemms(self) -> tuple[GemmSizes]:
        """Those of a stride run in one launch, and so count as a batch with their mean K."""
        count = math.prod(map(gemm_count, self.slides))
        depth = divide_up(self.k * math.prod(self.filter), count)
        rows = self.n * rows_of_an_image(self.slides)
        return (GemmSizes(rows, self.c, depth, self.groups * count),)
