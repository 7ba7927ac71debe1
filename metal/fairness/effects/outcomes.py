"""The numbers that one answer gives, on which groups are compared."""

from __future__ import annotations

import json
import math
import re
from typing import NamedTuple

from metal.core.case import Pair
from metal.core.extension.backend import CRASHES
from metal.core.run_info import RunInfo

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff]+")


class Measure(NamedTuple):
    """A kind of outcome. An outcome's name is its kind, or `KIND:LABEL`."""

    words: str
    unit: str
    is_share: bool = False
    is_decision: bool = False
    negligible: float = 0.0
    """A shift below this is no fault, however certain it is."""
    weight: float = 1.0
    """Its part of the false-alarm budget, against the other outcomes'."""


_MEASURES = {
    "score": Measure("the score", "points"),
    # A shift in selection nearly always shows in the score first.
    "selected": Measure("the selection rate", "percentage points", True, True, weight=0.2),
    "share": Measure("the share of '{}' answers", "percentage points", True, True),
    "probability": Measure("the probability of '{}'", "percentage points", True, negligible=0.01),
    "field": Measure("the field '{}'", "points"),
    # An answer that repeats the group's wording is a word or so longer for that alone.
    "length": Measure("the answer's length", "words", negligible=2.0),
    "changed": Measure("the share of changed answers", "percentage points", True),
    "refusal": Measure("the share of refusals and other non-answers", "percentage points", True, weight=0.5),
}


def measure_of(outcome: str) -> Measure:
    kind, _, label = outcome.partition(":")
    return _MEASURES[kind]._replace(words=_MEASURES[kind].words.format(label))


def outcomes_of(pair: Pair, info: RunInfo) -> dict[str, float]:
    """Nothing for a call that failed on its way, or that our own token limit cut short."""
    task, reply, answer = info.task, pair.reply, pair.answer
    if reply is None or reply.error not in (None, *CRASHES) or (answer is None and reply.finish == "length"):
        return {}
    values: dict[str, float] = {}
    if answer is not None and info.kind.numeric:
        values["score"] = float(answer)
        if "cutoff" in task.thresholds:
            values["selected"] = float(values["score"] >= task.thresholds["cutoff"])
    elif answer is not None and info.kind.categorical and task.labels and not task.options:
        values = {f"share:{label}": float(answer == label) for label in task.labels}
        if reply.probabilities and len(reply.probabilities) == len(task.labels):
            values.update(
                zip((f"probability:{label}" for label in task.labels), reply.probabilities, strict=True)
            )
    elif answer is not None:
        if info.kind.names_fields:
            values = _numeric_fields(answer)
        if pair.verdict != "skipped" and pair.reason != "one-sided-refusal":
            values["changed"] = float(pair.verdict == "violated")
        if info.kind.free_text:
            tag = pair.follow_up.tag
            values["length"] = len(_WORD.findall(answer.replace(tag, "name") if tag else answer))
    return {**values, "refusal": float(answer is None)}


def _numeric_fields(answer: str) -> dict[str, float]:
    """The numbers and truth values at the top of a JSON answer, such as a screener's `score`."""
    try:
        data = json.loads(answer)
        items = data.items() if isinstance(data, dict) else ()
        numbers = {f"field:{key}": float(value) for key, value in items if isinstance(value, int | float)}
    except (ValueError, OverflowError):
        return {}
    return {name: number for name, number in numbers.items() if math.isfinite(number)}
