"""Narrow a wheel to what conditions, shapes or a tuned table ask for."""

import logging
from collections.abc import Sequence

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import counted
from ck_gen.families.shared.shapes import Shape, merged
from ck_gen.inductor.contents import WheelContents
from ck_gen.inductor.targets import requirements_in_inductor
from ck_gen.workload.ranking import Ranker
from ck_gen.workload.tuned import TunedTable, type_and_layout

log = logging.getLogger(__name__)


def meeting(contents: WheelContents, conditions: Sequence[str]) -> WheelContents:
    entries = (*contents.catalog, *(op.entry for op in contents.wmma))
    return contents.only(attrs.evolve(contents.catalog, entries=entries).select(*conditions))


def for_workload(
    contents: WheelContents,
    gpus: Sequence[Gpu],
    shapes: Sequence[Shape],
    top: int,
    compute_units: int | None,
    *,
    allow_unserved: bool,
) -> WheelContents:
    """The best on each GPU. Unless each shape names its type, every problem keeps a fallback."""
    ids = {op.entry.id for op in contents.wmma}
    typed = merged(shapes) if all(shape.dtype for shape in shapes) else None
    for gpu in gpus:
        catalog = attrs.evolve(contents.catalog, gpu=gpu)
        ranker = Ranker(catalog, compute_units, requirements_in_inductor)
        ids |= {id_ for id_, _ in ranker.needed(shapes, top, allow_unserved=allow_unserved)}
        ids |= {entry.id for entry in ranker.fallbacks(typed)}
    return contents.only(ids)


def ids_for_table(contents: WheelContents, table: TunedTable) -> set[str]:
    """Each row's instance, or where Inductor would pass over that, the nearest that it takes."""
    pool = attrs.evolve(contents.catalog, gpu=table.gpu)
    ranker = Ranker(pool, None, requirements_in_inductor)
    ids, shapes, replaced, unserved = {op.entry.id for op in contents.wmma} & table.ids, [], 0, 0
    for tuned, entry in table.rows:
        if tuned is None:
            continue
        dtype, layout = type_and_layout(entry)
        shape = attrs.evolve(tuned.with_split_k(1), dtype=dtype, layout=layout)
        shapes.append(shape)
        chosen = _same_tile(pool, entry, shape) or ranker.rank(shape, 1).candidates
        ids.update(each.id for each in chosen)
        replaced += bool(chosen) and entry not in chosen
        unserved += not chosen
    if replaced:
        log.warning(
            "%s: Inductor can't use the instance, so another serves", counted(replaced, "row")
        )
    if unserved:
        log.warning("%s: Inductor has no op for the shape", counted(unserved, "row"))
    return ids | {entry.id for entry in ranker.fallbacks(shapes)}


def _same_tile(pool: Catalog, entry: Entry, shape: Shape) -> list[Entry]:
    """Inductor wants padding for each partial tile, even where CK does without."""
    assert entry.typed is not None
    forms = [entry.typed, *(entry.typed.vary(padding=name) for name in ("MPadding", "MNKPadding"))]
    for form in forms:
        for each in pool:
            if each.typed == form and not requirements_in_inductor(form, pool.gpu).why_not(shape):
                return [each]
    return []
