"""The gradient of a convolution's weights."""

from ck_gen.problems.conv_bwd_weight.cost import BwdWeightCost
from ck_gen.problems.conv_bwd_weight.shape import ConvBwdWeightShape
from ck_gen.problems.kinds import ProblemKind

KIND = ProblemKind("conv_bwd_weight", ConvBwdWeightShape, BwdWeightCost)
