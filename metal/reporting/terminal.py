"""A run's findings on the terminal."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metal.evaluation.findings import Findings, Row, SetRate
from metal.reporting.console import Terminal, visible
from metal.reporting.prose.findings import FINDING_COLUMNS, finding_row
from metal.reporting.prose.first_screen import gate_sentence
from metal.reporting.run_files import REPORT
from metal.reporting.terminal_examples import (
    example_lines,
)
from metal.support.formatting import counted, percent

if TYPE_CHECKING:
    from rich.text import Text

_SCREEN_LINES = 30
_MOST_WARNINGS = 3
_MOST_WITHOUT_EXAMPLE = 4
_STYLES = {"fault": "bold red", "fragile-inputs": "yellow"}


def show_findings(terminal: Terminal, findings: Findings, folder: Path) -> None:
    if not terminal.shows_results:
        for warning in findings.warnings:
            terminal.warn(warning)
        return
    opening = [_line(f"{findings.task} on {findings.model}, {counted(findings.inputs, 'input')}")]
    if "Data" in findings.facts:
        opening.append(_line(findings.facts["Data"]))
    opening += (_line(""), _line(findings.verdict, "bold red" if findings.found else "bold"))
    closing = list(_closing(findings, folder, terminal.verbose))
    room = _SCREEN_LINES - sum(map(terminal.height, (*opening, *closing)))
    for line in (*opening, *_found(terminal, findings, math.inf if terminal.verbose else room)):
        terminal.show(line, wrap=False)
    if terminal.verbose:
        terminal.say("")
        _show_details(terminal, findings)
    for line in closing:
        terminal.show(line, wrap=False)


def _line(text: str, style: str = "") -> Text:
    from rich.text import Text

    return Text(visible(text), style)


def _found(terminal: Terminal, findings: Findings, room: float) -> list[Text]:
    """As many findings with their examples as fit, then the others' sentences, then their number."""
    count = len(findings.found)
    numbers = [f"{number}. " if count > 1 else "" for number in range(1, count + 1)]
    heads = [
        _line(number + each.sentence, "bold") for number, each in zip(numbers, findings.found, strict=True)
    ]
    bodies = [
        [
            *(example_lines(each.example, terminal.width) if each.example else ()),
            *([_line(f"   {each.common_edit}")] if each.common_edit else ()),
        ]
        for each in findings.found
    ]
    lines: list[Text] = []
    for whole in range(count, -1, -1):
        for named in range(min(count, whole + _MOST_WITHOUT_EXAMPLE), whole - 1, -1):
            lines = [line for place in range(whole) for line in (_line(""), heads[place], *bodies[place])]
            rest = heads[whole:named]
            if named < count:
                rest.append(_line(f"The report has {counted(count - named, 'more finding')}."))
            lines += [_line(""), *rest] if rest else []
            # One example is worth more than a short screen.
            if sum(map(terminal.height, lines)) <= room or (whole == named == 1):
                return lines
    return lines


def _closing(findings: Findings, folder: Path, verbose: bool) -> Iterator[Text]:
    yield _line("")
    yield from map(_line, findings.highlights)
    warnings = findings.warnings if verbose else findings.warnings[:_MOST_WARNINGS]
    yield from (_line(f"Warning: {warning}", "bold yellow") for warning in warnings)
    if more := len(findings.warnings) - len(warnings):
        yield _line(f"The report has {counted(more, 'more warning')}.", "bold yellow")
    if gates := gate_sentence(findings.gates, findings.warnings):
        yield _line(gates, "bold green" if gates.endswith("passed.") else "bold red")
    if findings.untested:
        yield _line(findings.untested)
    for what, command in findings.next_steps:
        yield _line(f"Next: {what} ").append(visible(command), "cyan")
    known = [name for name in ("Replies", "Cost") if findings.facts.get(name, "unknown") != "unknown"]
    spent = [f"{name}: {findings.facts[name]}." for name in known]
    if findings.facts.get("Retries", "0") != "0":
        spent.append(f"Retries: {findings.facts['Retries']}.")
    yield _line(" ".join([*spent, "" if verbose else "--verbose shows the tables."]).strip(), "dim")
    yield _line(f"To read more, or to send to someone: {folder / REPORT}")


