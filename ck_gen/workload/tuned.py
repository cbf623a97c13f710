"""A tuned table, which names an instance for each GEMM shape, and the lookup in it."""

import bisect
import functools
import heapq
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.filters import short_value
from ck_gen.catalog.purpose import purpose
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import CkGenError
from ck_gen.families.shared.requirements import GemmRequirements
from ck_gen.families.shared.shapes import GemmShape, require_shape

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    id: str
    split_k: int


class TunedRow(NamedTuple):
    shape: GemmShape | None
    """None for a fallback."""
    entry: Entry


class TunedInstance(NamedTuple):
    id: str
    requirements: GemmRequirements


@attrs.frozen
class TunedSection:
    """The rows for one type and layout."""

    dtype: str
    layout: str
    rows: tuple[tuple[GemmShape, TunedInstance], ...]
    instances: tuple[TunedInstance, ...]
    """In the order in which they serve as fallbacks: those of fallback rows, then the others."""

    @functools.cached_property
    def _by_weights(self) -> dict[tuple[int, int, int], list[tuple[GemmShape, TunedInstance]]]:
        rows = defaultdict(list)
        for shape, instance in sorted(self.rows, key=lambda row: row[0].m):
            rows[shape.n, shape.k, shape.batch].append((shape, instance))
        return dict(rows)

    def nearest_first(self, shape: GemmShape) -> Iterator[tuple[GemmShape, TunedInstance]]:
        """The rows that differ from a shape only in M. Of two as near, the larger comes first."""
        rows = self._by_weights.get((shape.n, shape.k, shape.batch), [])
        split = bisect.bisect_left(rows, shape.m, key=lambda row: row[0].m)
        larger = map(rows.__getitem__, range(split, len(rows)))
        smaller = map(rows.__getitem__, reversed(range(split)))
        return heapq.merge(larger, smaller, key=lambda row: abs(row[0].m - shape.m))


@attrs.frozen
class TunedTable:
    """The rows of a tuned table for one GPU. Nothing in it can be changed."""

    gpu: Gpu = attrs.field(repr=False)
    rows: tuple[TunedRow, ...] = attrs.field(repr=lambda rows: f"<{len(rows)}>")

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(row.entry.id for row in self.rows)

    @property
    def uses(self) -> list[tuple[str, GemmShape | None]]:
        """Ids with their problems. Where no row names a fallback, each instance may be one."""
        covered = {type_and_layout(entry) for shape, entry in self.rows if shape is None}
        others = [entry for _, entry in self.rows if type_and_layout(entry) not in covered]
        return [(entry.id, shape) for shape, entry in self.rows] + [(e.id, None) for e in others]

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
        return tuple(self._section(*key, grouped[key]) for key in sorted(grouped))

    def _section(self, dtype: str, layout: str, rows: list[TunedRow]) -> TunedSection:
        entries = {row.entry.id: row.entry for row in rows}
        instances = {
            id_: TunedInstance(id_, gemm_requirements(entry, self.gpu))
            for id_, entry in entries.items()
        }
        tuned = tuple((shape, instances[entry.id]) for shape, entry in rows if shape)
        return TunedSection(dtype, layout, tuned, tuple(instances.values()))

    @functools.cached_property
    def _by_key(self) -> dict[tuple[str, str], TunedSection]:
        return {section_key(each.dtype, each.layout, self.gpu): each for each in self.sections}

    def lookup(self, shape: GemmShape, dtype: str, layout: str) -> Choice | None:
        """The row of this shape, else of the nearest M that can run it, else a fallback."""
        require_shape(shape, GemmShape)
        section = self._by_key.get(section_key(dtype, layout, self.gpu))
        if section is None:
            return None
        neighbours = ((instance, tuned.split_k) for tuned, instance in section.nearest_first(shape))
        fallbacks = ((instance, 1) for instance in section.instances)
        for instance, split_k in itertools.chain(neighbours, fallbacks):
            if not instance.requirements.why_not(attrs.evolve(shape, split_k=split_k)):
                return Choice(instance.id, split_k)
        return None


def gemm_requirements(entry: Entry, gpu: Gpu) -> GemmRequirements:
    requirements = entry.typed.requirements(gpu) if entry.typed else None
    if not isinstance(requirements, GemmRequirements):
        raise CkGenError(f"{entry.id} is no GEMM of a known family, so no tuned table can hold it")
    return requirements


def type_and_layout(entry: Entry) -> tuple[str, str]:
    """What a program asks a table for, beside the shape."""
    _, dtype, layout = purpose(entry)
    return dtype, layout


def section_key(dtype: str, layout: str, gpu: Gpu) -> tuple[str, str]:
    """The same for each way of writing a type and layout: `FP16/f16/half` is `f16`."""
    types, plus, traits = dtype.partition("+")
    names = [short_value(name, gpu) for name in types.split("/")]
    types = names[0] if len(set(names)) == 1 else "/".join(names)
    return (types + plus + traits).lower(), layout.lower()
