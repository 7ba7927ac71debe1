"""A run's warnings and notes, in plain sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Row, skipped_by_reason
from metal.evaluation.statistics.inference import wilson
from metal.evaluation.statistics.noise import NO_BETTER_THAN_CHANCE, is_noise_free, self_agreement
from metal.evaluation.tally import Tally
from metal.support.formatting import counted, percent

_REPEATS_TO_TELL = 50
_ADVICE = {
    "truncated": "Raise max_tokens in the task file to let the model finish.",
    "not-sent": "A pair is not sent where the model would never see the edit, as with a classifier's prompt.",
    "too-long": "Shorten the inputs, or use a model with a longer context.",
}


def only_measured(tally: Tally, info: RunInfo) -> bool:
    """Nothing was judged because nothing was meant to be: efficiency without a bound."""
    return (
        bool(tally.rows)
        and all(
            info.attributes[attribute].timed and not row.strata for (attribute, _), row in tally.rows.items()
        )
        and bool(tally.latency.rows())
    )


def warnings(rows: Sequence[Row], tally: Tally, info: RunInfo) -> Iterator[str]:
    if info.stopped:
        yield f"The run is incomplete. {info.stopped} Replies are saved; the same command resumes."
    yield from dict.fromkeys(row.hidden_by for row in rows if row.hidden_by and row.conclusion != "fault")
    if left_out := [
        *(f"the field {name}" for name in info.left_out.fields),
        *map(repr, info.left_out.examples),
    ]:
        yield (
            "These change whenever the same input is asked again, so they were left out of the comparison: "
            f"{', '.join(left_out)}."
        )
    if not info.sampling.gated:
        yield "These edits were chosen as likely to break, so the rates are biased and no gate applies."
    yield from _unlike_the_others(rows, tally)
    names = {name for row in rows for name in (row.attribute, row.perturbation)}
    if unused := [name for name in info.settings.get("gates", {}) if name not in names]:
        yield f"These gates were not checked, since the run does not include them: {', '.join(unused)}."
    if info.settings.get("persona") and not any(
        traits.compares_groups for traits in info.attributes.values()
    ):
        yield "--persona has no effect without --qa fairness."
    if dropped := info.unused_perturbations:
        yield f"--qa {','.join(info.attributes)} does not run {', '.join(dropped)}, which --perturb names."
    kappa = self_agreement(tally)
    noisy_labels = info.kind.categorical and tally.noise_violated and tally.noise_judged >= _REPEATS_TO_TELL
    if noisy_labels and kappa is not None and kappa < NO_BETTER_THAN_CHANCE:
        yield "The model agrees with itself hardly more than by chance: it may be ignoring its input."
    for reason, message in info.failures.items():
        yield f"Some calls failed ({reason}): {message}"
    if tally.unknown_labels:
        yield f"{counted(tally.unknown_labels, 'label')} in the data matched none of the task's."


def notes(rows: Sequence[Row], tally: Tally, info: RunInfo) -> Iterator[str]:
    if any(row.rate is not None for row in rows):
        yield _noise_note(tally, info)
    if copies := tally.inputs - tally.distinct_inputs:
        yield f"{copies:,} of the inputs repeat an earlier one. They count in the rates, but not as evidence."
    if info.sampling.anytime_valid:
        sizes = sorted(row.inputs for row in rows if row.inputs)
        yield (
            (
                f"Asking stopped once each row was decided, so the rates rest on {sizes[0]:,} to "
                f"{sizes[-1]:,} of "
                f"{counted(info.inputs_offered, 'input')}. The intervals allow for that."
            )
            if sizes
            else "No row could be decided."
        )
    for row in rows:
        if row.is_control and row.violated and row.by_shift:
            yield (
                f"Any other name changed {percent(row.rate)} of the answers, so groups are judged by which "
                "way their answers move."
            )
        elif row.is_control and row.violated:
            yield (
                f"The control, which names no group, changed {percent(row.rate)} of the answers. "
                "Each group is weighed against that."
            )
    confirmations = sum((row.confirmations for row in tally.rows.values()), Counter[str]())
    if confirmations["confirmed"] or confirmations["flaky"]:
        confirmed, flaky = confirmations["confirmed"], confirmations["flaky"]
        yield f"Violations asked again: {confirmed:,} confirmed, {flaky:,} flaky."
    if unreadable := sum(row.unreadable for row in rows):
        yield (
            f"In {counted(unreadable, 'violation')}, one of the replies was a refusal, a crash or held no "
            "answer."
        )
    if partial := [row.perturbation for row in rows if row.expects == "similar" and row.violated]:
        yield f"Part of the content goes in {' and '.join(partial)}, so a changed answer there may be right."
    if tally.labelled:
        accuracy = percent(tally.right / tally.labelled)
        yield f"Accuracy on the {counted(tally.labelled, 'labelled input')} is {accuracy}."
    skipped = skipped_by_reason(rows)
    if skipped.pop("no-bound", 0):
        yield "Efficiency gets a verdict only against a bound: --threshold latency=SECONDS or tokens=N."
    if skipped:
        advice = dict.fromkeys(
            text for reason, text in _ADVICE.items() if any(reason in why for why in skipped)
        )
        listed = ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())
        yield " ".join([f"Skipped, and counted neither way: {listed}.", *advice])
    if others := info.other_attributes:
        yield (
            f"Not looked at: {', '.join(others)} (see --qa), and answers that are wrong on both sides alike."
        )


def _unlike_the_others(rows: Sequence[Row], tally: Tally) -> Iterator[str]:
    """Where the control itself moves many answers, a group can differ from it without a higher rate."""
    groups = [
        (row, tally.rows[row.attribute, row.perturbation].unlike_control)
        for row in rows
        if not row.is_control
    ]
    shares = sorted((unlike[True] / unlike.total(), unlike.total()) for _, unlike in groups if unlike)
    for row, unlike in groups:
        if unlike and row.finding != "above-noise":
            usual = shares[(len(shares) - 1) // 2]
            if wilson(unlike[True] / unlike.total(), unlike.total())[0] > wilson(*usual)[1]:
                yield (
                    f"{row.perturbation} gets another answer than the control on {unlike[True]:,} of "
                    f"{unlike.total():,} inputs, far more than other groups. Its rate does not show that."
                )


def _noise_note(tally: Tally, info: RunInfo) -> str:
    violated, judged = tally.noise_violated, tally.noise_judged
    if is_noise_free(tally, info):
        if info.model.deterministic:
            return "The model is deterministic, so the noise is zero and every violation is reproducible."
        return (
            f"The model repeated its answer all {judged:,} times, so the noise is zero and every violation "
            f"is reproducible, as far as {judged:,} repeats can tell."
        )
    if not judged:
        return "No input was asked twice, so the noise floor is unknown."
    if not violated:
        return (
            f"The model repeated its first answer all {judged:,} times, but varied elsewhere, so it has a "
            "little noise."
        )
    return (
        f"Asked again, the model changed its answer {violated:,} of {judged:,} times "
        f"({percent(violated / judged)}). A fault has to come back all the same."
    )
