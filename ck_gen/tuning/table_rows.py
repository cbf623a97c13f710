"""The rows of a tuned table that is to be written."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Signature
from ck_gen.tuning.ranking import Ranked, Ranker
from ck_gen.tuning.stored_table import FORMAT
from ck_gen.tuning.table import row_key
from ck_gen.tuning.table_sources import origin_cells

Cells = dict[str, str | int | float]
"""A row by column. Those that it lacks are empty."""

log = logging.getLogger(__name__)


def cells_of(catalog: Catalog, entry: Entry, shape: Shape | None = None, split_k: int = 1) -> Cells:
    """Without a shape, the row of a fallback."""
    assert entry.signature is not None
    sizes = shape.packed().cells(split_k) if shape else dict.fromkeys("MNK", "*")
    return {
        "version": FORMAT.version,
        "arch": catalog.gpu.name,
        **{name: str(size) for name, size in sizes.items()},
        "id": entry.id,
        "dtype": entry.signature.dtype_on(catalog.gpu),
        "layout": entry.signature.layout,
        "op": entry.signature.op,
        **origin_cells(entry, catalog.context),
    }


def candidates_by_row(ranking: Sequence[Ranked]) -> list[tuple[Ranked, list[Entry]]]:
    """Shapes that differ only in their split or their gaps share a row, which suits them all."""
    by_key: dict[object, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for place, ranked in enumerate(ranking):
        for entry in ranked.candidates:
            by_key[row_key(ranked.shape, entry.signature)][place].append(entry)
    rows = []
    for by_place in by_key.values():
        choices = [(ranking[place], entries) for place, entries in by_place.items()]
        splits = {ranked.split_k[best.id] for ranked, (best, *_) in choices}
        rows.append(min(choices, key=_freedom_to_split))
        if len(splits) > 1:
            kept, _ = rows[-1]
            log.warning("a table has one row for %s, so it gets the least split", kept.shape)
    return rows


def _freedom_to_split(choice: tuple[Ranked, list[Entry]]) -> tuple[int, bool, bool]:
    ranked, (best, *_) = choice
    return ranked.split_k[best.id], not ranked.shape.requested_split_k, not ranked.shape.strides


def first_choices(catalog: Catalog, ranking: Sequence[Ranked]) -> list[Cells]:
    """Each shape's best instances, and then the fallbacks."""
    rows = [
        cells_of(catalog, best, ranked.shape, ranked.split_k[best.id])
        for ranked, (best, *_) in candidates_by_row(ranking)
    ]
    fallbacks = fallbacks_for(catalog, (ranked.shape for ranked in ranking))
    return [*rows, *(cells_of(catalog, entry) for entry in fallbacks)]


def fallbacks_for(catalog: Catalog, shapes: Iterable[Shape]) -> list[Entry]:
    fallbacks = Ranker(catalog).fallbacks(shapes)
    _warn_of_mixed_interfaces(fallbacks, catalog.gpu)
    return fallbacks


def _warn_of_mixed_interfaces(fallbacks: Sequence[Entry], gpu: Gpu) -> None:
    """A program calls a table's choice through one interface. Each has one fallback."""
    interfaces: dict[tuple[Signature, str], list[str]] = defaultdict(list)
    for entry in fallbacks:
        assert entry.typed is not None and entry.signature is not None
        variant = entry.typed.requirements(gpu).variant
        interfaces[entry.signature, variant].append(entry.typed.interface)
    for (signature, _), names in interfaces.items():
        if len(names) > 1:
            log.warning(
                "the rows for %s mix %s; --family keeps one", signature, " and ".join(names)
            )
