"""The constants of the cost model for weight gradients."""

from ck_gen.problems.conv.cost import ConvCost


class BwdWeightCost(ConvCost):
    pass
