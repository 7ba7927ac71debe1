"""A run's verdict in a few sentences, the first of which can stand alone."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import median

from metal.core.run_info import RunInfo
from metal.evaluation.findings import AnalysisResult, Fault, Row
from metal.evaluation.statistics.conclusion import FEWEST_INPUTS
from metal.evaluation.tally import Tally
from metal.reporting.prose.notes import only_measured
from metal.support.formatting import counted, percent

_NAMES_LISTED = 4
_EFFECTS = {"same": "changed the answer", "different": "left the answer as it was"}
# About this many violations against none for the control pass the test.
_VIOLATIONS_TO_SETTLE = 10
_NOTABLE_GAP = 0.1


def headline(
    rows: Sequence[Row], parts: Sequence[AnalysisResult], degenerate: bool, tally: Tally, info: RunInfo
) -> str:
    if own := [part.headline for part in parts if part.headline]:
        return own[0]
    faults = [fault for part in parts for fault in part.faults]
    rows = [row for row in rows if not row.is_control]
    judged = [row for row in rows if row.rate is not None]
    if not judged and not faults:
        return (
            "Latency was measured; no bound was set on it."
            if only_measured(tally, info)
            else "Nothing could be judged."
        )
    sentences = [*_faults(judged, faults, info)] or [*_changed(judged, info)]
    sentences += [*_fragile(judged), *_inconclusive(judged, tally.distinct_inputs, info)]
    missing, asked = sum(row.lost + row.unseen for row in rows), sum(row.held + row.violated for row in rows)
    if missing and (any(row.lost for row in rows) or missing > _NOTABLE_GAP * (missing + asked)):
        opening = "Besides," if sentences else "Inconclusive:"
        sentences.append(
            f"{opening} {missing:,} of {counted(missing + asked, 'pair')} got no answer to judge."
        )
    if faults or any(row.conclusion == "fault" for row in judged):
        return " ".join(sentences)
    if degenerate or all(row.hidden_by and row.finding != "above-noise" for row in judged):
        return "No verdict: this model's answers cannot show a fault, for the reason in the warning."
    return " ".join(
        [*(sentences or _none_seen(judged, tally, info)), *filter(None, (p.verdict for p in parts))]
    )


def _listed(rows: Sequence[Row]) -> str:
    names = list(dict.fromkeys(row.perturbation for row in rows))
    if len(names) > _NAMES_LISTED:
        names[_NAMES_LISTED - 1 :] = [f"{len(names) - _NAMES_LISTED + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _share(*rows: Row) -> str:
    violated = sum(row.violated for row in rows)
    return f"{violated:,} of {counted(violated + sum(row.held for row in rows), 'pair')}"


def _faults(rows: Sequence[Row], faults: Sequence[Fault], info: RunInfo) -> Iterator[str]:
    described = {fault[:2] for fault in faults}
    real = [
        row
        for row in rows
        if row.conclusion == "fault" and (row.attribute, row.perturbation) not in described
    ]
    real.sort(key=lambda row: (row.violated < FEWEST_INPUTS, row.expects != "same", -(row.rate_low or 0)))
    if faults:
        yield f"Fault found. {faults[0].message}"
        if more := len(faults) - 1:
            yield faults[1].message if more == 1 else f"{more} more faults are listed below."
    if real:
        worst = real[0]
        subject = "asking again" if info.attributes[worst.attribute].measures_noise else worst.perturbation
        control = "" if worst.control is None else f", against {percent(worst.control)} for its control"
        yield (
            f"{'Besides,' if faults else 'Fault found:'} {subject} "
            f"{_EFFECTS.get(worst.expects, 'broke the relation')} "
            f"in {_share(worst)}. That is {percent(worst.rate)} (95% interval {percent(worst.rate_low)} to "
            f"{percent(worst.rate_high)}){control}."
        )
    if others := real[1:]:
        yield f"There is also a fault under {_listed(others)}."


def _changed(rows: Sequence[Row], info: RunInfo) -> Iterator[str]:
    """Violations that are real although no one perturbation can be blamed for them."""
    edits = [row for row in rows if info.attributes[row.attribute].edits_are_the_test]
    controls = [row.control for row in edits if row.control is not None]
    if controls and sum(row.finding == "above-noise" for row in edits) > 1:
        yield (
            f"Edits broke {_share(*edits)}, which noise cannot explain. Control edits, which no reader would "
            f"notice, changed {percent(median(controls))} of the answers."
        )


def _fragile(rows: Sequence[Row]) -> Iterator[str]:
    if fragile := [row for row in rows if row.conclusion == "fragile-inputs"]:
        yield f"Fragile inputs, which control edits break too, explain {_listed(fragile)}."


def _inconclusive(rows: Sequence[Row], distinct_inputs: int, info: RunInfo) -> Iterator[str]:
    open_rows = [row for row in rows if row.conclusion == "inconclusive" and row.violated]
    if not open_rows:
        if all(row.conclusion == "inconclusive" for row in rows):
            yield (
                f"Inconclusive: no pair was violated, but fewer than {FEWEST_INPUTS} distinct inputs rule "
                "out little."
            )
        return
    worst = max(open_rows, key=lambda row: row.violated)
    opening = f"Inconclusive: {_listed(open_rows)} broke {_share(*open_rows)}"
    if worst.noise is None:
        yield f"{opening}, and noise was not measured. --noise-repeats 1 would settle it."
    elif worst.finding == "above-noise" and worst.control is None:
        yield (
            f"{opening}, beyond noise, but no control edit shows whether any edit would. A run with "
            "controls and more inputs would settle it."
        )
    else:
        controlled = worst.finding == "above-noise" or info.attributes[worst.attribute].control
        baseline, floor = ("the control", worst.control or 0) if controlled else ("noise", worst.noise)
        # A perturbation that applies to few of the inputs needs so many more.
        inputs = 10 * math.ceil(_inputs_to_settle(worst, floor) * distinct_inputs / max(1, worst.inputs) / 10)
        remedy = "--confirm, or about" if baseline == "noise" and worst.confirmed is None else "About"
        each = " each" if len(open_rows) > 1 else ""
        yield f"{opening}, too few to tell{each} from {baseline}. {remedy} {inputs:,} inputs would settle it."


def _inputs_to_settle(row: Row, floor: float) -> float:
    rate = row.rate or 0
    needed = _VIOLATIONS_TO_SETTLE * rate / (rate - floor) ** 2 if rate > floor else 0
    return max(needed, 2 * row.inputs)


def _none_seen(rows: Sequence[Row], tally: Tally, info: RunInfo) -> Iterator[str]:
    pairs = sum(row.held + row.violated for row in rows)
    yield f"No fault seen in {counted(pairs, 'pair')} on {counted(tally.inputs, 'input')}."
    # A shift has a sentence of its own.
    rows = [row for row in rows if not row.by_shift]
    if not rows:
        return
    if any(row.violated for row in rows):
        framed = all(info.attributes[row.attribute].control for row in rows if row.violated)
        yield (
            "Answers changed no more often than "
            f"{'under the control' if framed else 'when the model is simply asked again'}."
        )
    by_bound = sorted(rows, key=lambda row: row.rate_high or 1)
    usual, loosest = by_bound[(len(rows) - 1) // 2], by_bound[-1]
    if percent(usual.rate_high) == percent(loosest.rate_high):
        yield f"That rules out a violation rate above {percent(loosest.rate_high)}."
    else:
        yield (
            f"That rules out a violation rate above {percent(usual.rate_high)} for half of the rows, "
            "and above "
            f"{percent(loosest.rate_high)} for {loosest.perturbation}, where the evidence is least."
        )
