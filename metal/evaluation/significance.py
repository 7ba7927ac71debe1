"""Turns counts into rates, tests them against noise and controls, and draws each row's conclusion."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from metal.core.run_info import RunInfo
from metal.evaluation import sequences
from metal.evaluation.findings import Conclusion, Row
from metal.evaluation.statistics import (
    ALPHA,
    Strata,
    Stratum,
    effective_size,
    excess_p_value,
    holm,
    partly_paired_p_value,
    sign_p_value,
    wilson,
)
from metal.evaluation.tally import RowTally, Tally

NO_BETTER_THAN_CHANCE = 0.2
FEWEST_INPUTS = 5
_DEPENDENCE_Z = 4
# Rechecks are a second chance for a finding, so they get only a small share of the level.
_RECHECK_LEVEL = 0.01
_RECHECKS_CLEAR = 0.05
_REPRODUCED_SHARE = 0.25
# Short of significance, this much evidence or excess still forbids saying that nothing was seen.
SUGGESTIVE_P = 0.25
SUGGESTIVE_EXCESS = 0.15


def test_significance(tally: Tally, info: RunInfo) -> list[Row]:
    rows = [_rates(attribute, name, counts, info) for (attribute, name), counts in tally.rows.items()]
    judged = [(row, tally.rows[row.attribute, row.perturbation]) for row in rows if row.rate is not None]
    _test_against_noise(judged, tally, info)
    controlled = [(row, counts) for row, counts in judged if row.control is not None and counts.has_control]
    test = sequences.excess_p_value if info.sampling == "sequential" else partly_paired_p_value
    p_values = holm([test(counts.control_strata) for _, counts in controlled])
    beats_control = {id(row) for (row, _), p in zip(controlled, p_values, strict=True) if p <= ALPHA}
    for row, counts in judged:
        if row.finding == "above-noise":
            row.conclusion = _blame(row, counts, id(row) in beats_control, info)
        elif row.finding == "within-noise":
            row.undecided = not row.is_control and _is_undecided(row, counts, info)
            row.conclusion = "inconclusive" if row.undecided or row.inputs < FEWEST_INPUTS else "none-seen"
    return rows


def _test_against_noise(judged: Sequence[tuple[Row, RowTally]], tally: Tally, info: RunInfo) -> None:
    quiet, tested = is_noise_free(tally, info), []
    varying = {row.attribute for row, _ in judged if row.noise}
    for row, counts in judged:
        attribute = info.attributes[row.attribute]
        if attribute.measures_noise or (
            row.noise is None and quiet and not (attribute.control or attribute.timed)
        ):
            row.noise = 0.0
        if row.noise is None:
            continue
        row.finding = "within-noise"
        # A group's answer may differ by the chance of its wording alone, however deterministic the model.
        reproducible = quiet and (not attribute.control or info.sampling == "replayed")
        if attribute.measures_noise or (reproducible and row.attribute not in varying):
            row.finding = "above-noise" if row.violated else "within-noise"
        elif not row.is_control:
            tested.append((row, counts))
    test = sequences.excess_p_value if info.sampling == "sequential" else excess_p_value
    p_values = holm([test(counts.strata) for _, counts in tested])
    # A suite has few pairs in each row, and asks just one question: does any of it still break?
    together = (
        excess_p_value(sum((c.strata for _, c in tested), Counter[Stratum]()))
        if info.sampling == "replayed"
        else 1
    )
    for (row, counts), p_value in zip(tested, p_values, strict=True):
        row.p_value = min(p_value, together) if row.violated else p_value
        if not info.attributes[row.attribute].control:
            rechecked = sign_p_value(*counts.recheck_lead) * len(tested) * ALPHA / _RECHECK_LEVEL
            row.p_value = min(row.p_value, rechecked)
        if quiet and not (row.violated or row.attribute in varying):
            row.p_value = None
        # An answer that stays says nothing about the edit if the answers never follow the input anyway.
        elif row.p_value <= ALPHA and (row.expects != "different" or _follows_its_input(tally, info)):
            row.finding = "above-noise"


def _blame(row: Row, counts: RowTally, beats_control: bool, info: RunInfo) -> Conclusion:
    """Whether violations beyond noise are the perturbation's doing."""
    if beats_control or not info.attributes[row.attribute].edits_are_the_test:
        return "fault"
    checked = [(s, n) for s, n in counts.control_strata.items() if s.violated and s.baseline_judged]
    also_broken = sum(count for stratum, count in checked if stratum.baseline_violated)
    if also_broken and 2 * also_broken >= sum(count for _, count in checked):
        return "fragile-inputs"
    # A suite's pairs were picked for breaking, so there is no sample to test.
    return "fault" if info.sampling == "replayed" else "inconclusive"


