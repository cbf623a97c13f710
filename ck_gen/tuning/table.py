"""A tuned table, which names an instance for each shape and signature, and the lookup in it.

templates/library/dispatch.hpp.j2 has the same lookup in C++, and a test holds the two equal.
"""

import bisect
import functools
import heapq
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import UsageError
from ck_gen.problems.requirements import Requirements, Violation
from ck_gen.problems.shape import Shape, require_shape
from ck_gen.problems.signature import Signature
from ck_gen.problems.signature_text import parse_signature
from ck_gen.tuning.candidates import Choice
from ck_gen.tuning.parts import Parts
from ck_gen.tuning.shortlist import Use

log = logging.getLogger(__name__)


@attrs.frozen
class TunedRow:
    shape: Shape | None
    """Only its op and its sizes. None for a fallback."""
    entry: Entry
    signature: Signature
    requirements: Requirements[Any] = attrs.field(eq=False, repr=False)
    split_k: int = 1
    compute_units: int = 0
    """Of the card that it was measured on; 0 if it is for any."""
    parts: Parts | None = None
    """What the launcher runs in the place of `entry`. Lookups don't return it."""
    us: float | None = attrs.field(default=None, eq=False)
    """The measured time of `entry`, as `f32_us` is that of `parts`."""
    f32_us: float | None = attrs.field(default=None, eq=False)

    @functools.cached_property
    def refusal(self) -> Violation | None:
        """Lookups pass over a row that its own instance refuses."""
        needs = self.requirements
        return needs.why_not(self.shape, self.split_k) if self.shape else needs.fault

    @functools.cached_property
    def refusal_in_pieces(self) -> Violation | None:
        """Why not even the launcher can run it."""
        if not (self.refusal and self.shape):
            return self.refusal
        if self.parts:
            return None
        refusal = self.requirements.why_not_in_pieces(self.shape, self.split_k)
        return self.refusal if refusal or self.needs_parts else None

    @property
    def needs_parts(self) -> bool:
        return bool(self.shape and self.refusal and self.requirements.parts_of_k(self.shape) > 1)


_SizedRow = tuple[int, TunedRow]
"""A row with the dynamic size of its shape."""


@attrs.frozen
class TunedSection:
    """The rows of one signature."""

    rows: tuple[TunedRow, ...]
    """Those that have a shape."""
    instances: tuple[TunedRow, ...]
    """A row of each instance, in the order in which they serve as fallbacks."""

    @classmethod
    def of(cls, rows: Sequence[TunedRow]) -> "TunedSection":
        instances: dict[str, TunedRow] = {}
        for row in sorted(rows, key=lambda row: row.shape is not None):
            if not row.requirements.fault:
                instances.setdefault(row.entry.id, row)
        tuned = tuple(row for row in rows if row.shape and not row.refusal)
        return cls(tuned, tuple(instances.values()))

    def choices(self, shape: Shape, compute_units: int) -> Iterator[Choice]:
        """Those that can run the shape: the rows of its layer, and then the fallbacks."""
        for _, row in self._closest_first(shape, compute_units):
            if not row.requirements.why_not(shape, row.split_k):
                yield Choice(row.entry.id, row.split_k)
        for row in self.instances:
            # The caller of an unlisted shape expects the usual interface for it.
            if row.requirements.match(shape) == "exact" and not row.requirements.why_not(shape, 1):
                yield Choice(row.entry.id, 1)

    def _closest_first(self, shape: Shape, compute_units: int) -> Iterator[_SizedRow]:
        """This card's rows come before those of others. A tie goes to the larger size."""
        by_card, size = self._by_layer.get(shape.layer, {}), shape.dynamic_size
        own = compute_units, 0
        for cards in (own, sorted(by_card.keys() - set(own), reverse=True)):
            runs = [run for units in cards for run in _outward(by_card.get(units, []), size)]
            yield from heapq.merge(*runs, key=lambda sized: (abs(sized[0] - size), -sized[0]))

    @functools.cached_property
    def _by_layer(self) -> dict[tuple[int, ...], dict[int, list[_SizedRow]]]:
        """The rows of each layer by their compute units, and in the order of their sizes."""
        layers: dict[tuple[int, ...], dict[int, list[_SizedRow]]] = defaultdict(dict)
        shapes = [(row.shape, row) for row in self.rows if row.shape]
        for shape, row in sorted(shapes, key=lambda pair: pair[0].dynamic_size):
            layers[shape.layer].setdefault(row.compute_units, []).append((shape.dynamic_size, row))
        return dict(layers)


