"""A model's probability for each label, by the best means that it offers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from metal import Reply, Request, Task, toolkit
from metal_mucs.classes import with_classes
from metal_mucs.stated import Confidence, read_stated, stated_request

Way = Literal["auto", "stated", "one-shot", "votes"]

_TRIAL_REQUESTS = 5


def ask_confidences(
    session: toolkit.Session, inputs: Sequence[Mapping[str, str]], way: Way = "auto"
) -> tuple[str, list[Confidence]]:
    """The source that was used, and `(probabilities, note)` for each input.

    `auto` uses `likelihood` or `logprobs` where the model offers them, and otherwise `stated`.
    `votes` gives the label in a plain reply the probability 1, which is of use only among mutants.
    The note names a repair or, where the probabilities are None, the reason.
    For a `choice` task, the probabilities are those of the input's letters and then of any labels.
    """
    task = session.task
    classes = [with_classes(task, fields) for fields in inputs]
    if way == "votes":
        replies = session.ask([task.request(fields) for fields in inputs])
        return way, [_vote(task, reply, fields) for reply, fields in zip(replies, inputs, strict=True)]
    if way == "auto" and (source := session.backend.probability_source):
        requests = [replace(task.request(fields), probabilities=True) for fields in inputs]
        if source == "likelihood" or session.settings.dry_run or _gives_logprobs(session, requests):
            return source, list(map(_measured, classes, session.ask(requests)))
        session.warn("The server gives no usable logprobs, so the model is asked to state its confidence.")
    replies = session.ask([stated_request(task, fields, way == "one-shot") for fields in inputs])
    return "one-shot" if way == "one-shot" else "stated", list(map(read_stated, classes, replies))


def _gives_logprobs(session: toolkit.Session, requests: Sequence[Request]) -> bool:
    """Try a few requests, so that a whole pool is not paid for twice."""
    trial = sorted(set(requests), key=lambda request: request.prompt)
    replies = session.ask(trial[:: math.ceil(len(trial) / _TRIAL_REQUESTS)])
    answered = [reply for reply in replies if reply.error is None and reply.finish in ("stop", "length")]
    return 2 * sum(reply.probabilities is not None for reply in answered) >= len(answered)


def _measured(task: Task, reply: Reply) -> Confidence:
    if reply.error is not None or reply.finish in ("refusal", "blocked"):
        return Confidence(None, reply.error or reply.finish)
    values = reply.probabilities
    if values is None:
        return Confidence(None, "no-probabilities")
    if len(values) != len(task.labels) or min(values) < 0 or not 0 < sum(values) < math.inf:
        return Confidence(None, "malformed")
    return Confidence(tuple(value / sum(values) for value in values))


def _vote(task: Task, reply: Reply, fields: Mapping[str, str]) -> Confidence:
    answer = toolkit.read_answer(task, reply, fields)
    if answer.value is None:
        return Confidence(None, answer.problem or "unparsed")
    labels = list(with_classes(task, fields).labels)
    chosen = labels[answer.data] if task.options and answer.data is not None else answer.value
    return Confidence(tuple(float(label == chosen) for label in labels))
