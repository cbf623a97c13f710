"""Rank the instances that can run each shape, and keep those that a workload needs."""

import itertools
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog, Entry
from ck_gen.catalog.purpose import Purpose, purpose
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError, UsageError
from ck_gen.families.shared.geometry import padded
from ck_gen.families.shared.xdl import BatchedGemm, UniversalGemm
from ck_gen.families.shared.xdl_rules import Violation
from ck_gen.workload.cost import Cost, Tile
from ck_gen.workload.shapes import ConvShape, GemmShape, Shape, require_shape
from ck_gen.workload.support import Support

DEFAULT_TOP = 5
_MIDDLING = GemmShape(1024, 1024, 1024)
# The model can't tell pipelines apart. The first three win most in the measured tables.
_PIPELINES = ("v3", "v1", "v2", "v5", "v4")
_SPECIALIZATIONS = ("Filter1x1Stride1Pad0", "Filter1x1Pad0", "Filter3x3", "Default")

log = logging.getLogger(__name__)


class Ranked(NamedTuple):
    shape: Shape
    candidates: tuple[Entry, ...]
    """For each type and layout, the best first."""
    why_none: str


class _Member(NamedTuple):
    entry: Entry
    support: Support


class _Rivals:
    """The instances of one purpose."""

    def __init__(self, members: list[_Member], gpu: Gpu) -> None:
        self.members = sorted(members, key=_preference)
        self.kernel = self.members[0].support.kernel
        by_tile: dict[Tile, list[_Member]] = defaultdict(list)
        for member in self.members:
            by_tile[Tile.of(member.support.kernel)].append(member)
        self._tiles = [(Cost(tile, gpu), members) for tile, members in by_tile.items()]

    def best_first(self, shape: Shape) -> Iterator[Entry]:
        """One instance of each tile comes before the second of any, which spreads the bets."""
        gemm, rest = shape.gemm, []
        for _, members in sorted(self._tiles, key=lambda tile: tile[0].cycles(gemm)):
            able = (member.entry for member in members if not member.support.why_not(shape))
            yield from itertools.islice(able, 1)
            rest.append(able)
        for others in itertools.zip_longest(*rest):
            yield from filter(None, others)

    def fallback(self) -> Entry | None:
        """The most tolerant instance. Some other may still take a size that it refuses."""
        sound = [(cost, m) for cost, members in self._tiles for m in members if not m.support.fault]

        def demands(choice: tuple[Cost, _Member]) -> tuple[float, ...]:
            cost, (_, support) = choice
            return (
                getattr(support.kernel, "specialization", "Default") != "Default",
                -len(padded(support.kernel)),
                support.least_k,
                math.prod(map(support.multiple, {multiple.size for multiple in support.multiples})),
                cost.cycles(_MIDDLING),
            )

        return min(sound, key=demands)[1].entry if sound else None


def _preference(member: _Member) -> tuple[object, ...]:
    """Among instances of one tile: the one that has least to check and moves most at a time."""
    kernel = member.support.kernel
    return (
        _place(getattr(kernel, "specialization", "Default"), _SPECIALIZATIONS),
        -kernel.a_vector * kernel.b_vector * kernel.c_vector,
        _place(kernel.pipeline, _PIPELINES),
        len(padded(kernel)),
        member.entry.id,
    )


def _place(name: str, order: tuple[str, ...]) -> int:
    return (*order, name).index(name)


