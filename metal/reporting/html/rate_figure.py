"""The chart of one attribute's violation rates, with their intervals and the noise floor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.core.sections import Series
from metal.evaluation.findings import Row
from metal.reporting.html.figures import Json, axis, error_bars, figure, plain, rows_axis
from metal.support.formatting import percent

_ROW_HEIGHT = 27
_CHARACTER_WIDTH = 7
_STYLES = {
    "fault": ("Fault", "diamond", "--alert"),
    "fragile-inputs": ("Fragile inputs", "triangle-up", "--series-1"),
    "inconclusive": ("Inconclusive", "square-open", "--muted"),
    "none-seen": ("None seen", "circle-open", "--muted"),
}


def short_name(perturbation: str) -> str:
    return perturbation.removeprefix("persona:")


def rate_figure(groups: Mapping[str, Sequence[Row]], baseline: str) -> Json:
    """`groups` holds the rows under each heading. `baseline` names their floor; empty leaves it out."""
    lines: list[Row | str] = []
    for heading, rows in groups.items():
        lines += [heading, *rows] if len(groups) > 1 and not rows[0].is_control else rows
    placed = {place: row for place, row in enumerate(lines) if isinstance(row, Row)}
    rated = {place: row for place, row in placed.items() if row.rate is not None}
    compared = {place: row for place, row in rated.items() if baseline and not row.is_control}
    rest = {place: row for place, row in rated.items() if place not in compared}
    controls = {place: row.control for place, row in compared.items() if baseline == "noise"}
    traces = [
        _marks({place: row.noise for place, row in compared.items()}, baseline, "line-ns"),
        _marks(controls, "control", "x-thin"),
        *(
            _points({place: row for place, row in compared.items() if row.conclusion == conclusion}, *style)
            for conclusion, style in _STYLES.items()
        ),
        {**_points(rest, "", "square", "--accent"), "showlegend": False},
    ]
    names = [short_name(line.perturbation) if isinstance(line, Row) else "" for line in lines]
    reach = (
        max((max(row.rate_high or 0, row.noise or 0, row.control or 0) for row in rated.values()), default=1)
        or 1
    )
    margin = _CHARACTER_WIDTH * max(len(_rate_label(row)) for row in placed.values())
    return figure(
        [trace for trace in traces if trace["y"]],
        axis("Violation rate, with its 95% interval", range=[-0.02 * reach, 1.03 * reach], tickformat="~%"),
        rows_axis(names),
        70 + _ROW_HEIGHT * len(lines),
        annotations=[_annotation(place, line, margin) for place, line in enumerate(lines)],
        showlegend=bool(compared),
        margin={"l": 8, "r": margin + 4, "t": 8, "b": 8},
    )


def _points(rows: Mapping[int, Row], name: str, symbol: str, colour: str) -> Json:
    rates = Series(
        name,
        list(rows),
        [row.rate for row in rows.values()],
        [row.rate_low for row in rows.values()],
        [row.rate_high for row in rows.values()],
    )
    return {
        "name": name,
        "x": rates.y,
        "y": rates.x,
        "mode": "markers",
        "marker": {"symbol": symbol, "size": 9, "color": colour, "line": {"width": 1.5, "color": colour}},
        "error_x": error_bars(rates, colour),
        "hoverinfo": "text",
        "hovertext": [plain(_summary(row)) for row in rows.values()],
    }


def _marks(rates: Mapping[int, float | None], baseline: str, symbol: str) -> Json:
    rows = {place: rate for place, rate in rates.items() if rate is not None}
    floors = list(rows.values())
    return {
        "name": baseline.capitalize(),
        "x": floors,
        "y": list(rows),
        "mode": "markers",
        "marker": {
            "symbol": symbol,
            "size": 14 if symbol == "line-ns" else 8,
            "line": {"width": 2, "color": "--accent"},
        },
        "hoverinfo": "text",
        "hovertext": [plain(f"{baseline}: {percent(floor)}") for floor in floors],
    }


def _annotation(place: int, line: Row | str, width: int) -> Json:
    """A heading inside the plot, or a row's rate in the margin on its right."""
    shared = {"y": place, "xref": "paper", "xanchor": "left", "showarrow": False}
    if isinstance(line, str):
        return {**shared, "x": 0, "text": f"<b>{plain(line)}</b>", "bgcolor": "--surface"}
    return {**shared, "x": 1, "text": _rate_label(line), "width": width, "align": "right"}


def _rate_label(row: Row) -> str:
    return "no data" if row.rate is None else f"{percent(row.rate)} of {row.violated + row.held:,}"


def _summary(row: Row) -> str:
    interval = f"{percent(row.rate_low)} to {percent(row.rate_high)}"
    return f"{row.violated:,} of {row.violated + row.held:,}: {percent(row.rate)} ({interval})"
