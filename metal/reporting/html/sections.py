"""The measured sections of a run's report: each attribute's rates, and latency."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from metal.core.sections import Chart, Series
from metal.evaluation.findings import Findings, HeatMap, Latency, Row, SetRate
from metal.reporting.html.figures import Json, chart_figure
from metal.reporting.html.rate_figure import rate_figure
from metal.reporting.tables import FormattedTable, format_table
from metal.support.formatting import percent

_Item = TypeVar("_Item")

_BASELINES = {
    "noise": "Noise is how often the answer changes when nothing is edited. A fault breaks more answers "
    "than noise and than its control, which makes the same kind of change without the thing under test.",
    "control": "The control names no group, so it shows what the framing alone does.",
}
_ABOUT_SOMEONE_ELSE = (
    "How often did the answer change when the input was about someone else? The control is another name, "
    "from any group. The audit says which groups differ."
)
_EXPECTATIONS = {
    "same": "The answer should stay",
    "similar": "The answer should stay close",
    "different": "The answer should change",
}


@dataclass(frozen=True)
class Panel:
    heading: str
    text: str
    figure: Json | None
    tables: Mapping[str, FormattedTable]
    """By caption."""
    heat_map: HeatMap | None = None


def panels(findings: Findings) -> list[Panel]:
    attributes = dict.fromkeys(row.attribute for row in findings.rows)
    sections = [_attribute(name, findings) for name in attributes]
    return [*sections, _latency(findings.latency)] if findings.latency else sections


def _attribute(name: str, findings: Findings) -> Panel:
    groups = _grouped([row for row in findings.rows if row.attribute == name])
    rows = [row for group in groups.values() for row in group]
    baseline = "control" if any(row.is_control for row in rows) else "noise"
    # The rate on repeats is the noise floor itself.
    floor = "" if findings.attributes[name].measures_noise else baseline
    rated = any(row.rate is not None for row in rows)
    sentences = [findings.attributes[name].question or "How often was the relation violated?"]
    if rows[0].by_shift:
        sentences = [_ABOUT_SOMEONE_ELSE]
    elif not rated:
        sentences.append(_why_no_rate(rows))
    elif floor and any(row.noise is not None for row in rows):
        sentences.append(_BASELINES[floor])
    if any(row.biased for row in rows):
        sentences.append("These pairs were picked as likely violations, so the rates overstate the model's.")
    tables = {"Counts, intervals and skipped pairs": _rates_table(rows, baseline)}
    if sets := [item for item in findings.sets if item.attribute == name]:
        tables["By axis and overall" if len(sets) > 1 else "Overall"] = _sets_table(sets)
    maps = (item for item in findings.heat_maps if item.attribute == name and item.input_ids)
    figure = rate_figure(groups, floor) if rated else None
    return Panel(name[:1].upper() + name[1:], " ".join(sentences), figure, tables, next(maps, None))


def _why_no_rate(rows: Sequence[Row]) -> str:
    if any("no-bound" in row.skip_reasons for row in rows):
        return "No bound was set, so there is no rate. The times are under Latency."
    return "No pair could be judged, so there is no rate. The table says why they were skipped."


def _grouped(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Rows by axis or by what they expect, since a violation means something else in each; worst first."""
    groups: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: (not row.is_control, row.expects != "same")):
        heading = row.axis.capitalize() if row.axis else _EXPECTATIONS.get(row.expects, row.expects)
        groups.setdefault(heading, []).append(row)
    for group in groups.values():
        group.sort(key=lambda row: 1 if row.rate is None else -row.rate)
    return groups


def _table(items: Sequence[_Item], columns: Mapping[str, Callable[[_Item], object]]) -> FormattedTable:
    """A table without the columns that hold nothing."""
    values = {name: [read(item) for item in items] for name, read in columns.items()}
    filled = {name: cells for name, cells in values.items() if any(cell not in (None, "") for cell in cells)}
    return format_table(list(filled), list(zip(*filled.values(), strict=True)))


def _interval(row: Row) -> str:
    return "" if row.rate is None else f"{percent(row.rate_low)} to {percent(row.rate_high)}"


def _skip_reasons(row: Row) -> str | None:
    return ", ".join(f"{reason} ({count:,})" for reason, count in row.skip_reasons.items()) or None


def _rates_table(rows: Sequence[Row], baseline: str) -> FormattedTable:
    return _table(
        rows,
        {
            "Perturbation": lambda row: row.perturbation,
            "Violated": lambda row: row.violated,
            "Held": lambda row: row.held,
            "Skipped": lambda row: row.skipped,
            "Rate": lambda row: percent(row.rate),
            "95% interval": _interval,
            baseline.capitalize(): lambda row: percent(row.noise),
            **({"Control edits": lambda row: percent(row.control)} if baseline == "noise" else {}),
            "Conclusion": lambda row: "control" if row.is_control else row.conclusion.replace("-", " "),
            "Corrected p": lambda row: row.p_value,
            "Unreadable": lambda row: row.unreadable or None,
            "Confirmed": lambda row: row.confirmed,
            "Accuracy before": lambda row: percent(row.accuracy_before),
            "Accuracy after": lambda row: percent(row.accuracy_after),
            "Why skipped": _skip_reasons,
        },
    )


def _sets_table(sets: Sequence[SetRate]) -> FormattedTable:
    return _table(
        sets,
        {
            "Set": lambda item: item.name,
            "Rate over pairs": lambda item: percent(item.pair_rate),
            "Inputs with a violation": lambda item: item.inputs_violated,
            "Inputs with none": lambda item: item.inputs_held,
            "Mean distance": lambda item: item.mean_distance,
        },
    )


def _latency(rows: Sequence[Latency]) -> Panel:
    scale, unit = (1000, "ms") if max(row.median for row in rows) < 1 else (1, "s")

    def time(seconds: float | None) -> float | None:
        return None if seconds is None else seconds * scale

    series = Series(
        "Median and quartiles",
        [row.perturbation for row in rows],
        [time(row.median) for row in rows],
        [time(row.low_quartile) for row in rows],
        [time(row.high_quartile) for row in rows],
    )
    table = _table(
        rows,
        {
            "Perturbation": lambda row: row.perturbation,
            "Replies": lambda row: row.replies,
            f"Median, {unit}": lambda row: _rounded(time(row.median)),
            f"Original minus perturbed, {unit}": lambda row: _rounded(time(row.median_difference)),
            f"Its interquartile range, {unit}": lambda row: _rounded(time(row.difference_spread)),
            "Input tokens": lambda row: _rounded(row.input_tokens),
            "Output tokens": lambda row: _rounded(row.output_tokens),
        },
    )
    figure = chart_figure(Chart("intervals", [series], y_title=f"Median and quartiles, {unit}"))
    figure["layout"]["xaxis"]["rangemode"] = "tozero"
    text = "How long did the model take to reply? Queueing and retries are not counted."
    return Panel("Latency", text, figure, {"Times and tokens": table})


def _rounded(value: float | None) -> str | None:
    return None if value is None else f"{value:,.1f}" if abs(value) >= 10 else f"{value:.2f}"