def _outward(rows: list[_SizedRow], size: int) -> tuple[Iterator[_SizedRow], ...]:
    middle = bisect.bisect_left(rows, size, key=lambda sized: sized[0])
    larger, smaller = range(middle, len(rows)), reversed(range(middle))
    return map(rows.__getitem__, larger), map(rows.__getitem__, smaller)


@attrs.frozen
class TunedTable:
    """The rows of a tuned table for one GPU. Nothing in it can be changed."""

    gpu: Gpu = attrs.field(repr=False)
    rows: tuple[TunedRow, ...] = attrs.field(repr=lambda rows: f"<{len(rows)}>")
    catalog: Catalog = attrs.field(eq=False, repr=False)
    """The table's instances."""

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(row.entry.id for row in self.rows) | self._ids_for_parts

    @property
    def _ids_for_parts(self) -> set[str]:
        return {row.parts.entry.id for row in self.rows if row.parts}

    @property
    def uses(self) -> set[Use]:
        """Where no row names a fallback for a signature, each of its instances may be one."""
        covered = {row.signature for row in self.rows if row.shape is None}
        served = [row for row in self.rows if not row.refusal_in_pieces]
        uses = {Use(row.entry.id, row.shape, row.split_k) for row in served}
        uses |= set(map(Use, self._ids_for_parts))
        return uses | {Use(row.entry.id) for row in self.rows if row.signature not in covered}

    def within(self, catalog: Catalog) -> "TunedTable":
        rows = tuple(
            attrs.evolve(row, parts=None) if row.parts and row.parts.entry not in catalog else row
            for row in self.rows
            if row.entry in catalog
        )
        if len(rows) < len(self.rows):
            log.warning("tuned rows left out with their instances: %d", len(self.rows) - len(rows))
        return TunedTable(self.gpu, rows, self.catalog.keep(catalog.__contains__))

    @functools.cached_property
    def sections(self) -> dict[Signature, TunedSection]:
        grouped: dict[Signature, list[TunedRow]] = defaultdict(list)
        for row in self.rows:
            grouped[row.signature].append(row)
        return {each: TunedSection.of(grouped[each]) for each in sorted(grouped, key=str)}

    def lookup(
        self, shape: Shape, dtype: str = "", layout: str = "", *, compute_units: int | None = None
    ) -> Choice | None:
        """The row of this shape, else the closest of its layer that can run it, else a fallback.

        The type and the layout are by default the shape's own.
        """
        require_shape(shape)
        dtype, layout = dtype or shape.dtype, layout or shape.layout
        if not (dtype and layout):
            raise UsageError("name a dtype and a layout, since this shape has none of its own")
        if len(attrs.evolve(shape, dtype=dtype).stages()) > 1:
            raise UsageError("each stage has a row of its own; look up each of shape.stages()")
        section = self.sections.get(parse_signature(shape.op, dtype, layout, self.gpu.fp8))
        section = section or self._only_section(attrs.evolve(shape, dtype=dtype, layout=layout))
        units = compute_units or self.gpu.compute_units
        return next(section.choices(shape, units), None) if section else None

    def _only_section(self, shape: Shape) -> TunedSection | None:
        """For a shape that names only the layout of its input."""
        fitting = [each for each in self.sections if shape.asks_for(each, self.gpu)]
        if len(fitting) > 1:
            layouts = " or ".join(each.layout for each in fitting)
            raise UsageError(f"the layout {shape.layout} may mean {layouts}; name one")
        return self.sections[fitting[0]] if fitting else None


def row_key(shape: Shape, signature: Signature | None) -> tuple[Shape, Signature | None]:
    """A table has one row for each of these. The split of K is part of the row's choice."""
    return shape.packed(), signature
