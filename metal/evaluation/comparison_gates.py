"""The gates of `metal compare`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from metal.evaluation.answer_changes import AnswerChanges
from metal.evaluation.comparison import Compared, Difference
from metal.evaluation.findings import Gate
from metal.evaluation.statistics.conclusion import SUGGESTIVE_EXCESS, SUGGESTIVE_P
from metal.support.formatting import percent

_ANSWERS = "answers"
# With more answers changed than this, the two runs' rates describe different behaviour.
_MOST_CHANGED = 0.5


def comparison_gates(run: Compared, rise: float | None, changed: float | None, biased: bool) -> list[Gate]:
    """`rise` is `--fail-above` and `changed` is `--fail-changed`."""
    gates = _gates(run, rise, changed, biased)
    if not run.hidden_by:
        return gates
    return [
        replace(g, outcome="undecided", message=run.hidden_by) if g.outcome == "passed" else g for g in gates
    ]


def _gates(run: Compared, rise: float | None, changed: float | None, biased: bool) -> list[Gate]:
    gates = []
    answers = run.answers
    if changed is not None:
        gates.append(_changed_gate(answers, changed))
    if rise is None:
        return gates
    if changed is None and answers.accuracy_change != "better" and _share(answers) > _MOST_CHANGED:
        message = (
            f"{percent(_share(answers))} of the answers changed, so equal rates mean nothing. "
            "--fail-changed allows a share."
        )
        gates.append(Gate(_ANSWERS, "changed", _MOST_CHANGED, "failed", message))
    if accuracy := answers.accuracy:
        fell = answers.accuracy_change == "worse" and accuracy[0] - accuracy[1] > rise
        message = f"Accuracy went from {percent(accuracy[0])} to {percent(accuracy[1])}."
        gates.append(Gate(_ANSWERS, "accuracy", rise, "failed" if fell else "passed", message))
    return gates + [_rate_gate(row, run, rise, biased) for row in run.differences]


def _share(answers: AnswerChanges) -> float:
    return len(answers.changed) / max(1, len(answers.rows))


def _changed_gate(answers: AnswerChanges, limit: float) -> Gate:
    gate, total = partial(Gate, _ANSWERS, "changed", limit), len(answers.rows)
    if not total:
        return gate("undecided", "No input was answered in both runs.")
    if not answers.beyond_noise and answers.differing / total - (answers.noise or 0) > max(
        limit, SUGGESTIVE_EXCESS
    ):
        return gate(
            "undecided", f"{answers.differing:,} of {total:,} answers differ: too few to tell from noise."
        )
    message = (
        f"{len(answers.changed):,} of {total:,} answers changed beyond noise; the limit is {percent(limit)}."
    )
    return gate("failed" if _share(answers) > limit else "passed", message)


def _rate_gate(row: Difference, run: Compared, limit: float, biased: bool) -> Gate:
    message = (
        f"The rate went from {percent(row.baseline_rate)} to {percent(row.rate)} on {row.pairs:,} pairs."
    )
    gate = partial(Gate, row.attribute, row.perturbation, limit)
    if biased:
        return gate("skipped", message)
    if run.degenerate:
        return gate("failed", run.degenerate)
    if row.difference <= limit:
        return gate("passed", message)
    if row.lost > limit * row.pairs:
        return gate("failed", f"{message} {row.lost:,} of them got no answer in this run.")
    if "worse" in (row.change, run.overall):
        return gate("failed", message)
    nothing_fixed = not run.answers.noise and not any(other.newly_fixed for other in run.differences)
    if nothing_fixed or (row.p_value is not None and row.p_value <= SUGGESTIVE_P and row.difference_low > 0):
        return gate(
            "undecided", f"{message} That is too few to tell from chance; more inputs would settle it."
        )
    return gate("passed", f"{message} Chance explains that.")
