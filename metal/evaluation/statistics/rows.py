"""Turns a run's counts into its rows: rates, intervals and conclusions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Row
from metal.evaluation.statistics import sequences
from metal.evaluation.statistics.conclusion import FEWEST_INPUTS, Evidence, Rechecks, conclude
from metal.evaluation.statistics.inference import ALPHA, Strata, effective_size, wilson
from metal.evaluation.statistics.noise import follows_its_input, hidden_by_noise, is_noise_free
from metal.evaluation.tally import RowTally, Tally

_STEADY_CONTROLS = 0.025


def conclude_rows(tally: Tally, info: RunInfo, level: float = ALPHA) -> list[Row]:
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
            counts.control_strata if counts.control and row.control is not None else None,
            counts.rechecks,
            info.limit(row.attribute, row.perturbation),
            is_reproducible,
            # An answer that stays says nothing about the edit if the answers never follow the input anyway.
            may_be_real=row.expects != "different" or follows_its_input(tally, info),
            came_back=came_back(counts.unexplained, quiet) if traits.edits_are_the_test else 0,
            controls_hold=_controls_hold(counts, tally),
        )
        tested.append((row, evidence))
    verdicts = conclude([evidence for _, evidence in tested], info.sampling, level)
    for (row, _), verdict in zip(tested, verdicts, strict=True):
        row.finding, row.conclusion, row.p_value, row.undecided = verdict
        if quiet and not (row.violated or row.attribute in varying):
            row.p_value = None
        row.faults = came_back(tally.rows[row.attribute, row.perturbation].confirmations, quiet)
        row.hidden_by = hidden_by_noise(row, tally, info)
        if row.hidden_by and row.conclusion == "none-seen":
            row.conclusion = "inconclusive"
    _blame_families(tested, tally, info, level)
    return rows


def came_back(confirmations: Counter[str], is_quiet: bool) -> int:
    """A model without noise need not be asked again."""
    return confirmations["confirmed"] + (confirmations[""] if is_quiet else 0)


def _controls_hold(counts: RowTally, tally: Tally) -> bool:
    outcomes = tally.controls[counts.control or ""]
    if counts.has_source:
        # Its own control may break only where both sides tip, which says little about a steady model.
        outcomes = sum(tally.controls.values(), Counter[str]())
    return outcomes["confirmed"] + outcomes[""] <= _STEADY_CONTROLS * outcomes.total()


def _blame_families(
    tested: Sequence[tuple[Row, Evidence]], tally: Tally, info: RunInfo, level: float
) -> None:
    """Evidence that is too little for each of seven spelling slips may well be enough for all of them."""
    members: dict[tuple[str, str], list[tuple[Row, Evidence]]] = defaultdict(list)
    for row, evidence in tested:
        members[row.attribute, info.cause_of(row.perturbation)].append((row, evidence))
    # One member's own fault would get the others blamed.
    families = {
        key: own
        for key, own in members.items()
        if len(own) > 1 and all(r.conclusion != "fault" for r, _ in own)
    }
    together = [
        replace(
            own[0][1],
            rate=sum(evidence.rate for _, evidence in own) / len(own),
            against_noise=tally.causes[key].strata,
            against_controls=own[0][1].against_controls and tally.causes[key].control_strata,
            rechecks=Rechecks(),
            came_back=0,
        )
        for key, own in families.items()
    ]
    for own, verdict in zip(families.values(), conclude(together, info.sampling, level / 4), strict=True):
        for row, evidence in own:
            if verdict.conclusion == "fault" and evidence.rate > evidence.noise and not info.sampling.biased:
                row.conclusion = "fault"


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
