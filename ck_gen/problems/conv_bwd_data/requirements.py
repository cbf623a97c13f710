"""What an instance needs of a data gradient."""

from typing import ClassVar

import attrs

from ck_gen.limits.common import Refusal
from ck_gen.limits.conv_bwd_data import BwdDataKernel, images_of_data_piece, why_not_bwd_data
from ck_gen.limits.conv_tensors import ConvProblem
from ck_gen.problems.conv.gradient import GradientRequirements
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape


@attrs.frozen(kw_only=True)
class BwdDataRequirements(GradientRequirements[ConvBwdDataShape]):
    has_gaps_in_input: ClassVar[bool] = False

    limits: BwdDataKernel

    def _beyond_limits(self, conv: ConvProblem, split_k: int) -> Refusal | None:
        return why_not_bwd_data(self.limits, conv, split_k)

    def _images_of_piece(self, conv: ConvProblem) -> int:
        return images_of_data_piece(self.limits, conv)
