"""Turns a run's counts into its rows: rates, intervals and conclusions."""

from __future__ import annotations

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Row
from metal.evaluation.statistics import sequences
from metal.evaluation.statistics.conclusion import FEWEST_INPUTS, Evidence, conclude
from metal.evaluation.statistics.inference import Strata, effective_size, wilson
from metal.evaluation.statistics.noise import follows_its_input, hidden_by_noise, is_noise_free
from metal.evaluation.tally import RowTally, Tally


def conclude_rows(tally: Tally, info: RunInfo) -> list[Row]:
    rows = [_rates(attribute, name, counts, info) for (attribute, name), counts in tally.rows.items()]
    quiet = is_noise_free(tally, info)
    varying = {row.attribute for row in rows if row.noise}
    tested: list[tuple[Row, Evidence]] = []
    for row in rows:
        traits = info.attributes[row.attribute]
        has_no_noise = traits.measures_noise or (
            row.noise is None and quiet and not (traits.control or traits.timed)
        )
        if row.rate is not None and has_no_noise:
            row.noise = 0.0
        if row.rate is None or row.noise is None:
            continue
        # A group's answer may differ by the chance of its wording alone, however deterministic the model.
        is_reproducible = traits.measures_noise or (
            quiet and row.attribute not in varying and (not traits.control or info.sampling.saved_violations)
        )
        if row.is_control and not is_reproducible:
            row.finding = "within-noise"
            row.conclusion = "inconclusive" if row.inputs < FEWEST_INPUTS else "none-seen"
            continue
        counts = tally.rows[row.attribute, row.perturbation]
        evidence = Evidence(
            traits,
            row.rate,
            row.noise,
            row.inputs,
            counts.strata,
            counts.control_strata if counts.has_control and row.control is not None else None,
            counts.rechecks,
            info.limit(row.attribute, row.perturbation),
            is_reproducible,
            # An answer that stays says nothing about the edit if the answers never follow the input anyway.
            may_be_real=row.expects != "different" or follows_its_input(tally, info),
        )
        tested.append((row, evidence))
    verdicts = conclude([evidence for _, evidence in tested], info.sampling)
    for (row, _), verdict in zip(tested, verdicts, strict=True):
        row.finding, row.conclusion, row.p_value, row.undecided = verdict
        if quiet and not (row.violated or row.attribute in varying):
            row.p_value = None
        row.hidden_by = hidden_by_noise(row, tally, info)
        if row.hidden_by and row.conclusion == "none-seen":
            row.conclusion = "inconclusive"
    return rows


def _rates(attribute: str, name: str, counts: RowTally, info: RunInfo) -> Row:
    strata = counts.strata
    violated, judged = counts.violated, counts.judged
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
        biased=info.sampling.biased,
        axis=counts.axis,
        is_control=name == info.attributes[attribute].control,
        by_shift=info.task.role == "subject" and info.attributes[attribute].compares_groups,
        skip_reasons=dict(counts.skip_reasons.most_common()),
    )
    if judged:
        row.rate = violated / judged
        if info.sampling.anytime_valid and strata:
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
