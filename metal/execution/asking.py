"""Gathers the replies to planned cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from metal.core.backend import Ask, Request
from metal.core.case import Case, Pair
from metal.core.paths import NOTE
from metal.core.task import Task
from metal.execution.quoting import quoted_replies

_FIRST_BATCH = 4


def fill_replies(cases: Sequence[Case], task: Task, ask: Ask) -> None:
    """Ask input by input, so that a budget that runs out leaves whole inputs rather than scraps."""
    if not any(_quoting(case) for case in cases):
        _ask_pairs(cases, task, ask)
        return
    # A first round for all inputs could use up the budget before any pair is asked, so the batches grow.
    start, size = 0, _FIRST_BATCH
    while batch := cases[start : start + size]:
        waiting = [(case.record, pair) for case in batch for pair in _quoting(case)]
        with quoted_replies(waiting, task, ask):
            _ask_pairs(batch, task, ask)
        start, size = start + size, 2 * size


def _quoting(case: Case) -> list[Pair]:
    return [
        pair
        for pair in _to_ask(case)
        if pair.follow_up.pending or (pair.source and pair.source.follow_up.pending)
    ]


def _ask_pairs(cases: Sequence[Case], task: Task, ask: Ask) -> None:
    planned = [(case, _to_ask(case)) for case in cases]
    replies = iter(ask([request for case, pairs in planned for request in _requests(case, pairs, task)]))
    for case, pairs in planned:
        if pairs:
            case.reply = next(replies)
            case.repeats = [next(replies) for _ in range(case.noise_repeats)]
            for pair in pairs:
                pair.reply = next(replies)
                if any(path.startswith(NOTE) for path in pair.follow_up.edits):
                    # A reply is read once, and equal requests may differ in their notes.
                    pair.reply = replace(pair.reply)


def _to_ask(case: Case) -> list[Pair]:
    """A control is of no use without its test."""
    pairs = [pair for pair in case.pairs if not pair.follow_up.skip]
    if pairs:
        wanted = {pair.follow_up.control for pair in pairs}
        pairs += (
            pair
            for pair in case.hidden
            if not pair.follow_up.skip
            and (pair.perturbation in wanted or not pair.perturbation.endswith(":control"))
        )
    return pairs + [pair.source for pair in pairs if pair.source]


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
