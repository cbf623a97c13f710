"""A tuned table as C++ functions."""

from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.emit.translate import initializer
from ck_gen.problems.kinds import ProblemKind, all_kinds
from ck_gen.tuning.table import TunedRow, TunedTable


class _Table(NamedTuple):
    """The part of a GPU's table that is for one kind of problem."""

    gpu: Gpu
    instances: list[TunedRow]
    """A row of each instance."""
    rows: list[tuple[TunedRow, int]]
    """Each with the place of its instance."""


def dispatch_header(plan: LibraryPlan) -> str:
    pairs = zip(plan.tables, plan.catalogs, strict=True)
    tables = [table.within(catalog) for table, catalog in pairs]
    by_kind = {kind.name: [_part(table, kind) for table in tables] for kind in all_kinds()}
    return render(
        "library/dispatch.hpp", plan=plan, tables_by_kind=by_kind, initializer=initializer
    )


def _part(table: TunedTable, kind: ProblemKind) -> _Table:
    sections = [own for signature, own in table.sections.items() if signature.op == kind.op]
    instances = [row for section in sections for row in section.instances]
    places = {row.entry.id: place for place, row in enumerate(instances)}
    rows = [row for section in sections for row in section.rows]
    rows.sort(key=lambda row: row.shape.layer if row.shape else ())
    return _Table(table.gpu, instances, [(row, places[row.entry.id]) for row in rows])
