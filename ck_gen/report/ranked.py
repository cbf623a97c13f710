"""What `select` prints."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import HEADINGS, abbreviated
from ck_gen.catalog.entry import Entry
from ck_gen.errors import UsageError
from ck_gen.io.formats import Format
from ck_gen.problems.shape import Shape
from ck_gen.report.numbers import rounded, share_text, time_text
from ck_gen.report.shape_tables import tuned_csv
from ck_gen.report.tabulate import csv_table, text_table
from ck_gen.tuning.costs import is_checked
from ck_gen.tuning.forecast import Forecast, Step, forecast
from ck_gen.tuning.ranking import Ranked, Ranker
from ck_gen.tuning.table import TunedTable

if TYPE_CHECKING:  # it imports numpy, which only a budget needs
    from ck_gen.tuning.budget import Budget

_FORMAT = Format("ck-gen-selection", version=1)
_FIELDS = ("tile", "block_size", "pipeline", "scheduler", "padding", "specialization")
_HEADER = ("id", "dtype", "layout", *(HEADINGS.get(field, field) for field in _FIELDS))
_ESTIMATE = ("estimated_us", "bound", "share_of_peak", "estimate_is_checked")
_MORE_IN_CSV = (*_ESTIMATE, "calls", "name", "f32_parts", "estimated_us_in_f32_parts")


class RankingReport:
    def __init__(
        self,
        catalog: Catalog,
        ranking: Sequence[Ranked],
        table: TunedTable | None = None,
        budget: "Budget | None" = None,
        *,
        explain: bool,
    ) -> None:
        self._catalog, self._ranking, self._explain = catalog, ranking, explain
        self._tuned, self._budget = table, budget
        self._cells = functools.cache(self._describe)

    def text(self, format_: str, width: int | None = None) -> str:
        match format_:
            case "json":
                shapes = list(map(self._json, self._ranking))
                return _FORMAT.dumps({**self._overview(), "shapes": shapes})
            case "csv":
                header = [*self._size_columns, *_HEADER, "refusal", "op", "derived", *_MORE_IN_CSV]
                return csv_table(header, self._csv_rows())
            case "tuned":
                return tuned_csv(self._catalog, self._ranking)
            case "table":
                return "\n".join(self._table(ranked, width) for ranked in self._ranking)
        raise UsageError(f"unknown format '{format_}'")

    def summary(self) -> str:
        """The whole workload's estimate, and what it rests on."""
        total, card = time_text(self._forecast.total_us), self._ranking[0].gpu.card.name
        headline = f"Estimated for all calls: {total} on the {card}."
        if self._tuned:
            headline += " That is for the table's rows; the list ranks its instances anew."
        return "\n".join([headline, *self._forecast.caveats])

    def ways_out(self) -> str:
        """Sentences on what could serve the unserved shapes, each after a space."""
        unserved = [ranked.shape for ranked in self._ranking if ranked.why_none]
        rules = [{why.rule for why in self._ranker.causes(shape)} for shape in unserved]
        text = ""
        if any("size" in each for each in rules):
            text += " The launcher can't cut these into pieces of 2 GB, so cut them yourself."
        if any(each and each.isdisjoint({"size", "stride", "split-k"}) for each in rules):
            text += " With --always-derive, ck-gen derives instances beside those that you chose."
        return text

    @functools.cached_property
    def _ranker(self) -> Ranker:
        return Ranker(self._catalog)

    @functools.cached_property
    def _forecast(self) -> Forecast:
        return forecast(self._catalog, self._ranking, self._tuned)

    @functools.cached_property
    def _steps_in_parts(self) -> dict[int, list[Step]]:
        """By the identity of their shape, since shapes of different types are equal."""
        steps = defaultdict(list)
        for step in self._forecast.steps:
            if step.f32_parts:
                steps[id(step.shape)].append(step)
        return steps

    def _overview(self) -> dict[str, object]:
        overview: dict[str, object] = {
            "arch": self._catalog.gpu.name,
            "card": self._ranking[0].gpu.card.name,
            "estimated_total_us": rounded(self._forecast.total_us),
            "caveats": self._forecast.caveats,
        }
        if budget := self._budget:
            overview["budget"] = {
                "instances": budget.instances,
                "unlimited_instances": budget.unlimited_instances,
                "estimated_loss": rounded(budget.loss),
                "estimated_worst_slowdown": rounded(budget.worst_slowdown),
            }
        return overview

    @functools.cached_property
    def _size_columns(self) -> list[str]:
        return list(dict.fromkeys(name for r in self._ranking for name in r.shape.named_sizes()))

    def _sizes(self, shape: Shape, split_k: int | None = None) -> list[object]:
        cells = shape.named_sizes(split_k)
        return [cells.get(name, "") for name in self._size_columns]

    def _describe(self, id_: str) -> tuple[object, ...]:
        entry = self._catalog[id_]
        texts = (abbreviated(entry.instance, field) for field in _FIELDS)
        cells = [int(text) if text.isdecimal() else text for text in texts]
        assert entry.signature is not None
        return id_, entry.signature.dtype_on(self._catalog.gpu), entry.signature.layout, *cells

    def _mark(self, id_: str) -> str:
        return "yes" if self._catalog[id_].is_derived else ""

    def _refusals(self, ranked: Ranked) -> dict[str, str]:
        refusals = self._ranker.refusals(ranked.shape) if self._explain else {}
        return {id_: str(refusal) for id_, refusal in refusals.items()}

    def _table(self, ranked: Ranked, width: int | None) -> str:
        header = _HEADER
        rows = [self._cells(entry.id) for entry in ranked.candidates]
        if any(parts > 1 for parts in ranked.split_k.values()):
            header += ("split_k",)
            rows = [(*row, parts) for row, parts in zip(rows, ranked.split_k.values(), strict=True)]
        if any(entry.is_derived for entry in ranked.candidates):
            header += ("origin",)
            marks = ["derived" if entry.is_derived else "listed" for entry in ranked.candidates]
            rows = [(*row, mark) for row, mark in zip(rows, marks, strict=True)]
        estimates = [
            (rounded(each.us), each.bound, share_text(each.share_of_peak))
            for each in ranked.estimates.values()
        ]
        rows = [(*row, *cells) for row, cells in zip(rows, estimates, strict=True)]
        header += ("estimated_us", "bound", "of_peak")
        body = text_table(header, rows, width) if rows else f"none: {ranked.why_none}\n"
        for step in self._steps_in_parts.get(id(ranked.shape), ()):
            parts = f"{step.f32_parts} f32 parts, in an estimated {time_text(step.estimate.us)}"
            body += f"For {step.entry.id}, the launcher runs {parts}.\n"
        refusals = "".join(f"{id_}  no: {why}\n" for id_, why in self._refusals(ranked).items())
        note = ", which the launcher runs in pieces" if ranked.in_pieces else ""
        name = f"{' '.join(ranked.shape.name.split())}: " if ranked.shape.name else ""
        return f"{name}{ranked.shape.label}{note}\n{body}{refusals}"

    def _json(self, ranked: Ranked) -> dict[str, object]:
        candidates = [
            {
                "name": entry.name,
                **dict(zip(_HEADER, self._cells(entry.id), strict=True)),
                "split_k": ranked.split_k[entry.id],
                "derived": entry.is_derived,
                **dict(zip(_ESTIMATE, _estimate_cells(ranked, entry), strict=True)),
            }
            for entry in ranked.candidates
        ]
        shape = ranked.shape
        use = {"dtype": shape.dtype or None, "layout": shape.layout or None, "calls": shape.calls}
        row = {"op": shape.op, **shape.named_sizes(), **use, "candidates": candidates}
        if shape.name:
            row["name"] = shape.name
        if steps := self._steps_in_parts.get(id(shape)):
            row["in_f32_parts"] = [
                {"for": s.entry.id, "parts": s.f32_parts, "estimated_us": rounded(s.estimate.us)}
                for s in steps
            ]
        if ranked.why_none:
            row["why_none"] = ranked.why_none
        if ranked.in_pieces:
            row["in_pieces"] = True
        if self._explain:
            row["unsupported"] = self._refusals(ranked)
        return row

    def _csv_rows(self) -> Iterator[list[object]]:
        no_estimate = [""] * len(_MORE_IN_CSV)
        for ranked in self._ranking:
            sizes, op = self._sizes(ranked.shape), ranked.shape.op
            steps = self._steps_in_parts.get(id(ranked.shape), ())
            in_parts = {s.entry.id: (s.f32_parts, rounded(s.estimate.us)) for s in steps}
            for id_, split_k in ranked.split_k.items():
                yield [
                    *self._sizes(ranked.shape, split_k),
                    *self._cells(id_),
                    "",
                    op,
                    self._mark(id_),
                    *_estimate_cells(ranked, self._catalog[id_]),
                    ranked.shape.calls,
                    ranked.shape.name,
                    *in_parts.get(id_, ("", "")),
                ]
            for id_, refusal in self._refusals(ranked).items():
                yield [*sizes, *self._cells(id_), refusal, op, self._mark(id_), *no_estimate]
            if ranked.why_none:
                yield [*sizes, *[""] * len(_HEADER), ranked.why_none, op, "", *no_estimate]


def _estimate_cells(ranked: Ranked, entry: Entry) -> tuple[object, ...]:
    own = ranked.estimates[entry.id]
    return rounded(own.us), own.bound, rounded(own.share_of_peak), is_checked(entry, ranked.gpu)
