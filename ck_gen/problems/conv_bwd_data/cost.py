"""The constants of the cost model for data gradients."""

from ck_gen.problems.conv.gradient_cost import Fit, GradientCost
from ck_gen.problems.cost import Tile

_FIT = Fit(
    cycles_to_start=4300,
    load_bytes_per_cycle=10,
    store_bytes_per_cycle=18,
    share_of_peak=0.45,
    weight_of_b_loads=0.75,
    cycles_to_wait_for_a_load=150,
    cycles_for_each_byte_of_a_thread=4.4,
    share_if_pointwise=0.73,
    factors_in_f32=(1.3, 1, 1),
    powers=(-0.12, -0.2, -0.36),
    overlap=0.27,
)


class BwdDataCost(GradientCost):
    def _fit(self, tile: Tile) -> Fit:
        return _FIT
