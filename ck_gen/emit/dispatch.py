"""A tuned table as C++ functions."""

from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.emit.translate import initializer
from ck_gen.families.shared.requirements import GemmRequirements
from ck_gen.families.shared.shapes import ConvShape
from ck_gen.workload.tuned import SectionRow, TunedInstance, TunedSection


class DispatchPart(NamedTuple):
    """The instances and the rows for one kind of problem."""

    instances: list[tuple[TunedSection, TunedInstance]]
    rows: list[tuple[SectionRow, int]]
    """Each with the place of its instance."""


def dispatch_header(plan: LibraryPlan) -> str:
    tables = []
    for table, catalog in zip(plan.tables, plan.catalogs, strict=True):
        sections = table.within(catalog).sections
        gemms = [s for s in sections if isinstance(s.instances[0].requirements, GemmRequirements)]
        convolutions = [section for section in sections if section not in gemms]
        tables.append((table.gpu, _part(gemms), _part(convolutions)))
    return render(
        "library/dispatch.hpp",
        plan=plan,
        tables=tables,
        has_convolutions=any(convolutions.instances for _, _, convolutions in tables),
        three_axes=_three_axes,
        initializer=initializer,
        is_whole=plan.savings.is_whole,
    )


def _part(sections: Sequence[TunedSection]) -> DispatchPart:
    instances = [(section, each) for section in sections for each in section.instances]
    places = {instance.id: place for place, (_, instance) in enumerate(instances)}
    rows = [(row, places[row.instance.id]) for section in sections for row in section.rows]
    return DispatchPart(list(instances), sorted(rows, key=lambda pair: pair[0].shape.layer))


def _three_axes(shape: ConvShape) -> list[str]:
    """An axis that the convolution lacks has zeros."""
    sizes = [(*getattr(shape, name), 0, 0)[:3] for name in shape.per_axis]
    return [f"{{{', '.join(map(str, axes))}}}" for axes in sizes]
