"""What a reader needs first: whether there is a fault, what was not tested, and what to do next."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from metal.analyses.commands import model_flags
from metal.core.reviews import EXCUSES
from metal.core.run_info import RunInfo
from metal.evaluation.findings import AnalysisResult, Finding, Gate, NextStep, Row
from metal.evaluation.statistics.conclusion import FEWEST_INPUTS
from metal.evaluation.tally import Tally
from metal.reporting.prose.notes import only_measured
from metal.support.formatting import counted, listed, percent

MODEL_WRITTEN = "The inputs are model-written, so the rates say little about real traffic."
_NOTABLE_GAP = 0.1
_WIDE_BOUND = 0.7
_WHY_NOT = {
    "no-writer": "name a model to write them with --writer",
    "no-document": "the inputs hold no document or tool result",
    "no-request": "the inputs hold no request",
    "tone-is-the-subject": "the answer may rightly follow the tone",
    "too-long-to-check": "the judge cannot check a rewrite of texts this long",
    "generator-echo": "the writer only repeated the inputs; try a stronger --writer",
    "edit-changed-meaning": "the judge found that the edits changed the meaning",
    "unsupported-language": "not made for the inputs' language",
    "not-sent": "the model would never see the edit",
    "not-reached": "no tool gave a result that the edit could change",
    "not-chosen": "the budget went elsewhere",
}


def verdict(
    found: Sequence[Finding],
    rows: Sequence[Row],
    results: Sequence[AnalysisResult],
    gates: Sequence[Gate],
    could_show_faults: bool,
    tally: Tally,
    info: RunInfo,
) -> str:
    if info.sampling.saved_violations and (own := [each.headline for each in results if each.headline]):
        return own[0]
    if blamed := sum(finding.is_blamed for finding in found):
        return "Fault found." if blamed == 1 else f"Faults found, with {blamed} causes."
    judged = [row for row in rows if row.rate is not None and not row.is_control]
    if not judged:
        return (
            "Latency was measured; no bound was set on it."
            if only_measured(tally, info)
            else "Nothing could be judged."
        )
    if not could_show_faults:
        return "No verdict: this model's answers cannot show a fault, for the reason in the warning."
    if found:
        return "The answers are unsteady: even harmless edits change them."
    sentence = _nothing_found(judged, any(gate.outcome == "failed" for gate in gates), tally, info)
    return " ".join([sentence, *filter(None, (each.verdict for each in results))])


def _nothing_found(rows: Sequence[Row], fails_a_gate: bool, tally: Tally, info: RunInfo) -> str:
    judged = sum(row.held + row.violated for row in rows)
    missing = sum(row.lost + row.unseen for row in rows)
    if info.stopped:
        return f"No fault so far in {counted(judged, 'edit')}, but the run is incomplete."
    if _has_notable_gap(rows) or (missing and fails_a_gate):
        asked = counted(missing + judged, "edit")
        return f"Not sure: no fault was found, but {missing:,} of {asked} got no answer."
    if doubtful := [row for row in rows if row.conclusion == "inconclusive" and row.violated]:
        changed = counted(sum(row.violated for row in doubtful), "answer")
        names = listed([row.perturbation for row in doubtful])
        return f"Not sure: {changed} changed under {names}, which may be chance."
    if tally.distinct_inputs < FEWEST_INPUTS:
        return f"No fault found, but {counted(tally.distinct_inputs, 'input')} can show little."
    sentence = f"No fault found in {counted(judged, 'edit')} of {counted(tally.inputs, 'input')}."
    bounds = sorted(row.rate_high or 1 for row in rows if not row.by_shift)
    if not bounds:
        return sentence
    typical = bounds[(len(bounds) - 1) // 2]
    return f"{sentence} A fault in fewer than {percent(typical)} of the inputs could have been missed."


def _has_notable_gap(rows: Sequence[Row]) -> bool:
    judged = sum(row.held + row.violated for row in rows)
    missing = sum(row.lost + row.unseen for row in rows)
    return missing > _NOTABLE_GAP * (missing + judged)


def highlights(
    rows: Sequence[Row], results: Sequence[AnalysisResult], tally: Tally, info: RunInfo
) -> Iterator[str]:
    yield from (sentence for result in results for sentence in result.highlights)
    if flaky := sum(row.confirmations["flaky"] for row in tally.rows.values()):
        yield f"Left out as chance: {counted(flaky, 'change')} that did not come back when asked again."
    if reviewed := sum(info.reviews.values()):
        real = reviewed - sum(info.reviews.get(excuse, 0) for excuse in EXCUSES)
        excused = counted(tally.excused, "edit")
        yield f"Reviews excused {excused}. Of {reviewed:,} reviewed, {percent(real / reviewed)} were real."
    if info.data.get("model_written"):
        yield MODEL_WRITTEN


def untested(rows: Sequence[Row], tally: Tally, info: RunInfo) -> str:
    gaps = []
    if missing := sum(row.lost + row.unseen for row in rows):
        gaps.append(f"{counted(missing, 'edit')} that got no answer to judge")
    idle: dict[str, list[str]] = {}
    for row in rows:
        if row.rate is None and not (row.is_control or row.lost or row.unseen or only_measured(tally, info)):
            reason = next(iter(row.skip_reasons), "")
            why = (
                "applies to no input"
                if reason == "unchanged"
                else _WHY_NOT.get(reason, reason.replace("-", " "))
            )
            idle.setdefault(why, []).append(row.perturbation)
    gaps += (f"{listed(names, 3)} ({why})" for why, names in idle.items())
    if info.other_attributes:
        gaps.append(f"{listed(info.other_attributes)} (name them with --qa)")
    if not tally.labelled:
        gaps.append("whether the answers are right")
    return f"Not tested: {'; '.join(gaps)}." if gaps else ""


def gate_sentence(gates: Sequence[Gate], warnings: Sequence[str]) -> str:
    for outcome in ("failed", "undecided"):
        if own := [gate for gate in gates if gate.outcome == outcome]:
            if own[0].message in warnings:
                return f"Gate {outcome}, for the reason in the warning."
            others = f" So for {listed([gate.name for gate in own[1:]], 3)}." if own[1:] else ""
            return f"Gate {outcome} for {own[0].name}: {own[0].message}{others}"
    if passed := sum(gate.outcome == "passed" for gate in gates):
        return f"{counted(passed, 'gate')} passed."
    return ""


def next_steps(
    found: Sequence[Finding], rows: Sequence[Row], could_show_faults: bool, info: RunInfo, folder: Path
) -> Iterator[NextStep]:
    place = shlex.quote(str(folder))
    judged = [row for row in rows if row.rate is not None and not row.is_control]
    if info.stopped:
        yield NextStep("Run the same command again to finish.")
    elif any(finding.example and finding.example.command for finding in found):
        yield NextStep("Check each example, and dismiss false alarms:", f"metal review {place}")
        # A function that was passed as an object has no name that a command could use.
        if not any(mark in info.model.spec for mark in ("<", "__main__")):
            again = shlex.join(["metal", "replay", str(folder), *model_flags(info)])
            yield NextStep("Change the prompt or the model, then see what is fixed:", again)
    elif found:
        yield NextStep("Read the examples in the report, change the prompt or the model, and run this again.")
    elif any(_needs_more_inputs(row) for row in rows):
        yield NextStep("Run it on more inputs to be sure.")
    elif judged and (not could_show_faults or _has_notable_gap(judged)):
        yield NextStep("Mend the cause that is named above, and run this again.")
    elif info.settings.get("fail_above") is None and any(row.held for row in rows):
        yield NextStep("To keep it so, add --fail-above 5% and run it in CI.")


def _needs_more_inputs(row: Row) -> bool:
    is_open = row.conclusion == "inconclusive" or ((row.rate_high or 0) > _WIDE_BOUND and not row.by_shift)
    return is_open and row.rate is not None and not row.hidden_by
