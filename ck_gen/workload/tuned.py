"""A tuned table, which names an instance for each shape, and the lookup in it."""

import bisect
import functools
import heapq
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import purpose, types_serving
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import problem_layout, problem_types
from ck_gen.errors import CkGenError, UsageError
from ck_gen.families.shared.requirements import Requirements
from ck_gen.families.shared.rules import Violation
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape, require_shape

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    id: str
    split_k: int


class _RowFields(NamedTuple):
    shape: Shape | None
    """None for a fallback."""
    entry: Entry


class TunedRow(_RowFields):
    """Programs unpack it into two, so `compute_units` is an attribute beside the tuple."""

    compute_units = 0
    """Of the product that it was measured on; 0 if it is for any."""


class TunedInstance(NamedTuple):
    id: str
    requirements: Requirements


class SectionRow(NamedTuple):
    shape: Shape
    instance: TunedInstance
    compute_units: int


@attrs.frozen
class TunedSection:
    """The rows for one type and layout."""

    dtype: str
    layout: str
    rows: tuple[SectionRow, ...]
    instances: tuple[TunedInstance, ...]
    """In the order in which they serve as fallbacks: those of fallback rows, then the others."""

    @functools.cached_property
    def _by_layer(self) -> dict[object, dict[int, list[SectionRow]]]:
        """The rows of each layer by their compute units, and in the order of their inputs."""
        rows: dict[object, dict[int, list[SectionRow]]] = defaultdict(dict)
        for row in sorted(self.rows, key=lambda row: row.shape.inputs):
            rows[row.shape.layer].setdefault(row.compute_units, []).append(row)
        return dict(rows)

    def nearest_first(self, shape: Shape, compute_units: int) -> Iterator[SectionRow]:
        """The rows of a shape's layer: this product's, and then those of others."""
        by_product = self._by_layer.get(shape.layer, {})
        own = compute_units, 0
        for products in (own, sorted(by_product.keys() - set(own), reverse=True)):
            runs = [run for units in products for run in _outward(by_product.get(units, []), shape)]
            yield from heapq.merge(*runs, key=lambda row: _distance(row.shape, shape))


def _outward(rows: list[SectionRow], shape: Shape) -> tuple[Iterator[SectionRow], ...]:
    split = bisect.bisect_left(rows, shape.inputs, key=lambda row: row.shape.inputs)
    larger, smaller = range(split, len(rows)), reversed(range(split))
    return map(rows.__getitem__, larger), map(rows.__getitem__, smaller)


def _distance(tuned: Shape, asked: Shape) -> tuple[int, int]:
    """Of two as near, the larger comes first."""
    return abs(tuned.inputs - asked.inputs), -tuned.inputs


