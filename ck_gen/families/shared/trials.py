"""Small problems that between them reach each kernel of an instance.

CK compiles a kernel for each way in which the loop along K can end, and another for split-K.
Every second problem ends in partial tiles, as far as the instance takes them, and the last has
gaps in its tensors.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from ck_gen.families.shared.abilities import Tile
from ck_gen.families.shared.conv_requirements import ConvRequirements
from ck_gen.families.shared.requirements import GemmRequirements, Requirements
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape
from ck_gen.limits.common import divide_up

# Each has a value for the depth, the height and the width, so that no two axes are alike.
_WINDOWS: list[dict[str, tuple[int, int, int]]] = [
    {"filter": (3, 3, 3), "pad": (1, 1, 1)},
    {"filter": (1, 2, 3), "stride": (1, 3, 2), "pad": (0, 2, 1), "dilation": (1, 1, 2)},
    {"filter": (1, 1, 1), "stride": (2, 1, 2)},
]
# With one channel, only a large filter takes several steps along K.
_DEPTHWISE_WINDOWS: list[dict[str, tuple[int, int, int]]] = [
    {"filter": (3, 3, 3), "stride": (1, 2, 1), "pad": (1, 2, 1), "dilation": (1, 1, 2)},
    {"filter": (1, 7, 7), "pad": (0, 3, 3)},
    {"filter": (1, 1, 1)},
]
_GAP = 16
_POINTWISE = {"filter": (1, 1, 1)}
_CHANNEL_SIZES = ("C", "G * C", "C * filter")


def gemm_trials(
    needs: GemmRequirements, tile: Tile, *, may_split_k: bool, least_cases: int = 3
) -> list[Shape]:
    """`least_cases` is the number of ways in which the loop along K may end, at the least."""
    step_counts = _step_counts(needs, least_cases)

    def problem(steps: int, parts: int, *, is_ragged: bool) -> GemmShape:
        m, n, k = 2 * tile.m, 2 * tile.n, steps * parts * tile.k
        if is_ragged:
            m = _cut_short(m, tile.m, needs.multiple("M"))
            n = _cut_short(n + tile.n, tile.n, needs.multiple("N"))
            k = _cut_short(k, tile.k, needs.multiple("K"))
        return GemmShape(m, n, k, split_k=parts)

    shapes = []
    for parts in (1, 2) if may_split_k else (1,):
        for turn, steps in enumerate(step_counts, step_counts[0] + parts):
            shapes.append(problem(steps, parts, is_ragged=turn % 2 == 1))
    first = step_counts[0]
    shapes.append(attrs.evolve(problem(first, 1, is_ragged=True), batch=3))
    if may_split_k:
        shapes.append(attrs.evolve(problem(first, 2, is_ragged=False), batch=2))
    shapes.append(_with_gaps(needs, problem(first, 1, is_ragged=True)))
    return list(_supported(needs, shapes))


def _with_gaps(needs: GemmRequirements, shape: GemmShape) -> GemmShape:
    packed, kernel = needs.problem(shape), needs.limits
    has_plain_b = not (kernel.is_b_rearranged or kernel.is_b_in_pairs)
    return attrs.evolve(
        shape,
        batch=2 if needs.takes_batch else 1,
        lda=packed.lda + _GAP,
        ldb=packed.ldb + 2 * _GAP if has_plain_b else None,
        ldc=packed.ldc + 3 * _GAP,
    )


def conv_trials(needs: ConvRequirements, tile: Tile) -> list[Shape]:
    spatial_dims = needs.spatial_dims

    def variants(
        window: dict[str, tuple[int, int, int]], c: int, k: int, groups: int
    ) -> Iterator[ConvShape]:
        """Some instances take only a multiple of so many pixels, so the width varies."""
        per_axis: dict[str, Any] = {name: sizes[-spatial_dims:] for name, sizes in window.items()}
        for width in range(5, 37):
            image = (3, 4, width)[-spatial_dims:]
            one = ConvShape(n=1, c=c, k=k, groups=groups, image=image, **per_axis)
            yield attrs.evolve(one, n=max(tile.m // one.gemm.m + 1, 2))

    if needs.is_depthwise:
        groups, k = needs.multiple("G"), needs.multiple("K")
        return _first_supported(
            needs,
            (
                variants(window, 1, (turn % 2 + 1) * k, (turn // 2 % 2 + 1) * groups)
                for turn, window in enumerate([*_WINDOWS, *_DEPTHWISE_WINDOWS])
            ),
        )
    step_counts = _step_counts(needs, least_cases=3)
    c_multiple = math.lcm(*map(needs.multiple, _CHANNEL_SIZES))
    ragged_k = _cut_short(2 * tile.n, tile.n, needs.multiple("K"))
    alternatives: list[Iterable[Shape]] = []
    for turn, steps in enumerate(step_counts, step_counts[0]):
        c = steps * tile.k
        if turn % 2:
            alternatives.append(variants(_POINTWISE, c, tile.n, groups=1))
        else:
            ragged_c = _cut_short(c, tile.k, c_multiple)
            alternatives.append(variants(_POINTWISE, ragged_c, ragged_k, groups=2))
    for groups, window in enumerate(_WINDOWS, 1):
        taps = math.prod(window["filter"][-spatial_dims:])
        c = divide_up(step_counts[0] * tile.k, taps * c_multiple) * c_multiple
        alternatives.append(variants(window, c, ragged_k, groups))
    return _first_supported(needs, alternatives)


def _first_supported(needs: Requirements, alternatives: Iterable[Iterable[Shape]]) -> list[Shape]:
    """The first of each, and then the very first again with gaps."""
    shapes = [
        shape for shapes in alternatives for shape in itertools.islice(_supported(needs, shapes), 1)
    ]
    with_gaps = [attrs.evolve(each, gap=_GAP) for each in shapes[:1] if isinstance(each, ConvShape)]
    return [*shapes, *_supported(needs, with_gaps)]


def _step_counts(needs: Requirements, least_cases: int) -> range:
    """How the loop ends depends on the steps, modulo the prefetched ones or modulo two."""
    if needs.takes_steps_in_pairs:
        return range(2, 2 * least_cases + 1, 2)
    fewest = needs.prefetched_steps + 1
    return range(fewest, fewest + max(fewest, least_cases))


def _cut_short(size: int, tile: int, multiple: int) -> int:
    """A size that ends within its last tile, if a multiple of `multiple` does."""
    cuts = (count * multiple for count in (3, 1))
    return size - next((cut for cut in cuts if cut < tile), 0)


def _supported(needs: Requirements, shapes: Iterable[Shape]) -> Iterator[Shape]:
    """An instance that breaks a rule gets its problems too, since running it shows what is true."""
    sound = attrs.evolve(needs, fault=None)
    return (shape for shape in shapes if not sound.why_not(shape))
