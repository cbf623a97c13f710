"""Order the instances of one signature, for one problem at a time."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Tuning
from ck_gen.problems.cost import Cost, Tile, as_modelled
from ck_gen.problems.kinds import kind_of
from ck_gen.problems.requirements import Requirements
from ck_gen.problems.shape import GemmSizes, Shape
from ck_gen.problems.signature import Signature

_MEDIUM_PROBLEM = [GemmSizes(1024, 1024, 1024)]


class Choice(NamedTuple):
    """An instance for a problem, and the parts into which it is to split K."""

    id: str
    split_k: int


class Candidate(NamedTuple):
    entry: Entry
    signature: Signature
    requirements: Requirements[Any]
    tuning: Tuning


CanRun = Callable[[Candidate, Shape, int], bool]
"""Takes the split of K last."""


def runs_at_once(candidate: Candidate, shape: Shape, split_k: int) -> bool:
    return not candidate.requirements.why_not(shape, split_k)


class _SameTile(NamedTuple):
    """The instances of one template that the model can't tell apart."""

    name: tuple[object, ...]
    """Their template and the sizes of their tile."""
    cost: Cost
    members: list[Candidate]

    def choices(self, shape: Shape, split_k: int, can_run: CanRun) -> Iterator[Choice]:
        for member in self.members:
            if can_run(member, shape, split_k):
                yield Choice(member.entry.id, split_k)


class CandidateGroup:
    """Instances of any templates with one signature, of which a problem needs only one."""

    def __init__(self, candidates: list[Candidate], op: str, gpu: Gpu) -> None:
        self.candidates = sorted(candidates, key=lambda c: (*c.tuning.precedence, c.entry.id))
        cost = kind_of(op).cost
        alike: dict[tuple[str, Tile, bool, int], list[Candidate]] = defaultdict(list)
        for candidate in self.candidates:
            entry, _, requirements, tuning = candidate
            if not requirements.fault:
                splits = tuning.may_split_k, tuning.usual_split_k
                alike[(entry.kind, as_modelled(tuning.tile), *splits)].append(candidate)
        self._tiles = [
            _SameTile((template, *cost.sizes_to_vary(tile)), cost(tile, gpu), members)
            for (template, tile, *_), members in alike.items()
        ]

    def best_first(
        self, shape: Shape, max_split_k: int | None, can_run: CanRun
    ) -> Iterator[Choice]:
        """Each instance that can run the problem, once, with the split of K that suits it best."""
        seen = set()
        for choice in self._in_order(shape, max_split_k, can_run):
            if choice.id not in seen:
                seen.add(choice.id)
                yield choice

    def _in_order(self, shape: Shape, max_split_k: int | None, can_run: CanRun) -> Iterator[Choice]:
        """Each tile is listed once before any is repeated, since the model may be wrong."""
        gemms = self._tiles[0].cost.gemms_of(shape) if self._tiles else ()

        def place(plan: tuple[_SameTile, int]) -> tuple[bool, float]:
            """A split that a shape asks for goes to the instances that would get it anyway."""
            tile, split_k = plan
            is_unusual = split_k > 1 and tile.members[0].tuning.most_parts(max_split_k) == 1
            return is_unusual, tile.cost.cycles(gemms, split_k)

        plans = sorted(self._plans(shape, max_split_k), key=place)
        listed = set()
        rest_of_each_plan = []
        for tile, split_k in plans:
            choices = tile.choices(shape, split_k, can_run)
            if tile.name not in listed and (first := next(choices, None)):
                listed.add(tile.name)
                yield first
            rest_of_each_plan.append(choices)
        for next_of_each_plan in itertools.zip_longest(*rest_of_each_plan):
            yield from filter(None, next_of_each_plan)

    def _plans(self, shape: Shape, max_split_k: int | None) -> Iterator[tuple[_SameTile, int]]:
        """A tile that leaves compute units idle may split K in two, again and again."""
        requested = shape.requested_split_k
        for tile in self._tiles:
            yield tile, requested or 1
            most = 1 if requested else tile.members[0].tuning.most_parts(max_split_k)
            for parts in (2**power for power in range(1, most.bit_length())):
                if tile.cost.is_worth_splitting(shape.gemms, parts):
                    yield tile, parts

    def fallbacks(self) -> list[Entry]:
        """The most tolerant instance of each interface. Another may take a size that it refuses."""
        demands: dict[str, dict[Entry, tuple[float, ...]]] = defaultdict(dict)
        for tile in self._tiles:
            for member in tile.members:
                interface = member.entry.instance.operation.interface.name
                cycles = tile.cost.cycles(_MEDIUM_PROBLEM)
                demands[interface][member.entry] = *_demands(member), cycles
        return [min(own, key=own.__getitem__) for _, own in sorted(demands.items())]


def _demands(candidate: Candidate) -> tuple[float, ...]:
    """What an instance asks of a problem. The less, the more problems it runs."""
    requirements, tuning = candidate.requirements, candidate.tuning
    sizes = {multiple.size for multiple in requirements.multiples}
    return (
        tuning.specialization != "Default" or tuning.tile.merged_groups > 1,
        -len(tuning.padded),
        requirements.takes_steps_in_pairs,
        requirements.least_k,
        math.prod(requirements.multiple(size) for size in sizes),
    )
