"""The one rule that says what violations show, for a perturbation's row and for a field of an answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from metal.core.case import AttributeInfo
from metal.core.sampling import Sampling
from metal.evaluation.findings import Conclusion
from metal.evaluation.statistics import sequences
from metal.evaluation.statistics.inference import (
    ALPHA,
    Strata,
    excess_p_value,
    holm,
    partly_paired_p_value,
    sign_p_value,
)

FEWEST_INPUTS = 5
# Rechecks are a second chance for a finding, so they get only this share of the level.
_RECHECKS_SHARE = 0.2
_RECHECKS_CLEAR = 0.05
_REPRODUCED_SHARE = 0.25
# Short of significance, this much evidence or excess still forbids saying that nothing was seen.
SUGGESTIVE_P = 0.25
SUGGESTIVE_EXCESS = 0.15


class Rechecks(NamedTuple):
    """Of all rechecks, those in which only the follow-up left the first answer, and only the input did."""

    total: int = 0
    more: int = 0
    fewer: int = 0

    def plus(self, total: int, lead: tuple[int, int]) -> Rechecks:
        return Rechecks(self.total + total, self.more + lead[0], self.fewer + lead[1])


@dataclass(frozen=True)
class Evidence:
    traits: AttributeInfo
    rate: float
    noise: float
    inputs: int
    against_noise: Strata
    against_controls: Strata | None
    rechecks: Rechecks
    limit: float | None
    """Its gate."""
    is_reproducible: bool = False
    """There is no noise to test it against, so any violation is real."""
    may_be_real: bool = True
    """False where not even a significant excess would say anything about the edit."""
    came_back: int = 0
    """The violations that came back, on inputs that their control leaves alone."""
    controls_hold: bool = False
    """Next to no control edit breaks any input, so the model is not one that any change upsets."""


class Verdict(NamedTuple):
    finding: Literal["above-noise", "within-noise"]
    conclusion: Conclusion
    p_value: float | None = None
    undecided: bool = False


def conclude(family: Sequence[Evidence], sampling: Sampling, level: float = ALPHA) -> list[Verdict]:
    """The tests of a family share one level, so that chance alone seldom accuses any of its members."""
    p_values = _against_noise(family, sampling)
    test = sequences.excess_p_value if sampling.anytime_valid else partly_paired_p_value
    controlled = {place: each.against_controls for place, each in enumerate(family) if each.against_controls}
    on_controls = dict(zip(controlled, holm(list(map(test, controlled.values()))), strict=True))
    verdicts = []
    for place, evidence in enumerate(family):
        p_value = p_values.get(place)
        is_real = evidence.rate > 0 if p_value is None else p_value <= level and evidence.may_be_real
        if is_real:
            conclusion = _blame(evidence, on_controls.get(place, 1.0) <= min(2 * level, ALPHA), sampling)
            verdicts.append(Verdict("above-noise", conclusion, p_value))
        elif evidence.came_back and evidence.may_be_real:
            verdicts.append(Verdict("within-noise", _blame(evidence, False, sampling), p_value))
        else:
            undecided = _is_undecided(evidence, p_value, level)
            is_open = undecided or evidence.inputs < FEWEST_INPUTS
            verdicts.append(
                Verdict("within-noise", "inconclusive" if is_open else "none-seen", p_value, undecided)
            )
    return verdicts


def _against_noise(family: Sequence[Evidence], sampling: Sampling) -> dict[int, float]:
    """The corrected p-values of those that need a test, by their place."""
    tested = {place: each for place, each in enumerate(family) if not each.is_reproducible}
    test = sequences.excess_p_value if sampling.anytime_valid else excess_p_value
    p_values = dict(zip(tested, holm([test(each.against_noise) for each in tested.values()]), strict=True))
    together = 1.0
    if sampling.saved_violations:
        # A suite has few pairs in each row, and asks just one question: does any of it still break?
        together = excess_p_value(sum((Counter(each.against_noise) for each in tested.values()), Counter()))
    for place, evidence in tested.items():
        if evidence.rate:
            p_values[place] = min(p_values[place], together)
        if not evidence.traits.control:
            rechecked = sign_p_value(evidence.rechecks.more, evidence.rechecks.fewer)
            p_values[place] = min(p_values[place], rechecked * len(tested) / _RECHECKS_SHARE)
    return p_values


def _blame(evidence: Evidence, beats_control: bool, sampling: Sampling) -> Conclusion:
    """Whether violations that are no noise are the perturbation's doing."""
    if (
        beats_control
        or not evidence.traits.edits_are_the_test
        or (evidence.came_back and evidence.controls_hold)
    ):
        return "fault"
    checked = {s: n for s, n in (evidence.against_controls or {}).items() if s.violated and s.baseline_judged}
    also_broken = sum(count for stratum, count in checked.items() if stratum.baseline_violated)
    if also_broken and 2 * also_broken >= sum(checked.values()):
        return "fragile-inputs"
    # Pairs that were picked for breaking are no sample to test.
    return "fault" if sampling.biased else "inconclusive"


def _is_undecided(evidence: Evidence, p_value: float | None, level: float) -> bool:
    """Whether violations short of significance are still too many to put down to chance."""
    excess = evidence.rate - evidence.noise
    total, more, fewer = evidence.rechecks
    did_not_reproduce = (
        more - fewer <= _REPRODUCED_SHARE * total and sign_p_value(more, fewer) > _RECHECKS_CLEAR
    )
    if p_value is None or p_value <= level or excess <= 0 or (total and did_not_reproduce):
        return False
    if evidence.limit is not None and excess > evidence.limit and not evidence.traits.control:
        return True
    return not evidence.noise or excess >= SUGGESTIVE_EXCESS or p_value <= SUGGESTIVE_P
