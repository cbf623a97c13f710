"""The charts of `select`'s page."""

import html
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import plotly.graph_objects as go

from ck_gen.ck.gpus import Gpu
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.shape import Shape
from ck_gen.report.numbers import share_text, time_text
from ck_gen.tuning.costs import cost_of
from ck_gen.tuning.forecast import Step, time_of

# Readers with a colour deficiency can tell these apart.
COLOURS = {
    "arithmetic": "#0072b2",
    "memory": "#009e73",
    "too few blocks": "#e69f00",
    "padding": "#cc79a7",
}
_BARS = 12
_LONGEST_LABEL = 64
_SMALLEST_DOT, _LARGEST_DOT = 6, 26
_HEIGHT = 400


def time_chart(steps: Sequence[Step]) -> go.Figure:
    """A bar for each of the costliest layers, with all its token counts, and one for the rest."""
    layers: dict[object, list[Step]] = defaultdict(list)
    for step in steps:
        layers[step.shape.name, step.shape.layer, step.entry.signature].append(step)
    bars = sorted(layers.values(), key=time_of, reverse=True)
    labels = list(map(_layer_label, bars))
    if len(bars) > _BARS:
        labels[_BARS - 1 :] = [f"{len(bars) - _BARS + 1:,} other layers"]
        bars[_BARS - 1 :] = [[step for bar in bars[_BARS - 1 :] for step in bar]]

    figure, whole = _figure(), time_of(steps)
    for bound, colour in COLOURS.items():
        times = [time_of(step for step in bar if step.estimate.bound == bound) for bar in bars]
        if any(times):
            figure.add_bar(
                x=[us / whole for us in times],
                y=list(range(len(bars))),
                orientation="h",
                name=bound,
                marker_color=colour,
                hovertext=[f"{bound}: an estimated {time_text(us)}" for us in times],
                hoverinfo="text",
            )
    figure.update_layout(barmode="stack", height=min(_HEIGHT, 100 + 75 * len(bars)))
    figure.update_xaxes(title="share of the estimated time", tickformat=".0%")
    figure.update_yaxes(
        tickvals=list(range(len(bars))),
        ticktext=[_as_text(_shortened(label)) for label in labels],
        autorange="reversed",
    )
    return figure


def roofline_chart(steps: Sequence[Step], gpu: Gpu) -> go.Figure:
    """A dot's area follows its share of the time."""
    figure, most = _figure(), max(step.total_us for step in steps)
    _add_roofs(figure, steps, gpu)
    for bound, colour in COLOURS.items():
        if own := [step for step in steps if step.estimate.bound == bound]:
            sizes = [max(_SMALLEST_DOT, _LARGEST_DOT * math.sqrt(s.total_us / most)) for s in own]
            marker = {"color": colour, "size": sizes, "opacity": 0.7, "line_width": 0}
            _add_dots(figure, bound, marker, [(step, step.estimate.us) for step in own])
    if timed := [(step, step.measured_us) for step in steps if step.measured_us]:
        _add_dots(figure, "measured", {"color": "black", "symbol": "x", "size": 7}, timed)
    figure.update_layout(height=_HEIGHT)
    figure.update_xaxes(type="log", dtick=1, title="operations for each byte")
    figure.update_yaxes(type="log", dtick=1, title="estimated TFLOP/s")
    return figure


def _add_roofs(figure: go.Figure, steps: Sequence[Step], gpu: Gpu) -> None:
    """One for each peak, named after the types that have it."""
    types: dict[float, set[str]] = defaultdict(set)
    for entry in {step.entry for step in steps}:
        dtype = cost_of(entry, gpu).tile.compute_dtype
        types[gpu.peak_tflops(dtype)].add(without_fp8_kind(dtype))
    tb_per_s, intensities = gpu.card.gb_per_s / 1000, list(map(_intensity, steps))
    left = min(*intensities, min(types) / tb_per_s / 4) / 1.5
    right = max(*intensities, max(types) / tb_per_s * 4) * 1.5
    for peak, names in types.items():
        label = f"{', '.join(sorted(names))}: {peak:,.0f} TFLOP/s"
        figure.add_scatter(
            x=[left, peak / tb_per_s, right],
            y=[left * tb_per_s, peak, peak],
            mode="lines+text",
            text=["", "", _as_text(label)],
            textposition="top left",
            line={"color": "#555", "width": 1.5},
            hoverinfo="skip",
        )


def _add_dots(
    figure: go.Figure, name: str, marker: dict[str, object], times: Sequence[tuple[Step, float]]
) -> None:
    figure.add_scatter(
        x=[_intensity(step) for step, _ in times],
        y=[step.estimate.flops / us / 1e6 for step, us in times],
        mode="markers",
        name=name,
        marker=marker,
        hovertext=["<br>".join(map(_as_text, _facts(step))) for step, _ in times],
        hoverinfo="text",
    )


def _facts(step: Step) -> Iterable[str]:
    expected = step.estimate
    yield f"{_shortened(_label(step.shape))} {step.stage}"
    yield f"estimated {time_text(expected.us)}, {share_text(expected.share_of_peak)} of the peak"
    if step.measured_us:
        yield f"measured {time_text(step.measured_us)}"
    yield f"instance {step.entry.id}"


def _figure() -> go.Figure:
    return go.Figure(
        layout={
            "template": "simple_white",
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "showlegend": False,  # the page has one for both charts
            "font": {"family": "system-ui, sans-serif", "size": 12},
        }
    )


def _intensity(step: Step) -> float:
    return step.estimate.flops / step.estimate.bytes


def _label(shape: Shape) -> str:
    return f"{shape.name}: {shape.label}" if shape.name else shape.label


def _layer_label(steps: Sequence[Step]) -> str:
    """A layer without a name goes by its costliest shape."""
    costliest = max(steps, key=lambda step: step.total_us)
    label = f"{costliest.shape.name or costliest.shape.brief} {costliest.stage}".rstrip()
    return label if len(steps) == 1 else f"{label} ({len(steps):,} shapes)"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def _as_text(text: str) -> str:
    """Plotly would read tags and links in it. It doesn't know the entities for quotes."""
    return html.escape(text, quote=False)
