"""`select --format html`: one page for a workload, which needs no other file and no network."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jinja2
import plotly.graph_objects as go
import plotly.offline
from markupsafe import Markup

from ck_gen import __version__
from ck_gen.catalog.catalog import Catalog
from ck_gen.catalog.columns import abbreviated
from ck_gen.catalog.entry import Entry
from ck_gen.compile.estimate import seconds_for, seconds_for_all
from ck_gen.emit.render import new_environment
from ck_gen.errors import UsageError, counted
from ck_gen.families.shared.tiled import Tiled
from ck_gen.io.progress import duration
from ck_gen.loading.derived import derived_entries
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.signature_text import short_dtype
from ck_gen.report.charts import COLOURS, roofline_chart, time_chart
from ck_gen.report.numbers import share_text, time_text
from ck_gen.tuning.budget import Budget
from ck_gen.tuning.forecast import Step, forecast, time_of
from ck_gen.tuning.ranking import Ranked
from ck_gen.tuning.table import TunedTable
from ck_gen.tuning.table_rows import fallbacks_for


class _Chosen(NamedTuple):
    """An instance of the library."""

    entry: Entry
    steps: list[Step]
    """Those in which it runs."""
    reasons: list[str]

    @property
    def total_us(self) -> float:
        return time_of(self.steps)


def html_page(
    catalog: Catalog,
    ranking: Iterable[Ranked],
    *,
    table: TunedTable | None = None,
    budget: Budget | None = None,
    title: str = "A workload",
) -> str:
    """With a tuned table, the page shows that table's choices and its measured times."""
    if not (ranking := list(ranking)):
        raise UsageError("a page needs a shape")
    gpu, expected = ranking[0].gpu, forecast(catalog, ranking, table)
    steps = sorted(expected.steps, key=lambda step: -step.total_us)
    library = _library(catalog, ranking, steps)
    entries = {each.entry for each in library}
    page = _template().render(
        title=title,
        version=__version__,
        gpu=gpu,
        forecast=expected,
        budget=budget,
        shapes=len(ranking),
        steps=steps,
        unserved=[ranked for ranked in ranking if ranked.why_none],
        library=library,
        build_seconds=seconds_for_all(entries),
        candidates=(every := entries.union(*(ranked.candidates for ranked in ranking))),
        tuning_seconds=seconds_for_all(every),
        plotly=Markup(plotly.offline.get_plotlyjs() if steps else ""),
        time_chart=steps and _embedded(time_chart(steps), "time"),
        roofline=steps and _embedded(roofline_chart(steps, gpu), "roofline"),
        colours=COLOURS,
    )
    # A file's name or a cell may hold bytes that aren't UTF-8.
    return page.encode(errors="replace").decode()


def _library(catalog: Catalog, ranking: Sequence[Ranked], steps: Sequence[Step]) -> list[_Chosen]:
    """The instances that `--format tuned` would name, the busiest first."""
    kernels = {step.kernel_for_parts for step in steps}
    for_parts = derived_entries(catalog, {each for each in kernels if isinstance(each, Tiled)})
    chosen: dict[Entry, _Chosen] = {}

    def of(entry: Entry) -> _Chosen:
        return chosen.setdefault(entry, _Chosen(entry, [], []))

    first_choices: dict[Entry, list[Step]] = defaultdict(list)
    in_parts: dict[Entry, list[Step]] = defaultdict(list)
    for step in steps:
        first_choices[step.entry].append(step)
        if isinstance(step.kernel_for_parts, Tiled) and step.kernel_for_parts in for_parts:
            in_parts[running := for_parts[step.kernel_for_parts]].append(step)
        else:
            running = step.entry
        of(running).steps.append(step)

    ranked_by_shape = {id(ranked.shape): ranked for ranked in ranking}
    for entry, own in first_choices.items():
        if rows := sum(bool(step.row) for step in own):
            of(entry).reasons.append(f"The tuned table's instance for {counted(rows, 'shape')}.")
        if ranked := [ranked_by_shape[id(step.shape)] for step in own if not step.row]:
            shapes = counted(len(ranked), "shape")
            of(entry).reasons.append(f"First choice for {shapes}{_lead(entry, ranked)}.")
        if replaced := sum(bool(step.f32_parts) for step in own):
            of(entry).reasons.append(f"The launcher runs {replaced:,} of them in f32 parts.")
        if entry.is_derived:
            of(entry).reasons.append("Derived, as none of CK's can run those.")
    for entry, own in in_parts.items():
        of(entry).reasons.append(f"Computes K in f32 parts for {counted(len(own), 'shape')}.")
    for entry in fallbacks_for(catalog, [step.shape for step in steps]):
        of(entry).reasons.append("The fallback for sizes that aren't listed.")
    return sorted(chosen.values(), key=lambda each: -each.total_us)


def _lead(entry: Entry, ranking: Sequence[Ranked]) -> str:
    """How much longer these shapes would take on their next candidates, if each has one."""
    own = others = 0.0
    for ranked in ranking:
        rivals = [e for e in ranked.candidates if e.signature == entry.signature and e != entry]
        if not rivals:
            return ""
        own += ranked.shape.calls * ranked.estimates[entry.id].us
        others += ranked.shape.calls * min(ranked.estimates[e.id].us for e in rivals)
    if others < own * 1.005:
        return ", about level with the next"
    return f", an estimated {others / own - 1:.0%} ahead of the next"


def _embedded(figure: go.Figure, name: str) -> Markup:
    """Without the toolbar, one of whose buttons uploads the chart. Dragging still zooms."""
    config = {"displayModeBar": False, "responsive": True}
    return Markup(figure.to_html(config, include_plotlyjs=False, full_html=False, div_id=name))


@functools.cache
def _template() -> jinja2.Template:
    environment = new_environment(autoescape=True)
    environment.filters |= {
        "time": time_text,
        "share": share_text,
        "duration": duration,
        "counted": counted,
        "field": lambda entry, name: abbreviated(entry.instance, name),
        "short_dtype": lambda signature: without_fp8_kind(short_dtype(signature)),
        "compile_seconds": seconds_for,
    }
    return environment.get_template("page/workload.html.j2")
