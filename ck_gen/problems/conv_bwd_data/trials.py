"""The data gradients with which `verify` reaches each kernel of an instance."""

import math
from collections.abc import Iterator
from typing import Any

import attrs

from ck_gen.problems.conv.trials import POINTWISE, WINDOWS, Window, first_supported
from ck_gen.problems.conv_bwd_data.requirements import BwdDataRequirements
from ck_gen.problems.conv_bwd_data.shape import ConvBwdDataShape
from ck_gen.problems.cost import Tile
from ck_gen.problems.trials import cut_short

# Its GEMMs have 1, 2 and 4 taps, so one launch has loops of a single step and of several.
_STRIDED: Window = {"filter": (1, 3, 3), "stride": (1, 2, 2), "pad": (0, 1, 1)}


def bwd_data_trials(needs: BwdDataRequirements, tile: Tile) -> list[ConvBwdDataShape]:
    axes = needs.spatial_dims
    step = tile.k * (2 if needs.limits.takes_steps_in_pairs else 1)
    c_multiple = math.lcm(needs.multiple("C"), needs.multiple("G * C"))
    ragged_c = cut_short(2 * tile.n, tile.n, c_multiple) if needs.limits.pads_n else tile.n
    k_multiple = math.lcm(needs.multiple("K"), needs.multiple("G * K"))

    def variants(
        window: Window, steps: int, groups: int = 1, split_k: int = 1
    ) -> Iterator[ConvBwdDataShape]:
        """Some instances take only a multiple of so many pixels, so the width varies."""
        per_axis: dict[str, Any] = {name: sizes[-axes:] for name, sizes in window.items()}
        c, k = tile.n, steps * step
        if groups > 1:
            c, k = ragged_c, cut_short(k, tile.k, k_multiple)
        for width in range(5, 70):
            image = (3, 4, width)[-axes:]
            one = ConvBwdDataShape(n=1, c=c, k=k, groups=groups, image=image, **per_axis)
            yield attrs.evolve(one, n=max(tile.m // one.gemms[0].m + 1, 2), split_k=split_k)

    alternatives = [
        variants(POINTWISE, 1),
        variants(POINTWISE, 2),
        variants(POINTWISE, 3, groups=2),
    ]
    alternatives += [variants(window, 1, groups) for groups, window in enumerate(WINDOWS, 1)]
    alternatives.append(variants(_STRIDED, 1))
    alternatives += [variants(POINTWISE, 2, split_k=2), variants(POINTWISE, 5, 2, split_k=2)]
    alternatives.append(variants(_STRIDED, 1, groups=2, split_k=2))
    return first_supported(needs, alternatives)
