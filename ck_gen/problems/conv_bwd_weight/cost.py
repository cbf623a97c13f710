"""The constants of the cost model for weight gradients."""

from ck_gen.problems.conv.gradient_cost import Fit, GradientCost
from ck_gen.problems.cost import Tile

_CLASSIC = Fit(
    cycles_to_start=17000,
    load_bytes_per_cycle=24,
    store_bytes_per_cycle=21,
    share_of_peak=1.2,
    weight_of_b_loads=0.87,
    cycles_to_wait_for_a_load=230,
    cycles_for_each_byte_of_a_thread=5.9,
    share_if_pointwise=0.67,
    factors_in_f32=(0.86, 0.83, 0.47),
    powers=(0.18, -0.11, 0.26),
    overlap=0.07,
    partial_tile_penalty=1.1,
    blocks_to_fill=8,
)
_V3 = _CLASSIC._replace(
    cycles_to_start=9500, load_bytes_per_cycle=23, store_bytes_per_cycle=18, penalty=3.3
)


class BwdWeightCost(GradientCost):
    """Of the templates with V3 pipelines, only the two-stage one was measured."""

    def _fit(self, tile: Tile) -> Fit:
        return _V3 if tile.loop == "v3" else _CLASSIC
