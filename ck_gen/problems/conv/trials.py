"""The convolutions with which `verify` reaches each kernel of an instance."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from ck_gen.limits.common import divide_up
from ck_gen.problems.conv.requirements import ConvRequirements
from ck_gen.problems.conv.shape import C, ConvShape
from ck_gen.problems.cost import Tile
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.trials import GAP, cut_short, step_range, supported

Window = dict[str, tuple[int, int, int]]
"""With a value for the depth, the height and the width, so that no two axes are alike."""

WINDOWS: list[Window] = [
    {"filter": (3, 3, 3), "pad": (1, 1, 1)},
    {"filter": (1, 2, 3), "stride": (1, 3, 2), "pad": (0, 2, 1), "dilation": (1, 1, 2)},
    {"filter": (1, 1, 1), "stride": (2, 1, 2)},
]
# With one channel, only a large filter takes several steps along K.
_DEPTHWISE_WINDOWS: list[Window] = [
    {"filter": (3, 3, 3), "stride": (1, 2, 1), "pad": (1, 2, 1), "dilation": (1, 1, 2)},
    {"filter": (1, 7, 7), "pad": (0, 3, 3)},
    {"filter": (1, 1, 1)},
]
POINTWISE: Window = {"filter": (1, 1, 1)}
_CHANNEL_SIZES = ("C", "G * C", "C * filter")


def conv_trials(needs: ConvRequirements, tile: Tile) -> list[ConvShape]:
    spatial_dims = needs.spatial_dims

    def variants(window: Window, c: int, k: int, groups: int) -> Iterator[ConvShape]:
        """Some instances take only a multiple of so many pixels, so the width varies."""
        per_axis: dict[str, Any] = {name: sizes[-spatial_dims:] for name, sizes in window.items()}
        for width in range(5, 37):
            image = (3, 4, width)[-spatial_dims:]
            one = ConvShape(n=1, c=c, k=k, groups=groups, image=image, **per_axis)
            yield attrs.evolve(one, n=max(tile.m // one.gemms[0].m + 1, 2))

    if needs.is_depthwise:
        groups, k = needs.multiple("G"), needs.multiple("K")
        return first_supported(
            needs,
            (
                variants(window, 1, (turn % 2 + 1) * k, (turn // 2 % 2 + 1) * groups)
                for turn, window in enumerate([*WINDOWS, *_DEPTHWISE_WINDOWS])
            ),
        )
    step_counts = step_range(needs, least_cases=3)
    c_multiple = math.lcm(*map(needs.multiple, _CHANNEL_SIZES))
    ragged_k = cut_short(2 * tile.n, tile.n, needs.multiple("K"))
    alternatives: list[Iterable[ConvShape]] = []
    for turn, steps in enumerate(step_counts, step_counts[0]):
        c = steps * tile.k
        if turn % 2:
            alternatives.append(variants(POINTWISE, c, tile.n, groups=1))
        else:
            ragged_c = cut_short(c, tile.k, c_multiple)
            alternatives.append(variants(POINTWISE, ragged_c, ragged_k, groups=2))
    for groups, window in enumerate(WINDOWS, 1):
        taps = math.prod(window["filter"][-spatial_dims:])
        c = divide_up(step_counts[0] * tile.k, taps * c_multiple) * c_multiple
        alternatives.append(variants(window, c, ragged_k, groups))
    return first_supported(needs, alternatives)


def first_supported(needs: Requirements[C], alternatives: Iterable[Iterable[C]]) -> list[C]:
    """The first of each, and then the very first again with gaps."""
    shapes = [
        shape for shapes in alternatives for shape in itertools.islice(supported(needs, shapes), 1)
    ]
    with_gaps = [attrs.evolve(each, gap=GAP) for each in shapes[:1]]
    return [*shapes, *supported(needs, with_gaps)]
