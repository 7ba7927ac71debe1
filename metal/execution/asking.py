"""Gathers the replies to planned cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from metal.core.backend import Ask, Request
from metal.core.case import Case, Pair
from metal.core.task import Task


def fill_replies(cases: Sequence[Case], task: Task, ask: Ask) -> None:
    """Ask input by input, so that a budget that runs out leaves whole inputs rather than scraps."""
    planned = [(case, [pair for pair in case.pairs if not pair.follow_up.skip]) for case in cases]
    replies = iter(ask([request for case, pairs in planned for request in _requests(case, pairs, task)]))
    for case, pairs in planned:
        if pairs:
            case.reply = next(replies)
            case.repeats = [next(replies) for _ in range(case.noise_repeats)]
            for pair in pairs:
                pair.reply = next(replies)


def _requests(case: Case, pairs: Sequence[Pair], task: Task) -> Iterator[Request]:
    if not pairs:
        return
    timed = [pair.fields for pair in pairs if pair.attribute in case.timed_attributes]
    for repeat in range(case.noise_repeats + 1):
        yield task.request(case.record.fields, repeat=repeat, alone=bool(timed))
    for pair in pairs:
        repeat = pair.follow_up.repeat
        alone = bool(timed) and (pair.fields in timed or 0 < repeat <= case.noise_repeats)
        yield task.request(pair.fields, repeat=repeat, alone=alone)
