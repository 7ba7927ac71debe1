"""Figures for plotly.js, as plain JSON.

A colour is the name of a CSS variable, which the page looks up for its light or dark theme. Series
differ in symbol, dash or hatching as well, so that colour is never needed.
"""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

from metal.core.sections import Chart, Series

Json = dict[str, Any]

_COLOURS = 8
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross", "star", "hexagram")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_HATCHES = ("", "/", ".", "\\", "x", "-", "|")
_TICK_LENGTH = 28
_MARKERS_PER_LINE = 12


def plain(text: object) -> str:
    """plotly reads tags and entities in every label."""
    return html.escape(str(text), quote=False)


def tick(text: object, length: int = _TICK_LENGTH) -> str:
    label = " ".join(str(text).split())
    return plain(label if len(label) <= length else label[: length - 1] + "…")


def axis(title: str = "", **settings: object) -> Json:
    return {
        "title": {"text": plain(title), "standoff": 10, "font": {"size": 13}},
        "automargin": True,
        "fixedrange": True,
        "zeroline": False,
        "gridcolor": "--grid",
        "linecolor": "--rule",
        "showline": False,
        **settings,
    }


def named_axis(names: Sequence[object], title: str = "", **settings: object) -> Json:
    """Names at 0, 1, 2... Given the names themselves, plotly would take some for numbers or dates."""
    positions = list(range(len(names)))
    return axis(title, tickvals=positions, ticktext=list(map(tick, names)), showgrid=False, **settings)


def rows_axis(names: Sequence[object], title: str = "") -> Json:
    return named_axis(names, title, range=[len(names) - 0.5, -0.5], ticklabelstandoff=8)


def figure(traces: list[Json], x_axis: Json, y_axis: Json, height: int, **layout: object) -> Json:
    """`height` leaves out the legend, for which the page makes room."""
    return {
        "data": traces,
        "layout": {
            "xaxis": x_axis,
            "yaxis": y_axis,
            "height": height,
            "minreducedheight": 20,
            "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
            "font": {"color": "--muted", "size": 13},
            "paper_bgcolor": "--surface",
            "plot_bgcolor": "--surface",
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "--surface", "bordercolor": "--rule", "font": {"color": "--ink"}},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "maxheight": 600},
            **layout,
        },
    }


def error_bars(series: Series, colour: str) -> Json:
    if series.low is None or series.high is None:
        return {"visible": False}
    values = _numbers(series.y)
    return {
        "array": _gaps(values, _numbers(series.high)),
        "arrayminus": _gaps(_numbers(series.low), values),
        "symmetric": False,
        "color": colour,
        "thickness": 1.5,
        "width": 3,
    }


def chart_figure(chart: Chart) -> Json:
    xs = list(dict.fromkeys(x for series in chart.series for x in series.x))
    named = chart.kind == "intervals" or any(isinstance(x, str) for x in xs)
    positions = {x: index if named else _number(x) for index, x in enumerate(xs)}
    draw = {"lines": _line, "bars": _bars, "intervals": _intervals}[chart.kind]
    traces = [
        trace
        for index, series in enumerate(chart.series)
        for trace in draw(series, [positions[x] for x in series.x], index, len(chart.series))
    ]
    legend = len(chart.series) > 1
    if chart.kind == "intervals":
        height = 70 + len(xs) * (18 + 12 * len(chart.series))
        value_axis = axis(chart.y_title, zeroline=True, zerolinecolor="--calm")
        return figure(traces, value_axis, rows_axis(xs, chart.x_title), height, showlegend=legend)
    x_axis = named_axis(xs, chart.x_title) if named else axis(chart.x_title, showgrid=False)
    x_axis["showline"] = True
    return figure(traces, x_axis, axis(chart.y_title), 360, showlegend=legend)


def _line(series: Series, xs: Sequence[float | None], index: int, count: int) -> list[Json]:
    colour = _colour(index)
    line = {
        **_trace(series, index),
        "x": xs,
        "y": _numbers(series.y),
        "mode": "lines+markers",
        "line": {"color": colour, "width": 2, "dash": _DASHES[index % len(_DASHES)]},
        "marker": {**_marker(index), "size": 7, "maxdisplayed": _MARKERS_PER_LINE},
    }
    if series.low is None or series.high is None:
        return [line]
    edges = [
        [(x, y) for x, y in zip(xs, _numbers(edge), strict=True) if y is not None]
        for edge in (series.low, series.high)
    ]
    outline = edges[0] + edges[1][::-1]
    band = {
        "x": [x for x, _ in outline],
        "y": [y for _, y in outline],
        "mode": "none",
        "fill": "toself",
        "fillcolor": colour,
        "opacity": 0.16 if count <= 3 else 0.08,
        "hoverinfo": "skip",
        "showlegend": False,
        "legendgroup": line["legendgroup"],
    }
    return [band, line]


def _bars(series: Series, xs: Sequence[float | None], index: int, count: int) -> list[Json]:
    hatch = {"shape": _HATCHES[index % len(_HATCHES)], "fillmode": "overlay", "size": 6}
    return [
        {
            **_trace(series, index),
            "type": "bar",
            "x": xs,
            "y": _numbers(series.y),
            "marker": {"color": _colour(index), "pattern": hatch},
            "error_y": error_bars(series, "--ink"),
        }
    ]


def _intervals(series: Series, rows: Sequence[float | None], index: int, count: int) -> list[Json]:
    shift = (index - (count - 1) / 2) * 0.7 / count
    return [
        {
            **_trace(series, index),
            "x": _numbers(series.y),
            "y": [(row or 0) + shift for row in rows],
            "mode": "markers",
            "marker": _marker(index),
            "error_x": error_bars(series, _colour(index)),
        }
    ]


def _trace(series: Series, index: int) -> Json:
    texts = [f"{_short(x)}: {_short(y)}" for x, y in zip(series.x, series.y, strict=True)]
    if series.low is not None and series.high is not None:
        ends = zip(texts, series.low, series.high, strict=True)
        texts = [f"{text} ({_short(low)} to {_short(high)})" for text, low, high in ends]
    return {
        "name": tick(series.name, 40),
        "legendgroup": f"series{index}",
        "hovertext": [f"{plain(series.name)}<br>{text}" for text in texts],
        "hoverinfo": "text",
    }


def _colour(index: int) -> str:
    return f"--series-{index % _COLOURS}"


def _marker(index: int) -> Json:
    return {"color": _colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 9}


def _short(value: float | str | None) -> str:
    if isinstance(value, str):
        return plain(value)
    number = _number(value)
    return "–" if number is None else f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"


def _number(value: float | str | None) -> float | None:
    """A value that JSON can hold, from numpy's numbers too."""
    return float(value) if value is not None and math.isfinite(float(value)) else None


def _numbers(values: Iterable[float | None]) -> list[float | None]:
    return [_number(value) for value in values]


def _gaps(lower: Sequence[float | None], upper: Sequence[float | None]) -> list[float | None]:
    return [None if a is None or b is None else b - a for a, b in zip(lower, upper, strict=True)]
