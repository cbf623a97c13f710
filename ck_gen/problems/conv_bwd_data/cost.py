"""The constants of the cost model for data gradients."""

from ck_gen.problems.conv.cost import ConvCost


class BwdDataCost(ConvCost):
    pass
