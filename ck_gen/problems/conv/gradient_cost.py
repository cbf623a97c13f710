"""What the cost models of a convolution's two gradients share."""

from typing import NamedTuple

from ck_gen.problems.conv.cost import AnyConvCost
from ck_gen.problems.cost import Fit, Tile

# These two were fitted to weight gradients. No measured data gradient has a split.
CYCLES_TO_SPLIT = 720
CYCLES_TO_ADD_AN_ELEMENT = 0.0084


class Variation(NamedTuple):
    """How a gradient's constants change with its tile, and what scales them to its times.

    Few gradients were timed, so the constants were fitted to the winners, which fix only ratios.
    """

    share_if_pointwise: float
    """Of the loading and the waiting, since a 1x1 filter has simpler addresses."""
    factors_in_f32: tuple[float, float, float]
    """For the multiplying, the loading and the waiting."""
    scale: float
    scale_in_f32: float

    def applied(self, fit: Fit, tile: Tile) -> Fit:
        if tile.is_pointwise:
            fit = fit.slowed(loading=self.share_if_pointwise, waiting=self.share_if_pointwise)
        if tile.a_bytes < 4:
            return fit.scaled(self.scale)
        return fit.slowed(*self.factors_in_f32).scaled(self.scale_in_f32)


class GradientCost(AnyConvCost):
    @staticmethod
    def sizes_to_vary(tile: Tile) -> tuple[int, ...]:
        return tile.m, tile.n
