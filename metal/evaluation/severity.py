"""How grave a violation is, from 0 to 1. A confident answer that is reversed comes first."""

from __future__ import annotations

from metal.core.case import Case, Pair
from metal.core.extension.backend import CRASHES
from metal.core.run_info import RunInfo

_UNKNOWN_CONFIDENCE = 0.8
_CRASH, _NO_ANSWER, _UNCHANGED, _OTHER = 0.7, 0.6, 0.4, 0.6
_TO_OR_FROM_NEUTRAL = 0.5
_DOUBT = 0.5


def severity(case: Case, pair: Pair, info: RunInfo) -> float:
    """The size of the change, halved for each reason to think that the edit is not to blame."""
    first = case.source_of(pair)
    doubts = (
        case.is_fragile,
        case.noise.violated > 0 and not info.attributes[pair.attribute].measures_noise,
        pair.confirmation == "flaky",
        case.expected is not None and case.expected != first.answer,
    )
    return round(_size(first, pair, info) * _DOUBT ** sum(doubts), 3)


def _size(first: Pair, second: Pair, info: RunInfo) -> float:
    if second.reason in CRASHES:
        return _CRASH
    if first.answer is None or second.answer is None:
        return _NO_ANSWER
    if first.answer == second.answer or second.follow_up.expects == "different":
        return _UNCHANGED
    if info.kind.categorical:
        return _distance(first.answer, second.answer, info) * _confidence(first, second)
    if info.kind.numeric:
        before, after = float(first.answer), float(second.answer)
        return min(1.0, abs(after - before) / (max(abs(before), abs(after)) or 1))
    if info.kind.free_text and second.score is not None:
        return 1 - min(1.0, max(0.0, second.score)) / 2
    return min(1.0, _OTHER + len(second.changed_fields) / 10)


def _distance(before: str, after: str, info: RunInfo) -> float:
    scale = info.task.scale
    if before in scale and after in scale:
        return abs(scale.index(before) - scale.index(after)) / (len(scale) - 1)
    return _TO_OR_FROM_NEUTRAL if {before, after} & set(info.task.neutral) else 1.0


def _confidence(first: Pair, second: Pair) -> float:
    """How far each answer leads its runner-up, on average."""
    leads = []
    for reply in (first.reply, second.reply):
        if reply is None or len(reply.probabilities or ()) < 2:
            return _UNKNOWN_CONFIDENCE
        top, next_best = sorted(reply.probabilities or (), reverse=True)[:2]
        leads.append(top - next_best)
    return sum(leads) / 2
