"""What an instance needs of a weight gradient."""

import attrs

from ck_gen.limits.common import Refusal
from ck_gen.limits.conv_bwd_weight import (
    BwdWeightKernel,
    images_of_weight_piece,
    why_not_bwd_weight,
)
from ck_gen.limits.conv_tensors import ConvProblem
from ck_gen.problems.conv.gradient import GradientRequirements
from ck_gen.problems.conv_bwd_weight.shape import ConvBwdWeightShape


@attrs.frozen(kw_only=True)
class BwdWeightRequirements(GradientRequirements[ConvBwdWeightShape]):
    limits: BwdWeightKernel

    def _beyond_limits(self, conv: ConvProblem, split_k: int) -> Refusal | None:
        return why_not_bwd_weight(self.limits, conv, split_k)

    def _images_of_piece(self, conv: ConvProblem) -> int:
        """The launcher adds up the pieces' results, as a split does."""
        if self.limits.takes_split_k:
            return images_of_weight_piece(self.limits, conv)
        return conv.input.lengths.n
