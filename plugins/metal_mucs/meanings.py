"""MuCS for free text: how far the answers to an input's mutants disagree in meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from metal import Answer, Judgement, Judging, MetamorphicRelation, toolkit

_Judged = list[tuple[Answer, float]]
"""Mutants' answers, each with its distance from the original's."""


class Meanings(NamedTuple):
    answer: Answer
    """The answer to the original. If it could not be read, the rest is empty."""
    disagreement: float = 0.0
    """The mean distance from that answer to a mutant's: 1 - similarity, a score's change, or else 0 or 1."""
    votes: tuple[int, ...] = ()
    """How many mutants gave each distinct meaning, starting with the original's."""


def ask_meanings(session: toolkit.Session, families: Sequence[Sequence[Mapping[str, str]]]) -> list[Meanings]:
    """`(answer, disagreement, votes)` for each family, which is an input followed by its mutants."""
    task = session.task
    kind = session.get("answers", task.answer)
    replies = iter(session.ask([task.request(fields) for family in families for fields in family]))
    answered = [
        [toolkit.read_answer(task, next(replies), each, kind) for each in family] for family in families
    ]
    judging = Judging(task, session.encoder, kind, session.judge)
    kind.prepare([(original, mutant) for original, *mutants in answered for mutant in mutants], judging)
    relation = session.get("relations", "distance")
    judged = [_judged(family, relation, judging) for family in answered]
    readable = [
        [family[0], *(answer for answer, _ in found)] for family, found in zip(answered, judged, strict=True)
    ]
    return list(map(_meanings, answered, judged, _votes(readable, relation, judging)))


def _judged(family: Sequence[Answer], relation: MetamorphicRelation, judging: Judging) -> _Judged:
    original, *mutants = family
    readable = [answer for answer in mutants if None not in (original.value, answer.value)]
    judgements = ((answer, relation.judge(original, answer, judging)) for answer in readable)
    return [(answer, _distance(found, judging)) for answer, found in judgements if found.verdict != "skipped"]


def _votes(families: list[list[Answer]], relation: MetamorphicRelation, judging: Judging) -> list[list[int]]:
    """Each round, a family's first answer takes those that agree with it. All families share the round."""
    assert judging.kind is not None
    votes: list[list[int]] = [[] for _ in families]
    while any(families):
        judging.kind.prepare([(family[0], other) for family in families for other in family[1:]], judging)
        for counts, family in zip(votes, families, strict=True):
            rest = [
                other for other in family[1:] if relation.judge(family[0], other, judging).verdict != "held"
            ]
            if family:
                # The original itself has no vote.
                counts.append(len(family) - len(rest) - (not counts))
            family[:] = rest
    return votes


def _meanings(family: Sequence[Answer], judged: _Judged, votes: list[int]) -> Meanings:
    original, *mutants = family
    if original.value is None:
        return Meanings(original)
    distances = [distance for _, distance in judged]
    # A model that declines a mutant of what it has answered disagrees with itself. A failed call does not.
    if declined := sum(answer.value is None and answer.reply.error is None for answer in mutants):
        distances += [1.0] * declined
        votes.append(declined)
    return Meanings(original, fmean(distances) if distances else 0.0, tuple(votes))


def _distance(judgement: Judgement, judging: Judging) -> float:
    if judgement.score is not None and judging.task.answer == "score":
        return abs(judgement.score)
    if judgement.score is not None and judging.kind and judging.kind.free_text:
        return 1 - judgement.score
    return float(judgement.verdict == "violated")
