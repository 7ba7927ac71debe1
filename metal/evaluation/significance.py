"""Turns counts into rates, and decides which of them stand above the noise."""

from __future__ import annotations

import math
from collections import Counter

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Row
from metal.evaluation.statistics import ALPHA, Stratum, effective_size, excess_p_value, holm, wilson
from metal.evaluation.tally import RowTally, Tally

NO_BETTER_THAN_CHANCE = 0.2
_DEPENDENCE_Z = 4


def test_significance(tally: Tally, info: RunInfo) -> list[Row]:
    rows = [_rates(attribute, name, counts, info) for (attribute, name), counts in tally.rows.items()]
    quiet = is_noise_free(tally, info)
    tested = []
    for row in rows:
        traits = info.attributes[row.attribute]
        if row.rate is None:
            continue
        if traits.measures_noise or (row.noise is None and quiet and not (traits.control or traits.timed)):
            row.noise = 0.0
        if row.noise is None:
            continue
        row.finding = "within-noise"
        siblings = [other for other in rows if other.attribute == row.attribute]
        if traits.measures_noise or (quiet and not any(other.noise for other in siblings)):
            row.finding = "above-noise" if row.violated else "within-noise"
        elif not row.is_control:
            tested.append(row)
    strata = [tally.rows[row.attribute, row.perturbation].strata for row in tested]
    p_values = holm(list(map(excess_p_value, strata)))
    if info.sampling == "replayed":
        # A suite has few pairs in each row, and asks just one question: does any of it still break?
        together = excess_p_value(sum(strata, Counter[Stratum]()))
        p_values = [
            min(own, together) if row.violated else own for row, own in zip(tested, p_values, strict=True)
        ]
    for row, p_value in zip(tested, p_values, strict=True):
        row.p_value = p_value
        # An answer that stays says nothing about the edit if the answers never follow the input anyway.
        if p_value <= ALPHA and (row.expects != "different" or _follows_its_input(tally, info)):
            row.finding = "above-noise"
    for row in rows:
        row.conclusion = {"above-noise": "fault", "within-noise": "none-seen"}.get(
            row.finding, "inconclusive"
        )  # type: ignore[assignment]
    return rows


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
    strata = counts.strata
    violated = sum(stratum.violated * inputs for stratum, inputs in strata.items())
    judged = sum(stratum.judged * inputs for stratum, inputs in strata.items())
    row = Row(
        attribute,
        name,
        held=judged - violated,
        violated=violated,
        skipped=counts.skip_reasons.total(),
        unreadable=counts.unreadable,
        lost=counts.lost,
        expects=counts.expects,
        biased=info.sampling != "planned",
        axis=counts.axis,
        is_control=name == info.attributes[attribute].control,
        skip_reasons=dict(counts.skip_reasons.most_common()),
    )
    if judged:
        row.rate = violated / judged
        row.rate_low, row.rate_high = wilson(row.rate, effective_size(strata))
    if baseline_judged := sum(stratum.baseline_judged * inputs for stratum, inputs in strata.items()):
        row.noise = (
            sum(stratum.baseline_violated * inputs for stratum, inputs in strata.items()) / baseline_judged
        )
    if counts.confirmations["confirmed"] or counts.confirmations["flaky"]:
        row.confirmed = counts.confirmations["confirmed"]
    # The label is only known to carry over where the meaning does.
    if counts.labelled and counts.expects == "same":
        row.accuracy_before = counts.right_before / counts.labelled
        row.accuracy_after = counts.right_after / counts.labelled
    return row
