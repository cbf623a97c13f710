"""The constants of the cost model for weight gradients."""

from ck_gen.problems.conv.gradient_cost import (
    CYCLES_TO_ADD_AN_ELEMENT,
    CYCLES_TO_SPLIT,
    GradientCost,
    Variation,
)
from ck_gen.problems.cost import Fit

_CLASSIC = Fit(
    launch_us=30,
    cycles_to_start=17000,
    share_of_peak=1.2,
    load_bytes_per_cycle=24,
    store_bytes_per_cycle=21,
    cycles_to_wait=230,
    cycles_for_each_byte_of_a_thread=5.9,
    weight_of_b_loads=0.87,
    power_of_narrow_loads=0.5,
    powers=(0.18, -0.11, 0.26),
    overlap=0.07,
    partial_tile_penalty=1.1,
    cycles_to_split=CYCLES_TO_SPLIT,
    cycles_to_add_an_element=CYCLES_TO_ADD_AN_ELEMENT,
    blocks_to_fill=8,
)
_V3 = _CLASSIC._replace(
    cycles_to_start=9500, load_bytes_per_cycle=23, store_bytes_per_cycle=18, factor=3.3
)
_VARIATION = Variation(
    share_if_pointwise=0.67, factors_in_f32=(0.215, 0.83, 0.47), scale=1.15, scale_in_f32=2.6
)


class BwdWeightCost(GradientCost):
    """Of the templates with V3 pipelines, only the two-stage one was measured."""

    def _fit(self) -> Fit:
        return _VARIATION.applied(_V3 if self.tile.loop == "v3" else _CLASSIC, self.tile)
