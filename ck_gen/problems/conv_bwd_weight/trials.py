"""The weight gradients with which `verify` reaches each kernel of an instance."""

import math
from collections.abc import Iterator
from typing import Any

import attrs

from ck_gen.limits.common import divide_up, round_up
from ck_gen.problems.conv.trials import POINTWISE, WINDOWS, Window, first_supported
from ck_gen.problems.conv_bwd_weight.requirements import BwdWeightRequirements
from ck_gen.problems.conv_bwd_weight.shape import ADJACENT_INPUTS, ConvBwdWeightShape
from ck_gen.problems.cost import Tile
from ck_gen.problems.trials import cut_short, step_range

# With one group and no padding, a vector may span several taps of a row.
_UNPADDED: Window = {"filter": (1, 2, 4), "stride": (1, 1, 2)}
# The taps of all merged groups must fit into one tile.
_TWO_TAPS: Window = {"filter": (1, 1, 2), "pad": (0, 1, 1), "dilation": (1, 1, 2)}


def bwd_weight_trials(needs: BwdWeightRequirements, tile: Tile) -> list[ConvBwdWeightShape]:
    step_counts = step_range(needs, least_cases=2)
    alternatives = [
        _variants(needs, tile, POINTWISE, steps, parts, is_ragged=(steps + parts) % 2 == 1)
        for parts in (1, 2)
        for steps in step_counts
    ]
    alternatives += [
        _variants(needs, tile, window, step_counts[-1], parts, is_ragged=True)
        for parts, window in enumerate(
            [*WINDOWS, _TWO_TAPS] if tile.merged_groups > 1 else WINDOWS, 1
        )
    ]
    if (vector := needs.multiple(ADJACENT_INPUTS)) > needs.multiple("C"):
        unpadded = _variants(needs, tile, _UNPADDED, step_counts[0], 1, is_ragged=False)
        c = math.lcm(vector // math.gcd(vector, 4), needs.multiple("C"), needs.multiple("G * C"))
        alternatives.append(attrs.evolve(each, c=c) for each in unpadded)
    return first_supported(needs, alternatives)


def _variants(
    needs: BwdWeightRequirements,
    tile: Tile,
    window: Window,
    steps: int,
    parts: int,
    *,
    is_ragged: bool,
) -> Iterator[ConvBwdWeightShape]:
    """Two images with about so many steps in each part, and then longer ones."""
    axes = needs.spatial_dims
    per_axis: dict[str, Any] = {name: sizes[-axes:] for name, sizes in window.items()}
    c_multiple = math.lcm(*map(needs.multiple, ("C", "G * C", ADJACENT_INPUTS)))
    c = round_up(divide_up(tile.n, math.prod(per_axis["filter"])), c_multiple)
    k, groups = tile.m, needs.multiple("G")
    if is_ragged:
        c, groups = c + c_multiple, 2 * groups
        k = cut_short(2 * tile.m, tile.m, math.lcm(needs.multiple("K"), needs.multiple("G * K")))
    if tile.merged_groups > 1:
        c = k = 1
    outer_sides = (1, 2) if window is POINTWISE else (3, 4)
    depth = steps * parts * tile.k
    for width in range(2 if window is POINTWISE else 5, 70 + depth):
        image = (*outer_sides, width)[-axes:]
        shape = ConvBwdWeightShape(
            n=2, c=c, k=k, groups=groups, image=image, split_k=parts, **per_axis
        )
        if shape.gemms[0].k > depth - parts * tile.k:
            yield shape
