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


def candidates_by_row(ranking: Sequence[Ranked]) -> list[tuple[Ranked, list[Entry]]]:
    """Shapes that differ only in their split or their gaps share a row, which suits them all."""
    rivals: dict[object, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for place, ranked in enumerate(ranking):
        for entry in ranked.candidates:
            rivals[question(ranked.shape, entry)][place].append(entry)
    rows = []
    for by_place in rivals.values():
        choices = [(ranking[place], entries) for place, entries in by_place.items()]
        splits = {ranked.split_k[best.id] for ranked, (best, *_) in choices}
        rows.append(min(choices, key=_freedom_to_split))
        if len(splits) > 1:
            kept, _ = rows[-1]
            log.warning("a table has one row for %s, so it gets the least split", kept.shape)
    return rows


def _freedom_to_split(choice: tuple[Ranked, list[Entry]]) -> tuple[int, bool, bool]:
    ranked, (best, *_) = choice
    return ranked.split_k[best.id], not ranked.shape.asked_split_k, not ranked.shape.strides


def first_choices(catalog: Catalog, ranking: Sequence[Ranked]) -> list[Cells]:
    """Each shape's best instances, and then the fallbacks."""
    rows = [
        cells_of(catalog.gpu, ranked.problem_of(best), best)
        for ranked, (best, *_) in candidates_by_row(ranking)
    ]
    fallbacks = fallbacks_for(catalog, (ranked.shape for ranked in ranking))
    return [*rows, *(cells_of(catalog.gpu, None, entry) for entry in fallbacks)]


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
