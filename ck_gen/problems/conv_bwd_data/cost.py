"""The constants of the cost model for data gradients."""

from ck_gen.problems.conv.gradient_cost import (
    CYCLES_TO_ADD_AN_ELEMENT,
    CYCLES_TO_SPLIT,
    GradientCost,
    Variation,
)
from ck_gen.problems.cost import Fit

_FIT = Fit(
    launch_us=3,
    cycles_to_start=4300,
    share_of_peak=0.45,
    load_bytes_per_cycle=10,
    store_bytes_per_cycle=18,
    cycles_to_wait=150,
    cycles_for_each_byte_of_a_thread=4.4,
    weight_of_b_loads=0.75,
    power_of_narrow_loads=0.5,
    powers=(-0.12, -0.2, -0.36),
    overlap=0.27,
    cycles_to_split=CYCLES_TO_SPLIT,
    cycles_to_add_an_element=CYCLES_TO_ADD_AN_ELEMENT,
)
_VARIATION = Variation(
    share_if_pointwise=0.73, factors_in_f32=(0.325, 1, 1), scale=1.5, scale_in_f32=1.5
)


class BwdDataCost(GradientCost):
    def _fit(self) -> Fit:
        return _VARIATION.applied(_FIT, self.tile)
