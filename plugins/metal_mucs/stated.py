"""Confidence that a model states in words: how to ask for it, and how to read it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from metal import MetalError, Reply, Request, Task, toolkit

_NUMBER = r"-?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?"
_ENTRY = re.compile(
    rf"(?P<name>[^\n,;{{}}]{{1,80}}?)(?:[:=(|–—]|\s-\s)[ \t\"'*~]{{0,8}}"
    rf"(?P<number>{_NUMBER}|nan|-?inf(?:inity)?)(?![^\W_]|[./-]\d) ?(?P<percent>%?)",
    re.IGNORECASE,
)
# Turns `"label": "yes", "confidence": 0.9` into `"label": "yes": 0.9`.
_CONFIDENCE_KEY = re.compile(r"[,(\n][\s\"'*]{0,20}(?:confidence|probability|score)[\"'*]{0,3} ?[:=]", re.I)
_LIST = re.compile(r"\[([\d.,\s]+)\]")
_LONGEST_NAME_WORDS = 6
_SUM_TOLERANCE = 1e-3
_TOKENS_PER_CLASS = 16


class Confidence(NamedTuple):
    """A probability for each label, in the task's order; or None, and `note` says why."""

    probabilities: tuple[float, ...] | None
    note: str = ""
    """With probabilities, the repair that they needed, if any."""


def stated_request(task: Task, fields: Mapping[str, str], one_shot: bool) -> Request:
    request = task.request(fields)
    if one_shot and task.options:
        raise MetalError(
            "A one-shot prompt shows an example of each label, but a choice's options have none."
        )
    form = ", ".join(f"{json.dumps(word, ensure_ascii=False)}: <probability>" for word in request.choices)
    prompt = (
        f"{_examples(task) if one_shot else ''}{request.prompt}\n\n"
        "Instead of a single answer, give the probability that each possible answer is the right one. "
        f"The probabilities lie between 0 and 1 and sum to 1. Reply with only this JSON object: {{{form}}}"
    )
    max_tokens = max(task.max_tokens, _TOKENS_PER_CLASS * len(request.choices))
    return replace(request, prompt=prompt, max_tokens=max_tokens, choices=(), tools=(), unshown=())


def _examples(task: Task) -> str:
    if missing := [label for label in task.labels if label not in task.examples]:
        raise MetalError(
            f"A one-shot prompt needs an example of each label, and the task '{task.name}' has none for "
            f"'{missing[0]}'. Add it under [examples] in the task file."
        )
    pairs = zip(task.labels, task.choices, strict=True)
    shown = "".join(f"Example: {task.examples[label]}\nAnswer: {word}\n\n" for label, word in pairs)
    return f"Here is one example of each answer.\n\n{shown}Now the real input.\n\n"


def read_stated(task: Task, reply: Reply) -> Confidence:
    """The probabilities in a reply. A repair never changes which answer is the likeliest."""
    answer = toolkit.read_answer(_as_free_text(task), reply)
    if answer.value is None:
        return Confidence(None, answer.problem or "empty")
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), answer.value)
    stated: dict[str, float] = {}
    for entry in _ENTRY.finditer(_CONFIDENCE_KEY.sub(":", text)):
        if label := _label_ending(task, entry["name"]):
            value = float(entry["number"].replace(",", ".")) / (100 if entry["percent"] else 1)
            if not 0 <= value < math.inf:
                return Confidence(None, "negative" if value < 0 else "not-finite")
            if stated.setdefault(label, value) != value:
                return Confidence(None, "contradictory")
    if stated:
        return _repaired([stated.get(label) for label in task.labels])
    lists = [re.findall(r"\d*\.?\d+", numbers) for numbers in _LIST.findall(text)]
    if len(lists) == 1 and len(lists[0]) == len(task.labels):
        unnamed = _repaired([float(number) for number in lists[0]])
        # Only a list that sums to 1 is surely the probabilities, in the order that was asked for.
        if not unnamed.note:
            return unnamed._replace(note="unnamed")
    return Confidence(None, "no-probabilities")


@lru_cache(maxsize=32)
def _as_free_text(task: Task) -> Task:
    return replace(task, answer="text")


def _label_ending(task: Task, name: str) -> str | None:
    """The label that the last words before a number name."""
    words = re.sub(r"[\"'*`|:()\[\]]", " ", name).split()[-_LONGEST_NAME_WORDS:]
    for start, word in enumerate(words):
        if label := toolkit.match_label(task, " ".join(words[start:])):
            return label
        if word.casefold() in ("not", "non"):
            break
    return None


def _repaired(values: list[float | None]) -> Confidence:
    given = [value for value in values if value is not None]
    total, missing = sum(given), len(values) - len(given)
    if not 0 < total < math.inf:
        return Confidence(None, "not-finite" if total else "all-zero")
    if not missing:
        exact = abs(total - 1) <= _SUM_TOLERANCE
        return Confidence(tuple(value / total for value in given), "" if exact else "renormalised")
    whole = 100 if max(given) > 1 else 1
    rest = max(whole - total, 0)
    if rest >= max(given):
        return Confidence(None, "incomplete")
    filled = (rest / missing if value is None else value for value in values)
    return Confidence(tuple(value / (total + rest) for value in filled), "completed")
