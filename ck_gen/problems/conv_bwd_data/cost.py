"""The constants of the cost model for data gradients."""

from ck_gen.problems.conv.gradient_cost import Fit, GradientCost
from ck_gen.problems.cost import Tile

_FIT = Fit(
    cycles_to_start=3800,
    load_bytes_per_cycle=15,
    store_bytes_per_cycle=12,
    share_of_peak=0.39,
    weight_of_b_loads=0.35,
    cycles_to_wait_for_a_load=190,
    cycles_for_each_byte_of_a_thread=3.9,
    share_if_pointwise=0.6,
    shares_in_f32=(0.8, 0.96),
    powers=(0.34, -0.46, -0.45),
)


class BwdDataCost(GradientCost):
    def _fit(self, tile: Tile) -> Fit:
        return _FIT
