"""The gradient of a convolution's input, which is also a transposed convolution."""

from ck_gen.problems.conv_bwd_data.cost import BwdDataCost
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape
from ck_gen.problems.kinds import ProblemKind

KIND = ProblemKind("conv_bwd_data", ConvBwdDataShape, BwdDataCost)