def _show_details(terminal: Terminal, findings: Findings) -> None:
    shown_rows = [row for row in findings.rows if _is_telling(row, findings)]
    attributes = list(dict.fromkeys(row.attribute for row in shown_rows))
    for attribute in attributes:
        _show_rates(terminal, attribute, [row for row in shown_rows if row.attribute == attribute])
    by_rate = {row.attribute for row in shown_rows if not row.by_shift}
    _show_sets(terminal, [item for item in findings.sets if item.attribute in by_rate])
    _show_latency(terminal, findings)
    for section in (section for part in findings.parts for section in part.terminal):
        if section.table:
            terminal.table(*section.table, section.heading)
        if section.text:
            terminal.say(section.text + "\n")
        if section.code:
            terminal.verbatim(section.code + "\n")
    for sentence in (*findings.causes, *findings.notes):
        terminal.say(sentence)
    for gate in findings.gates:
        if gate.outcome in ("failed", "undecided") and gate.message not in findings.warnings:
            terminal.say(f"Gate {gate.outcome}: {gate.attribute}, {gate.name}: {gate.message}")


def findings_as_json(findings: Findings, folder: Path, exit_code: int) -> dict[str, Any]:
    return {
        "folder": str(folder),
        "exit_code": exit_code,
        **{
            name: getattr(findings, name)
            for name in ("task", "model", "inputs", "headline", "warnings", "notes")
        },
        "findings": [dict(zip(FINDING_COLUMNS, finding_row(each), strict=True)) for each in findings.found],
        "causes": findings.causes,
        "summary": [asdict(row) for row in findings.rows],
        "gates": [asdict(gate) for gate in findings.gates],
    }


def _is_telling(row: Row, findings: Findings) -> bool:
    """Rows that would only bury the others are left to the files and the report."""
    if row.by_shift:
        return row.finding == "above-noise" or row.rate is None
    if row.rate is None and findings.attributes[row.attribute].timed:
        return not findings.latency
    return row.rate is not None or "no-expectation" not in row.skip_reasons


def _show_rates(terminal: Terminal, attribute: str, rows: Sequence[Row]) -> None:
    from rich.text import Text

    labelled = any(row.accuracy_after is not None for row in rows)
    header = [attribute, "violated", "skipped", "rate", "95% interval", "noise", "control", "conclusion"]
    framed = any(row.is_control for row in rows)
    body = []
    for row in rows:
        interval = "" if row.rate is None else f"{percent(row.rate_low)} to {percent(row.rate_high)}"
        conclusion = Text("control" if row.is_control else row.conclusion, _STYLES.get(row.conclusion, ""))
        name = row.perturbation + (" *" if row.expects == "different" else "")
        cells = [
            name,
            f"{row.violated}/{row.violated + row.held}",
            row.skipped,
            percent(row.rate),
            interval,
            "" if framed else percent(row.noise),
            percent(row.control),
            conclusion,
        ]
        known = row.accuracy_after is not None
        accuracy = f"{percent(row.accuracy_before)} to {percent(row.accuracy_after)}" if known else ""
        body.append([*cells, accuracy] if labelled else cells)
    terminal.table([*header, "accuracy"] if labelled else header, body)
    if any(row.expects == "different" for row in rows):
        terminal.say("* must change the answer, so the violation is an answer that stays.\n")


def _show_sets(terminal: Terminal, sets: Sequence[SetRate]) -> None:
    if sets:
        rows = [
            (f"{s.attribute}: {s.name}", percent(s.pair_rate), s.inputs_held, s.inputs_violated) for s in sets
        ]
        terminal.table(("set", "rate", "inputs where all held", "inputs with a violation"), rows)


def _show_latency(terminal: Terminal, findings: Findings) -> None:
    if findings.latency:
        header = ("latency", "median s", "quartiles", "original minus perturbed", "output tokens")
        timings = [
            (
                row.perturbation,
                row.median,
                f"{row.low_quartile:.3f} to {row.high_quartile:.3f}",
                row.median_difference,
                row.output_tokens and round(row.output_tokens),
            )
            for row in findings.latency
        ]
        terminal.table(header, timings)
