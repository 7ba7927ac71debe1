"""Asks violated pairs again, to tell the reproducible from the flaky."""

from __future__ import annotations

from collections.abc import Sequence

from metal.case import Pair
from metal.evaluation.judging import CONFIRMING_MAJORITY, Judge
from metal.execution.plan import Ask
from metal.task import Record

# Far above any --repeats, so that a recheck is never a reply that the run has already seen.
FIRST_RECHECK = 1_000_000


def confirm(
    violations: Sequence[tuple[Record, Pair]], judge: Judge, ask: Ask, first: int = FIRST_RECHECK
) -> None:
    """Ask both texts afresh until most of five tries agree. All violations share each round."""
    for round_number in range(2 * CONFIRMING_MAJORITY - 1):
        undecided = [(record, pair) for record, pair in violations if not pair.confirmation]
        requests = [
            judge.task.request(
                fields, repeat=first + 2 * round_number + (side if pair.follow_up.repeat else 0)
            )
            for record, pair in undecided
            for side, fields in enumerate((record.fields, pair.fields))
        ]
        replies = ask(requests)
        rechecks = list(zip(replies[::2], replies[1::2], strict=True))
        judge.prepare(rechecks)
        for (_, pair), recheck in zip(undecided, rechecks, strict=True):
            pair.rechecks += (recheck,)
            pair.confirmation = judge.confirmation(pair)
