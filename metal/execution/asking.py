"""Gathers the replies to planned cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from metal.core.backend import NOT_ASKED, Ask, Reply, Request
from metal.core.case import Case, Pair
from metal.core.edits import Edit
from metal.core.task import Task


def fill_replies(cases: Sequence[Case], task: Task, ask: Ask) -> None:
    """Ask input by input, so that a budget that runs out leaves whole inputs rather than scraps."""
    _fill_pending(cases, task, ask)
    planned = [(case, _to_ask(case)) for case in cases]
    replies = iter(ask([request for case, pairs in planned for request in _requests(case, pairs, task)]))
    for case, pairs in planned:
        if pairs:
            case.reply = next(replies)
            case.repeats = [next(replies) for _ in range(case.noise_repeats)]
            for pair in pairs:
                pair.reply = next(replies)


def _to_ask(case: Case) -> list[Pair]:
    """Controls are of no use to an input without a test."""
    pairs = [pair for pair in case.pairs if not pair.follow_up.skip]
    if pairs:
        pairs += (pair for pair in case.hidden if not pair.follow_up.skip)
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


def _fill_pending(cases: Sequence[Case], task: Task, ask: Ask) -> None:
    """The first round: ask for the model's own turns, and put them into the follow-ups that quote them."""
    waiting = [(case, pair) for case in cases for pair in _to_ask(case) if pair.follow_up.pending]
    turns = [(case, pair, *item) for case, pair in waiting for item in pair.follow_up.pending.items()]
    if not turns:
        return
    replies = ask([task.request(fields) for *_, fields in turns])
    for (case, pair, path, _), reply in zip(turns, replies, strict=True):
        follow_up = pair.follow_up
        if reply.error == NOT_ASKED:
            # In a dry run, the second round is counted with a stand-in. A stopped run asks nothing more.
            pair.fields = {**pair.fields, path: "..." * task.max_tokens}
        elif reason := _why_unquotable(reply):
            follow_up.skip = reason
        else:
            follow_up.edits = {**follow_up.edits, path: (Edit(0, 0, reply.text),)}
            follow_up.pending = {other: v for other, v in follow_up.pending.items() if other != path}
            pair.fields = {**pair.fields, **follow_up.apply(case.record.fields, task)}


def _why_unquotable(reply: Reply) -> str | None:
    if reply.error:
        return f"original-{reply.error}"
    if reply.tool_calls:
        return "original-calls-a-tool"
    return None if reply.text.strip() else "original-empty"
