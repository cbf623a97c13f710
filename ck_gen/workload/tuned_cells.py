"""The rows of a tuned table that is to be written."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.catalog.purpose import purpose
from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.shapes import LEADING_DIMENSIONS, Shape
from ck_gen.workload.ranking import Ranked, Ranker
from ck_gen.workload.shape_lists import shape_cells
from ck_gen.workload.tuned import question, requirements_of, type_and_layout

Cells = dict[str, str | int | float]
"""A row by column. Those that it lacks are empty."""

log = logging.getLogger(__name__)


def cells_of(gpu: Gpu, shape: Shape | None, entry: Entry) -> Cells:
    """Without a shape, the row of a fallback."""
    dtype, layout = type_and_layout(entry)
    cells = shape_cells(shape.with_split_k(shape.gemm.split_k)) if shape else {}
    sizes = {name: str(size) for name, size in cells.items() if name not in LEADING_DIMENSIONS}
    any_size = dict.fromkeys("MNK", "*")
    return {
        "arch": gpu.name,
        **(sizes or any_size),
        "id": entry.id,
        "dtype": dtype,
        "layout": layout,
    }


def first_choices(catalog: Catalog, ranking: Sequence[Ranked]) -> list[Cells]:
    """Each shape's best instances, and then the fallbacks."""
    best: dict[object, Cells] = {}
    for ranked in ranking:
        for entry in ranked.candidates:
            key = question(ranked.shape, entry)
            if key not in best:
                best[key] = cells_of(catalog.gpu, ranked.problem_of(entry), entry)
    fallbacks = fallbacks_for(catalog, (ranked.shape for ranked in ranking))
    return [*best.values(), *(cells_of(catalog.gpu, None, entry) for entry in fallbacks)]


def fallbacks_for(catalog: Catalog, shapes: Iterable[Shape]) -> list[Entry]:
    """In the order in which a lookup tries them: a batched GEMM only stands in for a plain one."""
    fallbacks = Ranker(catalog).fallbacks(shapes)
    fallbacks.sort(key=lambda entry: requirements_of(entry, catalog.gpu).kind == "batched GEMM")
    _warn_of_mixed_interfaces(fallbacks, catalog.gpu)
    return fallbacks


def _warn_of_mixed_interfaces(fallbacks: Sequence[Entry], gpu: Gpu) -> None:
    """A program calls a table's choice through one interface. Each has one fallback."""
    interfaces: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for entry in fallbacks:
        use = *type_and_layout(entry), requirements_of(entry, gpu).kind
        interfaces[use].append(purpose(entry).interface)
    for use, names in interfaces.items():
        if len(names) > 1:
            log.warning(
                "the rows for %s mix %s; --family keeps one", " ".join(use), " and ".join(names)
            )
