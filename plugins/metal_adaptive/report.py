"""A run's results as CSV files, a page, a terminal table and JSON."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from metal import toolkit
from metal_adaptive.measures import Found, Run, apfd, found_by_budget, input_clusters
from metal_adaptive.search import Item, Outcome

FILES = ("order.csv", "apfd.csv", "progress.csv", "failures.csv", "report.html")

_FAILURE_COLUMNS = ("id", "input", "expected", "output", "kind", "detail")
_EARLY_SHARE = 0.2
_CHART_POINTS = 400
_FAILURES_SHOWN = 50
_CHARACTERS_SHOWN = 600
_CURVES = (
    ("Failures found", "The sooner a line rises, the fewer tests that strategy needs."),
    ("Distinct words in the outputs", "Output diversity: one output for each test, lower-cased."),
    (
        "Kinds of failure",
        "A kind is a pair of expected and given answers, a violated perturbation, or for free text a "
        "cluster of the inputs. A strategy that finds one fault again and again stays low here.",
    ),
)


class _Summary(NamedTuple):
    strategy: str
    apfd: float | None
    tests: int
    failures: int
    skipped: int
    distinct_words: int | None
    failure_kinds: int


def publish(
    session: toolkit.Session,
    folder: Path,
    cases: Sequence[Item],
    runs: Mapping[str, Run],
    method: Mapping[str, Any],
    complete: bool,
) -> None:
    failures = {index: outcome for run in runs.values() for index, outcome in run if outcome.passed is False}
    clusters = input_clusters(cases, (index for index, outcome in failures.items() if not outcome.kinds))
    curves = {name: found_by_budget(run, clusters) for name, run in runs.items()}
    summaries = [_summarise(name, run, curves[name], len(cases)) for name, run in runs.items()]
    listed = [_failure_row(cases[index], outcome, clusters.get(index)) for index, outcome in failures.items()]
    order = (
        (name, rank, cases[index].id, outcome.passed)
        for name, run in runs.items()
        for rank, (index, outcome) in enumerate(run, 1)
    )
    progress = ((name, tests, *found) for name in curves for tests, found in enumerate(curves[name], 1))
    toolkit.write_csv(folder / "order.csv", ("strategy", "rank", "id", "passed"), order)
    toolkit.write_csv(folder / "apfd.csv", _Summary._fields, summaries)
    toolkit.write_csv(
        folder / "progress.csv",
        ("strategy", "tests", "failures", "distinct_words", "failure_kinds"),
        progress,
    )
    toolkit.write_csv(folder / "failures.csv", _FAILURE_COLUMNS, listed)

    lead = _lead(summaries, len(cases), method, complete)
    if noisy := len({index for run in runs.values() for index, outcome in run if outcome.noisy}):
        lead += (
            f" In {noisy:,} other {'test' if noisy == 1 else 'tests'}, a changed answer could not be told "
            "from the model's noise when both texts were asked again; metal run weighs those over all inputs."
        )
    asked_once = method["oracle"] == "expected" and method["executions"] == 1
    if failures and asked_once and not session.backend.deterministic:
        lead += (
            " Each test was run once. If the model's answers vary, some failures are chance; "
            "--executions 5 keeps those that recur."
        )
    header, rows = _table(summaries, curves, len(cases))
    sections = [
        toolkit.Section("Strategies", _note(summaries, len(cases)), table=(header, rows)),
        *_charts(curves, len(cases), method.get("recorded_failures")),
        *_first_failures(listed),
    ]
    toolkit.write_page(folder / "report.html", "Adaptive testing", lead, sections)
    facts = {
        **method,
        "pool": len(cases),
        "noisy": noisy,
        "strategies": [summary._asdict() for summary in summaries],
    }
    session.finish(facts, complete=complete)
    session.say(lead)
    session.table(header, rows)
    session.say(f"{_note(summaries, len(cases))}\nResults: {folder / 'report.html'}")
    session.print_json({**facts, "complete": complete, "folder": str(folder)})


def _summarise(name: str, run: Run, curve: Sequence[Found], pool: int) -> _Summary:
    total = curve[-1] if curve else Found(0, None, 0)
    failed = [not outcome.passed for _, outcome in run if outcome.passed is not None]
    score, skipped = apfd(failed) if len(run) == pool else None, len(run) - len(failed)
    return _Summary(name, score, len(run), total.failures, skipped, total.words, total.kinds)


def _failure_row(case: Item, outcome: Outcome, cluster: str | None) -> list[str | None]:
    return [
        case.id,
        case.text,
        outcome.expected,
        outcome.output,
        cluster or "; ".join(outcome.kinds),
        outcome.reason,
    ]


def _lead(summaries: Sequence[_Summary], pool: int, method: Mapping[str, Any], complete: bool) -> str:
    best = max(summaries, key=lambda summary: (summary.apfd or 0, summary.failures))
    noun = "failure" if best.failures == 1 else "failures"
    lead = f"{best.strategy} found {best.failures:,} {noun} in {best.tests:,} of {pool:,} tests"
    if best.skipped:
        lead += f" ({best.skipped:,} could not be judged)"
    if best.apfd is not None:
        lead += f", with an APFD of {best.apfd:.3f}; random order expects 0.500"
    elif method.get("recorded_failures"):
        lead += f"; random order expects {best.tests * method['recorded_failures'] / pool:,.1f}"
    return f"{'' if complete else 'The run is incomplete. '}{lead}. Oracle: {method['oracle']}."


def _note(summaries: Sequence[_Summary], pool: int) -> str:
    if any(summary.tests < pool for summary in summaries):
        return (
            "APFD needs every test run. The share of chosen tests that fail is not the model's failure rate."
        )
    if not any(summary.failures for summary in summaries):
        return "APFD is undefined, since no test failed."
    return "APFD nears 1 as the failures come first."


def _table(
    summaries: Sequence[_Summary], curves: Mapping[str, Sequence[Found]], pool: int
) -> tuple[list[str], list[list[object]]]:
    """Orders of the whole pool all end at the same totals, so those are compared early on."""
    longest = max(summary.tests for summary in summaries)
    early = math.ceil(_EARLY_SHARE * pool) if longest == pool else longest
    prefix = f"first {early:,}: " if longest == pool else ""
    header = [
        "strategy",
        "APFD",
        "tests",
        "skipped",
        *(prefix + name for name in ("failures", "words", "kinds")),
    ]
    rows: list[list[object]] = []
    for summary in summaries:
        found = curves[summary.strategy][:early] or [Found(0, None, 0)]
        rows.append([summary.strategy, summary.apfd, summary.tests, summary.skipped, *found[-1]])
    return header, rows


def _charts(
    curves: Mapping[str, Sequence[Found]], pool: int, known_failures: int | None
) -> list[toolkit.Section]:
    longest = max(map(len, curves.values()))
    if longest == pool:
        known_failures = max(curve[-1].failures for curve in curves.values() if curve)
    sections = []
    for column, (heading, text) in enumerate(_CURVES):
        series = []
        for name, curve in curves.items():
            if curve and curve[-1][column] is not None:
                budgets = [*range(1, len(curve), math.ceil(len(curve) / _CHART_POINTS)), len(curve)]
                series.append(
                    toolkit.Series(name, [0, *budgets], [0, *(curve[n - 1][column] for n in budgets)])
                )
        if series and column == 0 and known_failures:
            series.append(
                toolkit.Series("expected at random", [0, longest], [0, known_failures * longest / pool])
            )
        if series:
            sections.append(
                toolkit.Section(heading, text, toolkit.Chart("lines", series, "Tests run", heading))
            )
    return sections


def _first_failures(listed: Sequence[Sequence[str | None]]) -> list[toolkit.Section]:
    def short(text: str | None) -> str | None:
        return text[:_CHARACTERS_SHOWN] + "…" if text and len(text) > _CHARACTERS_SHOWN else text

    rows = [[short(cell) for cell in row] for row in listed[:_FAILURES_SHOWN]]
    text = f"The first {len(rows)} of {len(listed):,}, in the order found. failures.csv has them all."
    return [toolkit.Section("Failures", text, table=(_FAILURE_COLUMNS, rows))] if rows else []
