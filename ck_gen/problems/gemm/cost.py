"""The constants of the cost model for GEMMs."""

from typing import NamedTuple

from ck_gen.problems.cost import Cost, Fit


class _Loop(NamedTuple):
    """The constants of `Fit` that differ between templates and between chips."""

    share_of_peak: float
    load_bytes_per_cycle: float
    weight_of_b_loads: float
    cycles_to_wait: float
    store_bytes_per_cycle: float
    partial_tile_penalty: float


# By a tile's scales, and by whether its B is preshuffled. Chips without times take gfx942's.
_ON_GFX942 = {
    ("", False): _Loop(0.86, 48.8, 1.96, 519, 7.4, 1.21),
    ("", True): _Loop(0.99, 42.6, 0.57, 74, 10.5, 2.5),
    ("block", False): _Loop(0.74, 30.5, 1.25, 446, 10.6, 1),
    ("block", True): _Loop(1, 41.4, 0.59, 389, 11.2, 1.33),
}
_ON_GFX950 = {
    ("", False): _Loop(0.88, 71.2, 2.84, 601, 7.25, 1.1),
    ("", True): _Loop(1, 27.1, 0.79, 441, 10.8, 2.6),
    ("block", False): _Loop(1, 30.1, 1.44, 677, 7.5, 1.02),
    ("block", True): _Loop(1, 27.1, 0.62, 716, 9.1, 1.34),
}
_WITH_MX_SCALES = _Loop(0.91, 29.4, 1.2, 491, 7.6, 1)
_ADDED_BYTES_PER_CYCLE = 500  # by the whole GPU, when it adds the parts of a split K
_CACHE_LINE_BYTES = 128
_LOADING_PARTS_OF_LINES = 1.2


class GemmCost(Cost):
    def _fit(self) -> Fit:
        tile = self.tile
        loops = _ON_GFX950 if self.gpu.model == "gfx950" else _ON_GFX942
        loop = _WITH_MX_SCALES if tile.scales == "mx" else loops[tile.scales, tile.is_preshuffled]
        fit = Fit(
            launch_us=2.6,
            cycles_to_start=1470,
            powers=(-0.077, 0.095, 0.068),
            overlap=0.086,
            cycles_to_split=5100,
            cycles_to_add_an_element=tile.c_bytes / _ADDED_BYTES_PER_CYCLE,
            **loop._asdict(),
        )
        is_short = tile.k * tile.a_bytes < _CACHE_LINE_BYTES
        return fit.slowed(loading=_LOADING_PARTS_OF_LINES) if is_short else fit
