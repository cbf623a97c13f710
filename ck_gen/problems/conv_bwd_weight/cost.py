"""The constants of the cost model for weight gradients."""

from ck_gen.problems.conv.gradient_cost import Fit, GradientCost
from ck_gen.problems.cost import Tile

_ONE_STAGE = Fit(
    cycles_to_start=21000,
    load_bytes_per_cycle=26,
    store_bytes_per_cycle=23,
    share_of_peak=1.7,
    weight_of_b_loads=0.96,
    cycles_to_wait_for_a_load=200,
    cycles_for_each_byte_of_a_thread=6.7,
    share_if_pointwise=0.7,
    shares_in_f32=(0.73, 0.4),
    powers=(0.26, -0.07, 0.26),
    partial_tile_penalty=1.1,
    blocks_to_fill=8,
)
_TWO_STAGES = _ONE_STAGE._replace(
    cycles_to_start=12000, load_bytes_per_cycle=22, store_bytes_per_cycle=18, penalty=3.6
)


class BwdWeightCost(GradientCost):
    """The V3 and the explicit template are newer than the measurements, and borrow these."""

    def _fit(self, tile: Tile) -> Fit:
        return _TWO_STAGES if tile.has_second_stage else _ONE_STAGE
