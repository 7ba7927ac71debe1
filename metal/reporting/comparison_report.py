"""A comparison's files and its place on the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, fields, replace
from pathlib import Path
from typing import Any

from metal.core.sections import Chart, Section, Series
from metal.evaluation.comparison import Compared, Difference
from metal.reporting.console import Terminal
from metal.reporting.html.page import write_page
from metal.reporting.junit import write_gates
from metal.reporting.prose.first_screen import gate_sentence
from metal.reporting.run_files import REPORT
from metal.storage.csv_file import write_csv
from metal.support.formatting import counted, percent

FILES = ("answers.csv", "comparison.csv", "changes.csv", "junit.xml", REPORT)
_HEADER = (
    "attribute",
    "perturbation",
    "pairs",
    "baseline",
    "this run",
    "points",
    "95% interval",
    "broken",
    "fixed",
    "change",
)
_CHANGE_HEADER = (
    "change",
    "input",
    "perturbation",
    "edited input",
    "baseline's answers",
    "this run's answers",
)
_ANSWER_COLUMNS = (
    "input_id input baseline_answer answer changed differs label baseline_right right run".split()
)
_ANSWER_HEADER = ("input", "text", "baseline's answer", "this run's answer")
_CHANGES_ON_THE_TERMINAL = 5
_ANSWERS_ON_THE_PAGE = 200
_MOVES_LISTED = 3
_LONGEST_LISTED_ANSWER = 30


def write_comparison(folder: Path, baseline: Path, runs: Sequence[Compared]) -> None:
    header = ["baseline", "run", *(column.name for column in fields(Difference))]
    rows = ((str(baseline), str(run.folder), *astuple(row)) for run in runs for row in run.differences)
    write_csv(folder / "comparison.csv", header, rows)
    write_csv(folder / "answers.csv", _ANSWER_COLUMNS, (row for run in runs for row in _answer_rows(run)))
    gates = [
        replace(gate, attribute=f"{run.folder.name}.{gate.attribute}") for run in runs for gate in run.gates
    ]
    write_gates(folder / "junit.xml", f"metal compare against {baseline.name}", gates)
    series = [_series(run) for run in runs]
    chart = Chart("intervals", series, y_title="change in violation rate, in points, with its 95% interval")
    sections = [
        Section(
            f"Changed answers in {run.folder.name}", "All are in answers.csv.", table=(_ANSWER_HEADER, shown)
        )
        for run in runs
        if (shown := _changed_answers(run)[:_ANSWERS_ON_THE_PAGE])
    ]
    sections.append(Section("Violation rates against the baseline", chart=chart))
    for run in runs:
        sections.append(
            Section(
                f"{run.folder.name} ({run.info.model.name})",
                " ".join(run.warnings),
                table=(_HEADER, _rows(run)),
            )
        )
        if run.changes:
            text = "All are in changes.csv."
            sections.append(
                Section(f"Changed cases in {run.folder.name}", text, table=(_CHANGE_HEADER, _changes(run)))
            )
    write_page(
        folder / REPORT, f"Comparison with {baseline.name}", "\n\n".join(map(_verdict, runs)), sections
    )


def show_comparison(terminal: Terminal, folder: Path, baseline: Path, runs: Sequence[Compared]) -> None:
    for run in runs:
        terminal.say(f"{run.folder} ({run.info.model.name}) against {baseline}\n", "bold")
        terminal.say(_verdict(run) + "\n", "bold")
        if changed := _changed_answers(run):
            terminal.table(_ANSWER_HEADER, changed[:_CHANGES_ON_THE_TERMINAL])
        terminal.table(_HEADER, _rows(run))
        if broken := [row for row in _changes(run) if row[0] == "newly-broken"]:
            terminal.table(_CHANGE_HEADER, broken[:_CHANGES_ON_THE_TERMINAL])
        for warning in run.warnings:
            terminal.warn(warning)
        if gates := gate_sentence(run.gates, [run.degenerate or ""]):
            terminal.say(gates, "bold")
    terminal.say(f"\nReport: {folder / REPORT}")


def comparison_as_json(runs: Sequence[Compared]) -> list[dict[str, Any]]:
    return [
        {
            "folder": str(run.folder),
            "model": run.info.model.name,
            "warnings": run.warnings,
            "headline": _verdict(run),
            "answers": {
                "compared": len(run.answers.rows),
                "changed": len(run.answers.changed),
                "accuracy": run.answers.accuracy,
            },
            "differences": list(map(asdict, run.differences)),
            "gates": list(map(asdict, run.gates)),
        }
        for run in runs
    ]


def _answer_rows(run: Compared) -> Iterator[Sequence[object]]:
    beyond_noise = run.answers.beyond_noise
    for row in run.answers.rows:
        answers = (row.baseline_answer, row.answer, row.persists and beyond_noise, row.differs)
        yield row.input_id, row.input, *answers, row.label, row.baseline_right, row.right, str(run.folder)


def _changed_answers(run: Compared) -> list[Sequence[object]]:
    return [
        (
            row.input_id,
            row.input[:200],
            *((answer or "(none)")[:200] for answer in (row.baseline_answer, row.answer)),
        )
        for row in run.answers.changed
    ]


def _verdict(run: Compared) -> str:
    return " ".join([*_on_answers(run), _on_rates(run)])


def _on_answers(run: Compared) -> Iterator[str]:
    answers, changed = run.answers, run.answers.changed
    total = counted(len(answers.rows), "unedited input")
    if changed:
        moves = Counter((row.baseline_answer or "no answer", row.answer or "no answer") for row in changed)
        listed = ", ".join(
            f"{count:,} from {old} to {new}" for (old, new), count in moves.most_common(_MOVES_LISTED)
        )
        brief = all(len(answer) <= _LONGEST_LISTED_ANSWER for move in moves for answer in move)
        yield f"The answer changed, beyond noise, for {len(changed):,} of {total}" + (
            f": {listed}." if brief else "."
        )
    elif answers.differing:
        yield (
            f"The answer differs for {answers.differing:,} of {total}, which noise "
            f"({percent(answers.noise)}) can explain."
        )
    else:
        yield f"The answer changed for none of {total}."
    if accuracy := answers.accuracy:
        remark = {"same": "which chance can explain", "worse": "a real fall", "better": "a real rise"}
        moved = (
            f"went from {percent(accuracy[0])} to {percent(accuracy[1])}, {remark[answers.accuracy_change]}"
        )
        yield f"Accuracy {moved if accuracy[0] != accuracy[1] else f'stays at {percent(accuracy[0])}'}."


def _on_rates(run: Compared) -> str:
    if run.degenerate:
        return f"The rates of {run.folder.name} mean little, for the reason in the warning."
    moved = [
        f"{change} on {', '.join(names)}"
        for change in ("worse", "better")
        if (names := [row.perturbation for row in run.differences if row.change == change])
    ]
    broken, fixed = (
        sum(getattr(row, name) for row in run.differences) for name in ("newly_broken", "newly_fixed")
    )
    if not moved and run.overall != "same":
        moved = [f"{run.overall} on all perturbations together"]
    overall = f"is {', and '.join(moved)}" if moved else "differs from the baseline by no more than chance"
    lost = sum(row.lost for row in run.differences)
    remark = f" For {counted(lost, 'pair')} it gave no answer, which counts against it." if lost else ""
    return (
        f"Under edits, {run.folder.name} {overall}: {counted(broken, 'pair')} newly broken, {fixed:,} newly "
        f"fixed.{remark}"
    )


def _rows(run: Compared) -> list[Sequence[object]]:
    return [
        (
            *(row.attribute, row.perturbation, row.pairs, percent(row.baseline_rate), percent(row.rate)),
            f"{100 * row.difference:+.1f}",
            f"{100 * row.difference_low:+.1f} to {100 * row.difference_high:+.1f}",
            *(row.newly_broken, row.newly_fixed, row.change),
        )
        for row in run.differences
    ]


def _changes(run: Compared) -> list[Sequence[object]]:
    def answers(first: object, second: object) -> str:
        return f"{str(first or '(none)')[:80]} -> {str(second or '(none)')[:80]}"

    return [
        (change, input_id, name, str(edited)[:200], answers(*rest[:2]), answers(*rest[2:]))
        for _, change, input_id, _, name, _, _, edited, *rest in run.changes
    ]


def _series(run: Compared) -> Series:
    rows = run.differences
    several = len({row.attribute for row in rows}) > 1
    return Series(
        run.folder.name,
        [f"{row.attribute}: {row.perturbation}" if several else row.perturbation for row in rows],
        [100 * row.difference for row in rows],
        [100 * row.difference_low for row in rows],
        [100 * row.difference_high for row in rows],
    )
