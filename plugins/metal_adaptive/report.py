"""A run's results as CSV files and run.json, from which `summary` makes the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from metal import toolkit
from metal_adaptive.measures import Found, Run, apfd, found_by_budget, input_clusters
from metal_adaptive.search import Item, Outcome

FILES = ("order.csv", "apfd.csv", "progress.csv", "failures.csv", "report.html")

_FAILURE_COLUMNS = (
    *("id", "input", "expected", "output", "kind", "detail"),
    *("text", "perturbation", "perturbed_input", "perturbed_output"),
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
    tried = {index: outcome for run in runs.values() for index, outcome in run}
    failures = {index: outcome for index, outcome in tried.items() if outcome.passed is False}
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
    facts = {
        **method,
        "pool": len(cases),
        "noisy": sum(outcome.noisy for outcome in tried.values()),
        "strategies": [summary._asdict() for summary in summaries],
    }
    session.finish(facts, complete=complete)
    session.report(folder)
    session.print_json({**facts, "complete": complete, "folder": str(folder)})


def _summarise(name: str, run: Run, curve: Sequence[Found], pool: int) -> _Summary:
    total = curve[-1] if curve else Found(0, None, 0)
    failed = [not outcome.passed for _, outcome in run if outcome.passed is not None]
    score, skipped = apfd(failed) if len(run) == pool else None, len(run) - len(failed)
    return _Summary(name, score, len(run), total.failures, skipped, total.words, total.kinds)


def _failure_row(case: Item, outcome: Outcome, cluster: str | None) -> list[str | None]:
    kind = cluster or "; ".join(outcome.kinds)
    return [case.id, case.text, outcome.expected, outcome.output, kind, outcome.reason, *outcome.shown]
