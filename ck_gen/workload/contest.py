"""Order the instances that compute the same result, for one problem at a time."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import purpose
from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Tile, Tuning
from ck_gen.families.shared.requirements import Requirements, Role
from ck_gen.families.shared.shapes import GemmShape, Shape
from ck_gen.workload.cost import Cost, as_modelled

_MEDIUM_PROBLEM = GemmShape(1024, 1024, 1024)
# The model can't tell pipelines apart. The first three win most in the measured tables.
_PIPELINES = ("v3", "v1", "v2", "v5", "v4")
_SPECIALIZATIONS = ("Filter1x1Stride1Pad0", "Filter1x1Pad0", "Filter3x3", "Default")


class Contender(NamedTuple):
    entry: Entry
    requirements: Requirements
    tuning: Tuning


class Pick(NamedTuple):
    entry: Entry
    split_k: int


class _Alike(NamedTuple):
    """The instances of one template that the model can't tell apart."""

    name: tuple[object, ...]
    """Their template and the sizes of their tile."""
    cost: Cost
    may_split_k: bool
    members: list[Contender]

    def able(self, shape: Shape) -> Iterator[Pick]:
        for entry, requirements, _ in self.members:
            if not requirements.why_not(shape):
                yield Pick(entry, shape.gemm.split_k)


class Contest:
    """Instances of any templates, of which a problem needs only one."""

    def __init__(self, contenders: list[Contender], cost: type[Cost], gpu: Gpu) -> None:
        self.contenders = sorted(contenders, key=_order_within_tile)
        _, self.dtype, self.layout = purpose(contenders[0].entry)
        self._units = gpu.compute_units
        alike: dict[tuple[str, Tile, bool], list[Contender]] = defaultdict(list)
        for contender in self.contenders:
            entry, requirements, tuning = contender
            if not requirements.fault:
                alike[entry.kind, as_modelled(tuning.tile), tuning.may_split_k].append(contender)
        self._tiles = [
            _Alike((kind, tile.m, tile.n, tile.k), cost(tile, gpu), may_split_k, members)
            for (kind, tile, may_split_k), members in alike.items()
        ]

    def role(self, shape: Shape) -> Role | None:
        return self.contenders[0].requirements.role(shape)

    def best_first(self, shape: Shape, max_split_k: int) -> Iterator[Pick]:
        """Each instance that can run the problem, once, with the split of K that suits it best."""
        seen = set()
        for pick in self._in_order(shape, max_split_k):
            if pick.entry.id not in seen:
                seen.add(pick.entry.id)
                yield pick

    def _in_order(self, shape: Shape, max_split_k: int) -> Iterator[Pick]:
        """One instance of each tile comes before the second of any, which spreads the bets."""
        plans = sorted(self._plans(shape, max_split_k), key=lambda p: p[0].cost.cycles(p[1].gemm))
        named = set()
        rest_of_each_plan = []
        for tile, problem in plans:
            able = tile.able(problem)
            if tile.name not in named and (first := next(able, None)):
                named.add(tile.name)
                yield first
            rest_of_each_plan.append(able)
        for next_of_each_plan in itertools.zip_longest(*rest_of_each_plan):
            yield from filter(None, next_of_each_plan)

    def _plans(self, shape: Shape, max_split_k: int) -> Iterator[tuple[_Alike, Shape]]:
        """A tile that leaves compute units idle may split K in two, again and again."""
        splits = []
        if isinstance(shape, GemmShape) and shape.asked_split_k is None:
            powers = range(1, max_split_k.bit_length())
            splits = [attrs.evolve(shape, split_k=2**power) for power in powers]
        for tile in self._tiles:
            yield tile, shape
            if tile.may_split_k:
                blocks = tile.cost.blocks(shape.gemm)
                for split in splits:
                    if blocks * split.split_k // 2 < self._units:
                        yield tile, split

    def fallbacks(self) -> list[Entry]:
        """The most tolerant instance of each interface. Another may take a size that it refuses."""
        demands: dict[str, dict[Entry, tuple[float, ...]]] = defaultdict(dict)
        for tile in self._tiles:
            for member in tile.members:
                interface = member.entry.instance.operation.interface.name
                cycles = tile.cost.cycles(_MEDIUM_PROBLEM)
                demands[interface][member.entry] = *_demands(member), cycles
        return [min(own, key=own.__getitem__) for _, own in sorted(demands.items())]


def _order_within_tile(contender: Contender) -> tuple[object, ...]:
    """First comes the instance that has least to check and moves most at a time."""
    tuning = contender.tuning
    return (
        tuning.tile.loop != "v3",
        _place(tuning.specialization, _SPECIALIZATIONS),
        -tuning.vectors,
        _place(tuning.pipeline, _PIPELINES),
        len(tuning.padded),
        contender.entry.id,
    )


def _place(name: str, order: tuple[str, ...]) -> int:
    return order.index(name) if name in order else len(order)


def _demands(contender: Contender) -> tuple[float, ...]:
    """What an instance asks of a problem. The less, the more problems it runs."""
    _, requirements, tuning = contender
    sizes = {multiple.size for multiple in requirements.multiples}
    return (
        tuning.specialization != "Default" or tuning.tile.merged_groups > 1,
        -len(tuning.padded),
        requirements.takes_steps_in_pairs,
        requirements.least_k,
        math.prod(requirements.multiple(size) for size in sizes),
    )