@attrs.frozen
class TunedTable:
    """The rows of a tuned table for one GPU. Nothing in it can be changed."""

    gpu: Gpu = attrs.field(repr=False)
    rows: tuple[TunedRow, ...] = attrs.field(repr=lambda rows: f"<{len(rows)}>")

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(row.entry.id for row in self.rows)

    @property
    def uses(self) -> list[tuple[str, Shape | None]]:
        """Ids with their problems. Where no row names a fallback, each instance may be one."""
        covered = {type_and_layout(row.entry) for row in self.rows if row.shape is None}
        others = [row.entry for row in self.rows if type_and_layout(row.entry) not in covered]
        runnable = [row for row in self.rows if not self.refusal_of(row)]
        return [(row.entry.id, row.shape) for row in runnable] + [(e.id, None) for e in others]

    def refusal_of(self, row: TunedRow) -> Violation | None:
        """Lookups pass over a row that its own instance refuses."""
        needs = self._requirements[row.entry.id]
        return needs.why_not(row.shape) if row.shape else needs.fault

    @functools.cached_property
    def _requirements(self) -> dict[str, Requirements]:
        entries = {row.entry.id: row.entry for row in self.rows}
        return {id_: requirements_of(entry, self.gpu) for id_, entry in entries.items()}

    def within(self, catalog: Catalog) -> "TunedTable":
        rows = tuple(row for row in self.rows if row.entry in catalog)
        if len(rows) < len(self.rows):
            log.warning("tuned rows left out with their instances: %d", len(self.rows) - len(rows))
        return TunedTable(self.gpu, rows)

    @functools.cached_property
    def sections(self) -> tuple[TunedSection, ...]:
        grouped: dict[tuple[str, str], list[TunedRow]] = defaultdict(list)
        fallbacks_first = sorted(self.rows, key=lambda row: row.shape is not None)
        for row in fallbacks_first:
            grouped[type_and_layout(row.entry)].append(row)
        sections = (self._section(*key, grouped[key]) for key in sorted(grouped))
        return tuple(section for section in sections if section.instances)

    def _section(self, dtype: str, layout: str, rows: list[TunedRow]) -> TunedSection:
        ids = [row.entry.id for row in rows]
        instances = {id_: TunedInstance(id_, self._requirements[id_]) for id_ in ids}
        tuned = tuple(
            SectionRow(row.shape, instances[row.entry.id], row.compute_units)
            for row in rows
            if row.shape and not self.refusal_of(row)
        )
        sound = tuple(each for each in instances.values() if not each.requirements.fault)
        return TunedSection(dtype, layout, tuned, sound)

    @functools.cached_property
    def _by_key(self) -> dict[tuple[str, str], TunedSection]:
        return {section_key(each.dtype, each.layout): each for each in self.sections}

    def _only_one_serving(self, dtype: str, layout: str) -> TunedSection | None:
        """A shape may leave its output or its epilogue open, as it may for the ranking."""
        sections = {own: each for (own, order), each in self._by_key.items() if order == layout}
        serving = [sections[name] for name in sorted(types_serving(dtype, sections))]
        if len(serving) > 1:
            raise UsageError(f"name a dtype: {' or '.join(each.dtype for each in serving)}")
        return serving[0] if serving else None

    def lookup(
        self, shape: Shape, dtype: str = "", layout: str = "", *, compute_units: int | None = None
    ) -> Choice | None:
        """The row of this shape, else the nearest of its layer that can run it, else a fallback.

        The type and the layout are by default the shape's own.
        """
        require_shape(shape, GemmShape, ConvShape)
        dtype, layout = dtype or shape.dtype, layout or shape.layout
        if not (dtype and layout):
            raise UsageError("name a dtype and a layout, since this shape has none of its own")
        section = self._by_key.get(section_key(dtype, layout))
        if section is None and dtype == shape.dtype:
            section = self._only_one_serving(*section_key(dtype, layout))
        if section is None:
            return None
        rows = section.nearest_first(shape, compute_units or self.gpu.compute_units)
        neighbours = ((row.instance, row.shape.gemm.split_k) for row in rows)
        fallbacks = ((instance, 1) for instance in section.instances)
        for instance, split_k in itertools.chain(neighbours, fallbacks):
            if not instance.requirements.why_not(shape.with_split_k(split_k)):
                return Choice(instance.id, split_k)
        return None


def requirements_of(entry: Entry, gpu: Gpu) -> Requirements:
    if not entry.typed:
        raise CkGenError(f"{entry.id} has no family, so no tuned table can hold it")
    return entry.typed.requirements(gpu)


def question(shape: Shape, entry: Entry) -> tuple[Shape, str, str]:
    """What a row answers. The split of K is part of the answer."""
    packed: Any = dict.fromkeys(shape.strides) if isinstance(shape, GemmShape) else {}
    return attrs.evolve(shape.with_split_k(1), **packed), *type_and_layout(entry)


def type_and_layout(entry: Entry) -> tuple[str, str]:
    """What a program asks a table for, beside the shape."""
    _, dtype, layout = purpose(entry)
    return dtype, layout


@functools.lru_cache(maxsize=256)
def section_key(dtype: str, layout: str) -> tuple[str, str]:
    """The same for each way of writing a type and layout: `FP16/f16/half` is `f16`."""
    return problem_types(dtype).lower(), problem_layout(layout)
