"""A run's findings on the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from metal.evaluation.findings import Caption, Findings, Gate, Marked, Row, SetRate, Violation
from metal.reporting.console import Terminal, visible
from metal.reporting.run_files import REPORT
from metal.support.formatting import counted, percent

_VIOLATIONS_SHOWN = 4
_CONTEXT_CHARACTERS = 50
_LONGEST_LINE = 240
_MOST_LINES = 6
_STYLES = {"fault": "bold red", "fragile-inputs": "yellow"}


def show_findings(terminal: Terminal, findings: Findings, folder: Path) -> None:
    if not terminal.shows_results:
        for warning in findings.warnings:
            terminal.warn(warning)
        return
    terminal.say(f"{findings.task} on {findings.model}, {counted(findings.inputs, 'input')}", "bold")
    terminal.say(findings.facts["Data"] + "\n" if "Data" in findings.facts else "")
    terminal.say(findings.headline + "\n", "bold")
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
    chance = {(row.attribute, row.perturbation) for row in findings.rows if row.conclusion == "none-seen"}
    telling = [item for item in findings.violations if (item.attribute, item.perturbation) not in chance]
    # Each fault gets an example before any gets a second.
    faults = {(row.attribute, row.perturbation) for row in findings.rows if row.conclusion == "fault"}
    firsts = [next((v for v in telling if (v.attribute, v.perturbation) == key), None) for key in faults]
    for violation in sorted(telling, key=lambda item: item not in firsts)[:_VIOLATIONS_SHOWN]:
        show_violation(terminal, violation)
    for sentence in (*findings.causes, *findings.notes):
        terminal.say(sentence)
    for warning in findings.warnings:
        terminal.say(f"Warning: {warning}", "bold yellow")
    show_gates(terminal, findings.gates, findings.warnings)
    shown = [f"{name}: {findings.facts[name]}." for name in ("Replies", "Cost") if name in findings.facts]
    if findings.facts.get("Retries", "0") != "0":
        shown.append(f"Retries: {findings.facts['Retries']}.")
    terminal.say("\n" + " ".join([*shown, f"Report: {folder / REPORT}"]))


def findings_as_json(findings: Findings, folder: Path, exit_code: int) -> dict[str, Any]:
    return {
        "folder": str(folder),
        "exit_code": exit_code,
        **{
            name: getattr(findings, name)
            for name in ("task", "model", "inputs", "headline", "warnings", "notes")
        },
        "causes": findings.causes,
        "summary": [asdict(row) for row in findings.rows],
        "gates": [asdict(gate) for gate in findings.gates],
    }


def violation_lines(violation: Violation) -> list[tuple[str, Marked, str]]:
    """A caption, the text and the answer, for the input, its follow-up and the shrunk form."""
    lines = [
        ("input", violation.input, violation.answer or violation.output),
        ("edited", violation.perturbed_input, violation.perturbed_answer or violation.perturbed_output),
    ]
    if violation.shrunk_input:
        lines.append(
            ("shrunk", violation.shrunk_input, violation.shrunk_answer or violation.shrunk_output or "")
        )
    return lines


def show_violation(terminal: Terminal, violation: Violation) -> None:
    from rich.text import Text

    fragile = "fragile input" if violation.fragile else ""
    remarks = ", ".join(
        filter(None, (f"input {violation.input_id}", violation.reason, violation.confirmation, fragile))
    )
    terminal.say(f"{violation.perturbation} ({remarks})", "bold")
    for caption, pieces, answer in violation_lines(violation):
        line = Text(f"  {caption:7}")
        for number, part in enumerate(_parts(pieces)):
            line.append("\n" + " " * 9 if number else "")
            for text, edited in _excerpt(part):
                line.append(_one_line(text), "reverse" if edited else "")
        line.append("  ->  ")
        line.append(_one_line(_clipped(answer, _LONGEST_LINE)) or "(nothing)", "cyan")
        terminal.show(line, wrap=False)
    if violation.detail:
        terminal.say(f"  {'see':7}{_one_line(_clipped(violation.detail, _LONGEST_LINE))}")
    terminal.say("")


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


def show_gates(terminal: Terminal, gates: Sequence[Gate], warnings: Sequence[str]) -> None:
    failed = [gate for gate in gates if gate.outcome == "failed"]
    if any(gate.message in warnings for gate in failed):
        terminal.say("Gate failed: no gate can pass, for the reason in the warning.", "bold red")
        return
    undecided = [gate for gate in gates if gate.outcome == "undecided"]
    for gate in (*failed, *undecided):
        terminal.say(f"Gate {gate.outcome}: {gate.attribute}, {gate.name}: {gate.message}", "bold red")
    if not (failed or undecided) and (passed := sum(gate.outcome == "passed" for gate in gates)):
        unchecked = [gate.name for gate in gates if gate.outcome == "skipped"]
        remark = f" Not checked: {', '.join(unchecked)}." if unchecked else ""
        terminal.say(f"{counted(passed, 'gate')} passed.{remark}", "bold green")


def _parts(pieces: Marked) -> list[Marked]:
    """A line for each field, item or turn. Of many, only the edited ones and their neighbours are kept."""
    parts: list[list[tuple[str, bool]]] = [[]]
    for text, edited in pieces:
        if isinstance(text, Caption):
            parts.append([])
        parts[-1].append((text.lstrip("\n") if isinstance(text, Caption) else text, edited))
    parts = [part for part in parts if part]
    if len(parts) <= _MOST_LINES:
        return list(parts)
    edited_at = [place for place, part in enumerate(parts) if any(edited for _, edited in part)]
    kept = {0, len(parts) - 1, *edited_at[:_MOST_LINES], *(place - 1 for place in edited_at[:1])}
    return [
        part if place in kept else [("...", False)]
        for place, part in enumerate(parts)
        if place in kept or place - 1 in kept
    ]


def _excerpt(pieces: Marked) -> Marked:
    """A long text keeps the surroundings of its first edits."""
    if sum(len(text) for text, _ in pieces) <= _LONGEST_LINE:
        return pieces
    kept: list[tuple[str, bool]] = []
    room = _LONGEST_LINE
    for text, edited in pieces:
        if room <= 0:
            return [*kept, (" ...", False)]
        if len(text) > 2 * _CONTEXT_CHARACTERS:
            text = f"{text[:_CONTEXT_CHARACTERS]} ... {text[-_CONTEXT_CHARACTERS:]}"
        kept.append((text, edited))
        room -= len(text)
    return kept


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + " ..."


def _one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")
