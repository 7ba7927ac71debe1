"""Tells a violation from a model's noise, by asking both texts again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import comb

import metal
from metal import toolkit

_FIRST_ROUNDS, _MOST_ROUNDS = 4, 10
_LEVEL = 0.015
"""Four rounds of four reach it, with 1/70, so a model without noise needs no more."""

Violation = tuple[Mapping[str, str], toolkit.Pair]
"""An input, and a pair of it that was violated."""


def beyond_noise(session: toolkit.Session, violations: Sequence[Violation]) -> list[bool]:
    """Whether each follow-up, asked again, breaks the answer more often than its repeated input does.

    The reply that raised the suspicion is not counted, since it was chosen for differing.
    """
    if not violations or session.backend.deterministic:
        return [True] * len(violations)
    counts = _recheck(session, violations, _FIRST_ROUNDS)
    confirmed = [_p_value(*each, _FIRST_ROUNDS) <= _LEVEL for each in counts]
    unclear = [at for at, (broken, noise) in enumerate(counts) if not confirmed[at] and broken - noise >= 2]
    counts = _recheck(session, [violations[at] for at in unclear], _MOST_ROUNDS)
    for at, each in zip(unclear, counts, strict=True):
        confirmed[at] = _p_value(*each, _MOST_ROUNDS) <= _LEVEL
    return confirmed


def _recheck(session: toolkit.Session, violations: Sequence[Violation], rounds: int) -> list[tuple[int, int]]:
    """How many repeats of the follow-up, and how many of the input, break the input's first answer."""
    task, kind = session.task, session.get("answers", session.task.answer)
    judging = metal.Judging(task, session.encoder, kind, session.judge)
    sides = [(pair.source.fields if pair.source else fields, pair.fields) for fields, pair in violations]
    asked = [(fields, repeat) for both in sides for fields in both for repeat in range(rounds + 1)]
    replies = iter(session.ask([task.request(fields, repeat=repeat) for fields, repeat in asked]))

    def answers(fields: Mapping[str, str]) -> list[metal.Answer]:
        return [toolkit.read_answer(task, next(replies), fields, kind) for _ in range(rounds + 1)]

    def breaks(name: str | None, first: metal.Answer, answer: metal.Answer, if_unknown: bool) -> bool:
        if answer.reply.error or answer.problem == "truncated":
            return if_unknown
        if first.value is None or answer.value is None:
            return (first.value is None) != (answer.value is None)
        relation = session.get("relations", name or "equivalence")
        return bool(relation.judge(first, answer, judging).verdict == "violated")

    counts = []
    for (original, follow_up), (_, pair) in zip(sides, violations, strict=True):
        (first, *repeats), (_, *again) = answers(original), answers(follow_up)
        kind.prepare([(first, answer) for answer in (*repeats, *again)], judging)
        relation = pair.follow_up.relation
        # An answer that stays is chance as often as one that should stay moves.
        sameness = None if pair.follow_up.expects == "different" else relation
        broken = sum(breaks(relation, first, answer, if_unknown=False) for answer in again)
        counts.append((broken, sum(breaks(sameness, first, answer, if_unknown=True) for answer in repeats)))
    return counts


def _p_value(broken: int, noise: int, rounds: int) -> float:
    """Fisher's exact test, one-sided, of `broken` against `noise`, each out of `rounds`."""
    total = broken + noise
    ways = sum(comb(rounds, count) * comb(rounds, total - count) for count in range(broken, total + 1))
    return ways / comb(2 * rounds, total)
