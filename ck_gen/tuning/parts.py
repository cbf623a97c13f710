"""Choose the instance that computes a GEMM's K in f32 parts, which the launcher adds up.

That fills the GPU where a GEMM has few tiles, and serves a K that is too long for one kernel.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.for_shapes import TileSource, tile_sources
from ck_gen.derivation.setting import USUAL_SIDES
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.tiled import Tiled
from ck_gen.loading.derived import derived_entries
from ck_gen.problems.cost import MOST_PARTS, Cost
from ck_gen.problems.kinds import kind_of
from ck_gen.problems.shape import Shape

# The model is rough, and the parts take one more instance to compile.
_MOST_SHARE_OF_THE_TIME = 0.8
_LARGEST_TILE = 128 * 128


class Parts(NamedTuple):
    entry: Entry
    number: int


class _Option(NamedTuple):
    cycles: float
    kernel: Tiled
    parts: int


def parts_for(
    catalog: Catalog, choices: Sequence[tuple[Entry, Shape]], gpu: Gpu
) -> list[Parts | None]:
    """For each instance with its shape, the parts that are needed or that promise to be quicker."""
    if not catalog.context.may_derive:
        return [None] * len(choices)
    options = [best_parts(entry, shape, gpu) for entry, shape in choices]
    entries = derived_entries(catalog, {option.kernel for option in options if option})
    return [
        Parts(entries[option.kernel], option.parts) if option and option.kernel in entries else None
        for option in options
    ]


def best_parts(entry: Entry, shape: Shape, gpu: Gpu) -> _Option | None:
    kernel = entry.typed
    if not (kernel and (signature := kernel.signature_of_parts())):
        return None
    sources = tile_sources(signature, gpu).sources
    if kernel.requirements(gpu).parts_of_k(shape) > 1:
        options = (each for source in sources for each in _for_a_long_k(source, shape, gpu))
        return min(options, key=_order, default=None)

    elements = sum(m * n for m, n, *_ in shape.gemms)
    if shape.requested_split_k or elements > gpu.compute_units * _LARGEST_TILE:
        return None
    most = _MOST_SHARE_OF_THE_TIME * _cost(kernel, gpu).cycles(shape.gemms)
    options = (each for source in sources for each in _to_fill_the_gpu(source, shape, gpu))
    return min((each for each in options if each.cycles < most), key=_order, default=None)


def _to_fill_the_gpu(source: TileSource, shape: Shape, gpu: Gpu) -> Iterator[_Option]:
    for parts in (2**power for power in range(1, MOST_PARTS.bit_length())):
        batch = shape.in_parts(parts)
        if not (batch and source.sample.requirements.match(batch)):
            return
        for kernel, needs in source.instances_for(batch, USUAL_SIDES):
            cost, (gemm,) = _cost(kernel, gpu), batch.gemms
            is_whole = gemm.k % needs.k_per_block == 0
            if (
                is_whole
                and cost.is_worth_splitting(shape.gemms, parts)
                and not needs.why_not(batch)
            ):
                yield _Option(cost.cycles(shape.gemms, parts), kernel, parts)


def _for_a_long_k(source: TileSource, shape: Shape, gpu: Gpu) -> Iterator[_Option]:
    if whole := shape.in_parts(1):
        for kernel, needs in source.instances_for(whole, USUAL_SIDES):
            if not needs.why_not_parts(shape, 1):
                yield _Option(
                    _cost(kernel, gpu).cycles(shape.gemms), kernel, needs.parts_of_k(whole)
                )


def _order(option: _Option) -> tuple[float, ...]:
    return option.cycles, *option.kernel.tuning().precedence


def _cost(kernel: Family, gpu: Gpu) -> Cost:
    return kind_of(kernel.op).cost(kernel.tuning().tile, gpu)
