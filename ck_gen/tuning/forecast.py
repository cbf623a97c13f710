"""What a workload will run, and how long the cost model expects that to take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.entry import Entry
from ck_gen.errors import counted
from ck_gen.families.shared.family import Family
from ck_gen.problems.estimate import Estimate, Work
from ck_gen.problems.shape import Shape
from ck_gen.tuning.costs import caveats, cost_of
from ck_gen.tuning.parts import best_parts
from ck_gen.tuning.ranking import Ranked
from ck_gen.tuning.table import TunedRow, TunedTable, row_key


class Step(NamedTuple):
    """One instance on one shape. A shape has a step for each signature that it asks for."""

    shape: Shape
    entry: Entry
    estimate: Estimate
    """Of one call, with the f32 parts if it has any."""
    split_k: int = 1
    f32_parts: int = 0
    kernel_for_parts: Family | None = None
    row: TunedRow | None = None
    """That of a tuned table, with times only if they are this card's."""

    @property
    def measured_us(self) -> float | None:
        """Of what the estimate is for."""
        if not self.row:
            return None
        return self.row.f32_us if self.f32_parts else self.row.us

    @property
    def stage(self) -> str:
        """Such as `stage1`, if its shape has several."""
        signature = self.entry.signature
        return signature.steps[-1] if signature and len(self.shape.stages()) > 1 else ""

    @property
    def total_us(self) -> float:
        return self.estimate.us * self.shape.calls


def time_of(steps: Iterable[Step]) -> float:
    """In microseconds, over all their calls."""
    return sum(step.total_us for step in steps)


@attrs.frozen
class Forecast:
    steps: tuple[Step, ...]
    caveats: tuple[str, ...]
    """Sentences on what its estimates rest on, or leave out."""

    @property
    def total_us(self) -> float:
        return time_of(self.steps)


def forecast(
    catalog: Catalog, ranking: Iterable[Ranked], table: TunedTable | None = None
) -> Forecast:
    """Each shape runs its row of the table, or else its first candidate."""
    ranking = list(ranking)
    rows: dict[object, list[TunedRow]] = defaultdict(list)
    for row in table.rows if table else ():
        if row.shape and not row.refusal_in_pieces:
            rows[row_key(row.shape, row.signature)].append(row)
    steps = []
    for ranked in ranking:
        for first, *_ in by_signature(ranked):
            if own := rows.get(row_key(ranked.shape, first.signature)):
                steps.append(_step_of_row(ranked, own))
            else:
                steps.append(_first_choice(catalog, ranked, first))
    sentences = list(_caveats(ranking, table))
    if table and (others := sum(not step.row for step in steps)):
        sentences.append(
            f"The table has no row for {counted(others, 'shape')}. Those count with its best "
            "instance, though a lookup may return a slower one."
        )
    return Forecast(tuple(steps), tuple(sentences))


def by_signature(ranked: Ranked) -> list[list[Entry]]:
    """A shape's candidates, in one list for each signature."""
    groups: dict[object, list[Entry]] = defaultdict(list)
    for entry in ranked.candidates:
        groups[entry.signature].append(entry)
    return list(groups.values())


def _first_choice(catalog: Catalog, ranked: Ranked, entry: Entry) -> Step:
    shape, split_k = ranked.shape, ranked.split_k[entry.id]
    if ranked.may_have_parts(entry) and (option := best_parts(catalog, entry, shape, ranked.gpu)):
        expected = Work(cost_of(option.kernel, ranked.gpu), shape).estimate(option.parts)
        return Step(shape, entry, expected, split_k, option.parts, option.kernel)
    return Step(shape, entry, ranked.estimates[entry.id], split_k)


def _step_of_row(ranked: Ranked, rows: Sequence[TunedRow]) -> Step:
    """As in a lookup, this card's row comes first. Another card's time says nothing here."""
    own_cards = 0, ranked.gpu.compute_units
    row = min(rows, key=lambda row: (row.compute_units not in own_cards, -row.compute_units))
    if row.compute_units not in own_cards:
        row = attrs.evolve(row, us=None, f32_us=None)
    if row.parts:
        entry, parts = row.parts
        expected = Work(cost_of(entry, ranked.gpu), ranked.shape).estimate(parts)
        return Step(ranked.shape, row.entry, expected, 1, parts, entry.typed, row)
    expected = Work(cost_of(row.entry, ranked.gpu), ranked.shape).estimate(row.split_k)
    return Step(ranked.shape, row.entry, expected, row.split_k, row=row)


def _caveats(ranking: Sequence[Ranked], table: TunedTable | None) -> Iterator[str]:
    served = [ranked for ranked in ranking if ranked.candidates]
    if not served:
        return
    gpu = served[0].gpu
    yield from caveats({entry for ranked in served for entry in ranked.candidates}, gpu)
    if any(len(ranked.shape.gemms) > 1 for ranked in served):
        yield "Estimates of experts assume random routing, and leave out sorting and adding rows."
    if any(len(by_signature(ranked)) > len(ranked.shape.stages()) for ranked in served):
        yield "The total counts a shape once for each type and layout that it leaves open."
    timed = {row.compute_units for row in (table.rows if table else ()) if row.us}
    if others := sorted(timed - {0, gpu.compute_units}):
        yield f"The table's times for {others[0]} compute units need --compute-units {others[0]}."
