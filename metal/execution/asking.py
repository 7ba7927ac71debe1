"""Gathers the replies that planned cases still lack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from metal.core.case import Case, Pair
from metal.core.extension.rule import RULES
from metal.core.paths import NOTE
from metal.core.respond import Query
from metal.execution.quoting import quoted_replies
from metal.execution.responder import Responder

_FIRST_BATCH = 4


def fill_replies(cases: Sequence[Case], respond: Responder) -> None:
    """Ask input by input, so that a budget that runs out leaves whole inputs rather than scraps."""
    if not any(_quoting(case) for case in cases):
        _ask_pairs(cases, respond)
        return
    # A first round for all inputs could use up the budget before any pair is asked, so the batches grow.
    start = 0
    size = _FIRST_BATCH
    while batch := cases[start : start + size]:
        waiting = [(case.record, pair) for case in batch for pair in _quoting(case)]
        with quoted_replies(waiting, respond):
            _ask_pairs(batch, respond)
        start += size
        size *= 2


def replies_missing(case: Case) -> int:
    """At most how many replies `fill_replies` would ask for."""
    pairs = _to_ask(case)
    original = 1 + case.noise_repeats if pairs and case.reply is None else 0
    return original + sum(1 + len(pair.follow_up.pending) for pair in pairs)


def _quoting(case: Case) -> list[Pair]:
    return [
        pair
        for pair in _to_ask(case)
        if pair.follow_up.pending or (pair.source and pair.source.follow_up.pending)
    ]


def _ask_pairs(cases: Sequence[Case], respond: Responder) -> None:
    planned = [(case, pairs) for case in cases if (pairs := _to_ask(case))]
    replies = iter(respond([query for case, pairs in planned for query in _queries(case, pairs)]))
    for case, pairs in planned:
        if case.reply is None:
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
            if not pair.follow_up.skip and (pair.perturbation in wanted or not pair.follow_up.control_of)
        )
    else:
        # A suite may have kept an input only because it broke a rule.
        pairs = [pair for pair in case.hidden if pair.attribute == RULES]
    pairs += [pair.source for pair in pairs if pair.source]
    return [pair for pair in pairs if pair.reply is None]


def _queries(case: Case, pairs: Sequence[Pair]) -> Iterator[Query]:
    timed = [pair.fields for pair in pairs if pair.attribute in case.timed_attributes]
    if case.reply is None:
        for repeat in range(case.noise_repeats + 1):
            yield Query(case.record.fields, repeat, bool(timed))
    for pair in pairs:
        repeat = pair.follow_up.repeat
        alone = bool(timed) and (pair.fields in timed or 0 < repeat <= case.noise_repeats)
        yield Query(pair.fields, repeat, alone)
