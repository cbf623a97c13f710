"""Narrow a wheel to what conditions, shapes or a tuned table ask for."""

import logging
from collections.abc import Iterable, Sequence

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.ck.gpus import Gpu
from ck_gen.errors import counted
from ck_gen.inductor.contents import WheelContents
from ck_gen.inductor.forms import DONE_BY_INDUCTOR
from ck_gen.inductor.targets import TARGETS, is_general, requirements_in_inductor
from ck_gen.problems.shape import Shape, merged
from ck_gen.problems.signature import Signature
from ck_gen.tuning.budget import within_budget
from ck_gen.tuning.ranking import Ranker
from ck_gen.tuning.shortlist import candidate_uses
from ck_gen.tuning.table import TunedTable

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
    max_instances: int | None = None,
    *,
    allow_unserved: bool,
) -> WheelContents:
    """The best on each GPU. Unless each shape names its type, every problem keeps a fallback."""
    ids = {op.entry.id for op in contents.wmma}
    ops = {target.family.op for target in TARGETS.values()}
    if others := sum(shape.op not in ops for shape in shapes):
        log.warning(
            "Inductor asks CK only for GEMMs and forward convolutions; left out: %s",
            counted(others, "shape"),
        )
    for gpu in gpus:
        plain = merged(_as_in_inductor(shape, gpu) for shape in shapes if shape.op in ops)
        pool = _pool(contents, gpu)
        if max_instances:
            budget = within_budget(
                pool,
                plain,
                max_instances,
                compute_units=compute_units,
                requirements_of=requirements_in_inductor,
            )
            log.info("%s", budget)
            pool = budget.catalog
        ranker = Ranker(pool, compute_units, requirements_in_inductor)
        ids |= {use.id for use in candidate_uses(ranker, plain, top, allow_unserved=allow_unserved)}
        are_typed = all(shape.dtype for shape in plain)
        ids |= {entry.id for entry in ranker.fallbacks(plain if are_typed else None)}
    return contents.only(ids)


def _pool(contents: WheelContents, gpu: Gpu) -> Catalog:
    """The ops to choose from. A ranking would prefer the convolutions that Inductor passes over."""
    general = {op.id for op in contents.ops if is_general(op.kernel)}
    return attrs.evolve(contents.catalog.keep(lambda entry: entry.id in general), gpu=gpu)


def _as_in_inductor(shape: Shape, gpu: Gpu) -> Shape:
    """Inductor itself gives a plain op its bias and its scales, and applies any activation."""
    if not shape.dtype:
        return shape
    asked = shape.signature(gpu)
    if not DONE_BY_INDUCTOR.fullmatch(asked.epilogue.name):
        return shape
    a, b = (
        attrs.evolve(each, scales=None) if each.scales and not each.scales.k else each
        for each in (asked.a, asked.b)
    )
    return attrs.evolve(shape, dtype=Signature(asked.op, a, b, asked.c).dtype)


def ids_for_table(contents: WheelContents, table: TunedTable) -> set[str]:
    """Each row's instance, or where Inductor would pass over that, the nearest that it takes."""
    pool = _pool(contents, table.gpu)
    ranker = Ranker(pool, None, requirements_in_inductor)
    ids, shapes, replaced, unserved = {op.entry.id for op in contents.wmma} & table.ids, [], 0, 0
    for row in table.rows:
        if row.shape is None:
            continue
        entry, shape = row.entry, _as_in_inductor(_typed(row.shape, row.signature), table.gpu)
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


def shapes_of_rows(tables: Iterable[TunedTable]) -> list[Shape]:
    return [_typed(row.shape, row.signature) for table in tables for row in table.rows if row.shape]


def _typed(shape: Shape, signature: Signature) -> Shape:
    return attrs.evolve(shape, dtype=signature.dtype, layout=signature.layout)


def _same_tile(pool: Catalog, entry: Entry, shape: Shape) -> list[Entry]:
    """Inductor wants padding for each partial tile, even where CK does without."""
    assert entry.typed is not None
    own = entry.typed if is_general(entry.typed) else entry.typed.vary(specialization="Default")
    for kernel in (own, *(own.vary(padding=name) for name in ("MPadding", "MNKPadding"))):
        for each in pool:
            if each.typed == kernel and not requirements_in_inductor(kernel, pool.gpu).why_not(
                shape
            ):
                return [each]
    return []
