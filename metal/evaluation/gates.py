"""Decides whether a run passes its limits. Noise alone fails none, and a degenerate run passes none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Fault, Gate, Row
from metal.evaluation.tally import Tally
from metal.support.errors import MetalError, suggest
from metal.support.formatting import percent

_FEWEST_INPUTS = 5
_ONE_ANSWER_OVERALL = 0.95
_MANY_INPUTS = 20
_ONE_ANSWER_TO_ORIGINALS = 0.98
_LABELS_AGREE = 0.95
_TOLERATED_UNSEEN = 0.1


def degenerate_reason(tally: Tally, info: RunInfo) -> str | None:
    """Why low rates would mean nothing for this model, if that is so."""
    answered = tally.original_answers.total()
    asked = answered + tally.original_problems.total()
    for good, total, what in (
        (tally.readable, tally.replies, "replies"),
        (answered, asked, "original inputs"),
    ):
        if good < total / 2:
            causes = ", ".join(f"{count} {why}" for why, count in tally.original_problems.most_common(3))
            return f"Only {good:,} of {total:,} {what} gave a readable answer" + (
                f" (originals: {causes})." if causes else "."
            )
    if answered < _FEWEST_INPUTS or not info.sampling.gated or info.one_answer_is_usual:
        return None
    if tally.labelled >= answered / 2 and tally.right >= _LABELS_AGREE * tally.labelled:
        return None
    answer, count = max(((a, n) for a, n in tally.original_answers.items() if a), key=lambda item: item[1])
    overall = tally.all_answers[answer] >= _ONE_ANSWER_OVERALL * tally.readable
    if overall or (answered >= _MANY_INPUTS and count >= _ONE_ANSWER_TO_ORIGINALS * answered):
        return (
            f"The model gives nearly one answer to everything: '{answer[:60]}' to {count:,} of {answered:,} "
            "inputs. Such a model looks robust without being so. Use inputs whose answers differ, or "
            "check the model and the prompt."
        )
    return None


def check_gate_names(limits: Iterable[str], known: Iterable[str]) -> None:
    """`known` may hold patterns, such as `persona:*`."""
    names = set(known)
    for name in limits:
        if name not in names and not any(fnmatchcase(name, pattern) for pattern in names):
            raise MetalError(f"gates: '{name}' is no attribute or perturbation. {suggest(name, names)}")


def apply_gates(
    rows: Sequence[Row], faults: Sequence[Fault], degenerate: str | None, info: RunInfo
) -> list[Gate]:
    gates = {}
    for row in rows:
        limit = info.limit(row.attribute, row.perturbation)
        if limit is not None and not row.is_control:
            key = (row.attribute, row.perturbation)
            gates[key] = Gate(*key, limit, *_outcome(row, limit, degenerate, info))
    if not info.sampling.gated:
        return list(gates.values())
    for attribute, name, message, rate, *_ in faults:
        limit = info.limit(attribute, name)
        known = gates.get((attribute, name))
        if limit is not None and (rate is None or rate > limit) and not (known and known.outcome == "failed"):
            gates[attribute, name] = Gate(attribute, name, limit, "failed", message)
    return list(gates.values())


def _outcome(
    row: Row, limit: float, degenerate: str | None, info: RunInfo
) -> tuple[Literal["passed", "failed", "undecided", "skipped"], str]:
    if not info.sampling.gated:
        return "skipped", "The pairs were chosen to violate, so the rate is biased and no gate applies."
    if degenerate:
        return "failed", degenerate
    asked = row.held + row.violated + row.lost + row.unseen
    real = row.finding != "within-noise"
    missing = row.lost + (row.unseen if row.unseen > _TOLERATED_UNSEEN * asked else 0)
    figures = f"{row.violated:,} of {row.violated + row.held:,} answers broke ({percent(row.rate)})"
    if row.rate is not None and row.rate > limit and real:
        return "failed", f"{figures}, above the limit of {percent(limit)}."
    traits = info.attributes[row.attribute]
    if traits.edits_are_the_test and row.faults > limit * (row.violated + row.held):
        again = f"{row.faults:,} of them again and again"
        return "failed", f"{figures}, {again}, which is above the limit of {percent(limit)}."
    if row.conclusion == "fault" and not real and info.attributes[row.attribute].compares_groups:
        return "failed", "Its group's answers shift against the other groups': see effects.csv."
    if missing and not info.stopped and missing + real * row.violated > limit * asked:
        return (
            "failed",
            (
                f"{missing:,} of {asked:,} edits got no answer to judge, which counts against the limit of "
                f"{percent(limit)}."
            ),
        )
    if row.rate is None and row.perturbation in info.settings.get("gates", {}):
        return "undecided", "It was not tested on any input."
    if row.rate is None:
        return "skipped", "Nothing could be judged."
    if info.stopped:
        return "skipped", f"{figures} so far, but the run is incomplete."
    if row.hidden_by:
        return "undecided", row.hidden_by
    baseline = "naming no group" if traits.control else "noise"
    if row.rate > limit and row.undecided and row.conclusion != "none-seen":
        return (
            "undecided",
            (
                f"{figures}, against {percent(row.noise)} for {baseline}: too few to tell. More inputs "
                "would settle it."
            ),
        )
    if row.by_shift:
        return "passed", "No shift against the other groups was found."
    if row.rate > limit:
        return "passed", f"{figures}, which {baseline} ({percent(row.noise)}) explains."
    return (
        "passed",
        (
            f"{figures}, within the limit of {percent(limit)}. A rate above {percent(row.rate_high)} is "
            "ruled out."
        ),
    )
