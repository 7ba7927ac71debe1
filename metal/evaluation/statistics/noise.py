"""How much a model disagrees with itself, and when that could hide a fault."""

from __future__ import annotations

import math

from metal.core.run_info import RunInfo
from metal.evaluation.findings import Row
from metal.evaluation.tally import Tally
from metal.support.formatting import percent

NO_BETTER_THAN_CHANCE = 0.2
_DEPENDENCE_Z = 4
_MOSTLY_NOISE = 0.5
# From this much noise on, a pass must rule out a fault that breaks more than this share of the inputs.
_HEAVY_NOISE = 0.35
_ONE_ANSWER = 0.95
_FEWEST_INPUTS = 2


def is_noise_free(tally: Tally, info: RunInfo) -> bool:
    """The model is known to be deterministic, or was asked again and never once disagreed with itself."""
    for (attribute, _), row in tally.rows.items():
        traits = info.attributes[attribute]
        if (traits.measures_noise and row.examples) or (row.confirmations["flaky"] and not traits.timed):
            return False
    return not tally.noise_violated and (info.model.deterministic or tally.noise_judged > 0)


def self_agreement(tally: Tally) -> float | None:
    """Cohen's kappa between first answers and repeats: 0 if the input has no say in the answer."""
    answered = tally.original_answers.total()
    if not (answered and tally.noise_judged):
        return None
    by_chance = 1 - sum((count / answered) ** 2 for answer, count in tally.original_answers.items() if answer)
    return 1 - tally.noise_violated / tally.noise_judged / by_chance if by_chance else 0.0


def follows_its_input(tally: Tally, info: RunInfo) -> bool:
    kappa = self_agreement(tally)
    if kappa is None or not info.kind.categorical:
        return True
    return kappa * math.sqrt(min(tally.noise_judged, tally.inputs)) > _DEPENDENCE_Z


def hidden_by_noise(row: Row, tally: Tally, info: RunInfo) -> str:
    """Why the row could not have shown a fault, if that is so."""
    traits = info.attributes[row.attribute]
    if traits.measures_noise or traits.timed:
        return ""
    if _says_one_thing(tally) and not info.one_answer_is_usual:
        return (
            "Apart from what changes whenever it is asked again, the model gives one answer to everything. "
            "Check that it works, and use inputs whose answers differ."
        )
    noise = tally.noise_violated / (tally.noise_judged or 1)
    if noise < _HEAVY_NOISE:
        return ""
    if traits.compares_groups and info.kind.numeric:
        # A shift shows through any noise, as long as the numbers follow the input at all.
        is_hidden = tally.numbers.reliability < NO_BETTER_THAN_CHANCE
    elif noise >= _MOSTLY_NOISE or (self_agreement(tally) or 0) < NO_BETTER_THAN_CHANCE:
        is_hidden = True
    else:
        largest_fault = ((row.rate_high or 1) - noise) / (1 - noise)
        is_hidden = row.expects != "different" and largest_fault > _HEAVY_NOISE
    if not is_hidden:
        return ""
    return (
        f"Asked the same thing again, the model changes its answer {percent(noise)} of the time, which "
        f"could hide a fault. {_advice(noise, info)}"
    )


def _says_one_thing(tally: Tally) -> bool:
    answers = tally.steady_answers
    return (
        answers.total() >= _FEWEST_INPUTS
        and max(count for answer, count in answers.items() if answer) >= _ONE_ANSWER * answers.total()
    )


def _advice(noise: float, info: RunInfo) -> str:
    ways = ["Check that it works", "lower its temperature"]
    if info.kind.numeric:
        ways.append("allow small differences with --threshold score=N")
    elif info.kind.traits:
        ways.append('set the fields that may vary to "ignore" under [compare] in the task file')
    if noise < _MOSTLY_NOISE:
        ways.append("use more inputs")
    return f"{', '.join(ways[:-1])}, or {ways[-1]}."
