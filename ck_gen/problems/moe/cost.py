"""The constants of the cost model for a mixture of experts."""

from collections.abc import Sequence
from typing import ClassVar

from ck_gen.problems.cost import Cost, Fit
from ck_gen.problems.shape import GemmSizes, Shape

_FIT = Fit(
    launch_us=5.9,
    cycles_to_start=1000,
    share_of_peak=1 / 3,
    load_bytes_per_cycle=28,
    store_bytes_per_cycle=256,
    cycles_to_wait=240,
)
# What scales those cycles to the times, by a tile's scales. Chips without times take gfx942's.
_SCALES_ON_GFX942 = {"": 0.52, "block": 0.69}
_SCALES_ON_GFX950 = {"": 0.86, "block": 1.09}


class MoeCost(Cost):
    has_uneven_rows: ClassVar = True

    def _fit(self) -> Fit:
        scales = _SCALES_ON_GFX950 if self.gpu.model == "gfx950" else _SCALES_ON_GFX942
        return _FIT.scaled(scales[self.tile.scales])

    def gemms_of(self, shape: Shape) -> Sequence[GemmSizes]:
        """Of a layer's two GEMMs, that of the tile's stage."""
        return [shape.gemms[self.tile.stage - 1]]