class Ranker:
    def __init__(
        self, catalog: Catalog, compute_units: int | None = None, *, as_inductor: bool = False
    ) -> None:
        if compute_units is not None and compute_units < 1:
            raise UsageError(f"compute_units must be at least 1, not {compute_units}")
        self._untyped = sum(entry.typed is None for entry in catalog)
        gpu = attrs.evolve(catalog.gpu, compute_units=compute_units or catalog.gpu.compute_units)
        members: dict[Purpose, list[_Member]] = defaultdict(list)
        for entry in catalog:
            if entry.typed:
                support = Support(entry.typed, gpu, as_inductor=as_inductor)
                members[purpose(entry)].append(_Member(entry, support))
        if not members:
            raise CkGenError("no instance of the three families is selected, so none can be ranked")
        self._rivals = {key: _Rivals(members[key], gpu) for key in sorted(members)}

    def _suited(self, shape: Shape) -> list[list[_Rivals]]:
        """The instances that are meant for a shape, then those that can stand in for them."""
        require_shape(shape, GemmShape, ConvShape)
        if isinstance(shape, ConvShape):
            axes = len(shape.image)
            rivals = self._rivals.values()
            return [[r for r in rivals if getattr(r.kernel, "spatial_dims", None) == axes]]
        families = (BatchedGemm,) if shape.batch > 1 else (UniversalGemm, BatchedGemm)
        return [[r for r in self._rivals.values() if type(r.kernel) is f] for f in families]

    def rank(self, shape: Shape, top: int) -> Ranked:
        if top < 1:
            raise UsageError(f"top must be at least 1, not {top}")
        for suited in self._suited(shape):
            best = (itertools.islice(rivals.best_first(shape), top) for rivals in suited)
            if candidates := tuple(itertools.chain(*best)):
                return Ranked(shape, candidates, "")
        why = _in_short(self.refusals(shape).values())
        if self._untyped and isinstance(shape, ConvShape):
            why += f"; not considered: {self._untyped:,} instances outside the three families"
        return Ranked(shape, (), why)

    def refusals(self, shape: Shape) -> dict[str, Violation]:
        members = (m for suited in self._suited(shape) for r in suited for m in r.members)
        return {m.entry.id: refusal for m in members if (refusal := m.support.why_not(shape))}

    def fallbacks(self, shapes: Iterable[Shape] | None = None) -> list[Entry]:
        """One for each type and layout that such shapes can have, or else for every one."""
        wanted = {r for shape in shapes or () for r in next(filter(None, self._suited(shape)), ())}
        chosen = (r for r in self._rivals.values() if shapes is None or r in wanted)
        return [entry for rivals in chosen if (entry := rivals.fallback())]

    def needed(self, shapes: Sequence[Shape], top: int) -> set[str]:
        ids = set()
        for shape in dict.fromkeys(shapes):
            ranked = self.rank(shape, top)
            ids |= {entry.id for entry in ranked.candidates}
            if ranked.why_none:
                log.warning("no instance can run %s: %s", shape, ranked.why_none)
        return ids


def _in_short(refusals: Iterable[Violation]) -> str:
    counts = Counter(refusal.message for refusal in refusals)
    common = [f"{message} ({count:,})" for message, count in counts.most_common(4)]
    if others := counts.total() - sum(count for _, count in counts.most_common(4)):
        common.append(f"other causes ({others:,})")
    return "; ".join(common) or "none of the selected instances is for this kind of problem"


def rank(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
) -> list[Ranked]:
    """For each shape, the `top` most promising instances of each type and layout that run it."""
    ranker = Ranker(catalog, compute_units)
    return [ranker.rank(shape, top) for shape in shapes]


def for_shapes(
    catalog: Catalog,
    shapes: Iterable[Shape],
    top: int = DEFAULT_TOP,
    *,
    compute_units: int | None = None,
) -> Catalog:
    """The candidates of `rank`, and a padded fallback for each type and layout."""
    ranker, shapes = Ranker(catalog, compute_units), list(shapes)
    ids = ranker.needed(shapes, top) | {entry.id for entry in ranker.fallbacks(shapes)}
    return catalog.keep(lambda entry: entry.id in ids)


def why_unsupported(catalog: Catalog, shape: Shape) -> dict[str, str]:
    """By id, why each instance of the three families that can't run a shape can't."""
    require_shape(shape, GemmShape, ConvShape)
    supports = ((e.id, Support(e.typed, catalog.gpu)) for e in catalog if e.typed)
    return {id_: str(refusal) for id_, s in supports if (refusal := s.why_not(shape))}
