"""Grouped convolutions in 1D, 2D and 3D."""

from ck_gen.problems.conv.cost import ConvCost
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.kinds import ProblemKind

KIND = ProblemKind("conv", ConvShape, ConvCost)
