"""Choose the instance that computes a GEMM's K in f32 parts, which the launcher adds up.

That fills the GPU where a GEMM has few tiles, and serves a K that is too long for one kernel.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.for_shapes import TileSource, tile_sources
from ck_gen.derivation.setting import USUAL_SIDES
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.tiled import Tiled
from ck_gen.loading.derived import derived_entries
from ck_gen.problems.cost import MOST_PARTS
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import Shape
from ck_gen.tuning.costs import cost_of

# The model is rough, and the parts take one more instance to compile.
_MOST_SHARE_OF_THE_TIME = 0.8
_LARGEST_TILE = 128 * 128


class Parts(NamedTuple):
    entry: Entry
    number: int


class PartsOption(NamedTuple):
    """An instance for the parts that is not yet looked up in a CK tree."""

    cycles: float
    kernel: Tiled
    parts: int


def parts_for(
    catalog: Catalog, choices: Sequence[tuple[Entry, Shape]], gpu: Gpu
) -> list[Parts | None]:
    """For each instance with its shape, the parts that are needed or that promise to be quicker."""
    options = [best_parts(catalog, entry, shape, gpu) for entry, shape in choices]
    entries = derived_entries(catalog, {option.kernel for option in options if option})
    return [
        Parts(entries[option.kernel], option.parts) if option and option.kernel in entries else None
        for option in options
    ]


def best_parts(catalog: Catalog, entry: Entry, shape: Shape, gpu: Gpu) -> PartsOption | None:
    return min(parts_options(catalog, entry, shape, gpu), key=_order, default=None)


def parts_options(catalog: Catalog, entry: Entry, shape: Shape, gpu: Gpu) -> list[PartsOption]:
    """Those that can run a K that is too long for the instance, or else that are quicker."""
    kernel, context = entry.typed, catalog.context
    if not (context.may_derive and kernel):
        return []
    requirements, sources = _with_sources_of_parts(kernel, gpu)
    elements = sum(m * n for m, n, *_ in shape.gemms)
    if requirements.parts_of_k(shape) > 1:
        options = [each for source in sources for each in _for_a_long_k(source, shape, gpu)]
    elif shape.requested_split_k or elements > gpu.compute_units * _LARGEST_TILE:
        options = []
    else:
        most = _MOST_SHARE_OF_THE_TIME * cost_of(kernel, gpu).cycles(shape.gemms)
        every = (each for source in sources for each in _to_fill_the_gpu(source, shape, gpu))
        options = [each for each in every if each.cycles < most]
    allowed = context.kernels_for_parts
    return [each for each in options if allowed is None or each.kernel in allowed]


@functools.lru_cache(maxsize=4096)
def _with_sources_of_parts(
    kernel: Family, gpu: Gpu
) -> tuple[Requirements[Any], Sequence[TileSource]]:
    signature = kernel.signature_of_parts()
    return kernel.requirements(gpu), tile_sources(signature, gpu).sources if signature else ()


def _to_fill_the_gpu(source: TileSource, shape: Shape, gpu: Gpu) -> Iterator[PartsOption]:
    for parts in (2**power for power in range(1, MOST_PARTS.bit_length())):
        batch = shape.in_parts(parts)
        if not (batch and source.sample.requirements.match(batch)):
            return
        for kernel, needs in source.instances_for(batch, USUAL_SIDES):
            cost, (gemm,) = cost_of(kernel, gpu), batch.gemms
            is_whole = gemm.k % needs.k_per_block == 0
            if (
                is_whole
                and cost.is_worth_splitting(shape.gemms, parts)
                and not needs.why_not(batch)
            ):
                yield PartsOption(cost.cycles(shape.gemms, parts), kernel, parts)


def _for_a_long_k(source: TileSource, shape: Shape, gpu: Gpu) -> Iterator[PartsOption]:
    if whole := shape.in_parts(1):
        for kernel, needs in source.instances_for(whole, USUAL_SIDES):
            if not needs.why_not_parts(shape, 1):
                yield PartsOption(
                    cost_of(kernel, gpu).cycles(shape.gemms), kernel, needs.parts_of_k(whole)
                )


def _order(option: PartsOption) -> tuple[float, ...]:
    return option.cycles, *option.kernel.tuning().precedence