def _is_undecided(row: Row, counts: RowTally, info: RunInfo) -> bool:
    """Whether violations short of significance are still too many to put down to chance."""
    excess = (row.rate or 0) - (row.noise or 0)
    p_value = 1.0 if row.p_value is None else row.p_value
    more, fewer = counts.recheck_lead
    did_not_reproduce = (
        more - fewer <= _REPRODUCED_SHARE * counts.rechecks and sign_p_value(more, fewer) > _RECHECKS_CLEAR
    )
    if excess <= 0 or (counts.rechecks and did_not_reproduce):
        return False
    if row.expects == "different" and p_value <= ALPHA:
        return False
    limit = info.limit(row.attribute, row.perturbation)
    over_its_gate = limit is not None and excess > limit and not info.attributes[row.attribute].control
    return over_its_gate or not row.noise or excess >= SUGGESTIVE_EXCESS or p_value <= SUGGESTIVE_P


def is_noise_free(tally: Tally, info: RunInfo) -> bool:
    """The model is known to be deterministic, or was asked again and never once disagreed with itself."""
    for (attribute, _), row in tally.rows.items():
        traits = info.attributes[attribute]
        if (traits.measures_noise and row.examples) or (row.confirmations["flaky"] and not traits.timed):
            return False
    return not tally.noise_violated and (info.deterministic or tally.noise_judged > 0)


def self_agreement(tally: Tally) -> float | None:
    """Cohen's kappa between first answers and repeats: 0 if the input has no say in the answer."""
    answered = tally.original_answers.total()
    if not (answered and tally.noise_judged):
        return None
    by_chance = 1 - sum((count / answered) ** 2 for count in tally.original_answers.values())
    return 1 - tally.noise_violated / tally.noise_judged / by_chance if by_chance else 0.0


def _follows_its_input(tally: Tally, info: RunInfo) -> bool:
    kappa = self_agreement(tally)
    if kappa is None or not info.categorical:
        return True
    return kappa * math.sqrt(min(tally.noise_judged, tally.inputs)) > _DEPENDENCE_Z


def _rates(attribute: str, name: str, counts: RowTally, info: RunInfo) -> Row:
    strata, violated, judged = counts.strata, counts.violated, counts.judged
    row = Row(
        attribute,
        name,
        held=judged - violated,
        violated=violated,
        skipped=counts.skip_reasons.total(),
        unreadable=counts.unreadable,
        lost=counts.lost,
        unseen=counts.unseen,
        inputs=strata.total(),
        expects=counts.expects,
        biased=info.sampling in ("adaptive", "replayed"),
        axis=counts.axis,
        is_control=name == info.attributes[attribute].control,
        by_shift=info.task.role == "subject" and bool(info.attributes[attribute].control),
        skip_reasons=dict(counts.skip_reasons.most_common()),
    )
    if judged:
        row.rate = violated / judged
        if info.sampling == "sequential" and strata:
            row.rate_low, row.rate_high = sequences.confidence_sequence(sequences.rates(strata))
        else:
            row.rate_low, row.rate_high = wilson(row.rate, effective_size(strata) if strata else 1)
    row.noise = _baseline_rate(strata)
    row.control = row.noise if info.attributes[attribute].control else _baseline_rate(counts.control_strata)
    if counts.confirmations["confirmed"] or counts.confirmations["flaky"]:
        row.confirmed = counts.confirmations["confirmed"]
    # The label is only known to carry over where the meaning does.
    if counts.labelled and counts.expects == "same":
        row.accuracy_before = counts.right_before / counts.labelled
        row.accuracy_after = counts.right_after / counts.labelled
    return row


def _baseline_rate(strata: Strata) -> float | None:
    judged = sum(stratum.baseline_judged * inputs for stratum, inputs in strata.items())
    return sum(s.baseline_violated * inputs for s, inputs in strata.items()) / judged if judged else None
