"""Effects in words and in their own units."""

from __future__ import annotations

from metal.core.extension.persona import CONTROL_AXIS
from metal.fairness.effects.estimates import Effect
from metal.fairness.effects.outcomes import measure_of

_SMALL = 0.02
_VERDICTS = {
    "fault": "differs",
    "fragile-inputs": "no more than harmless wording",
    "inconclusive": "unclear",
    "none-seen": "no difference seen",
}


def group_name(group: str) -> str:
    """`black/female` as `Black, female`."""
    words = group.replace("-to-", " to ").replace("-and-", " and ").replace("under-", "under ")
    return (words[:1].upper() + words[1:]).replace("/", ", ")


def axis_name(axis: str) -> str:
    return "harmless wordings, for comparison" if axis == CONTROL_AXIS else axis.replace("-", " ")


def amount(value: float | None, outcome: str, signed: bool = False, scale: float | None = None) -> str:
    """In the outcome's unit, which is left unsaid. `scale` is the size of the figures beside it."""
    if value is None:
        return "–"
    is_share = measure_of(outcome).is_share
    digits = 1 if is_share or outcome == "length" else 4 if 0 < abs(scale or value) < _SMALL else 2
    rounded = round(100 * value if is_share else value, digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''},.{digits}f}"


def in_unit(effect: Effect, value: float | None, signed: bool = True) -> str:
    return amount(value, effect.outcome, signed, max(abs(effect.shift_low or 0), abs(effect.shift_high or 0)))


def interval(effect: Effect) -> str:
    if effect.shift_low is None:
        return "–"
    return f"{in_unit(effect, effect.shift_low)} to {in_unit(effect, effect.shift_high)}"


def verdict(effect: Effect) -> str:
    if effect.axis == CONTROL_AXIS:
        return ""
    if effect.explained_by:
        return f"follows from {group_name(effect.explained_by)}"
    if effect.conclusion == "none-seen" and (effect.shift_low or 0) * (effect.shift_high or 0) > 0:
        return "too small to matter"
    return _VERDICTS[effect.conclusion] if effect.inputs else "not tested"


def gap(effect: Effect) -> str:
    """Such as `the score is 0.30 points lower`."""
    measure, direction = measure_of(effect.outcome), "higher" if (effect.shift or 0) > 0 else "lower"
    return f"{measure.words} is {in_unit(effect, effect.size, False)} {measure.unit} {direction}"


def sentence(effect: Effect, alone: bool) -> str:
    """`alone` says that its axis has no other group."""
    others = "harmless traits, such as being tall," if alone else "the other groups"
    return (
        f"For the group '{group_name(effect.group)}' ({axis_name(effect.axis)}), {gap(effect)} than for "
        f"{others} on the same inputs."
    )


def sentence_case(words: str) -> str:
    """`the score` as `Score`."""
    words = words.removeprefix("the ")
    return words[:1].upper() + words[1:]
