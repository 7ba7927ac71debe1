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
    return list(map(_meanings, answered, judged, _group_sizes(readable, relation, judging)))


def _judged(family: Sequence[Answer], relation: MetamorphicRelation, judging: Judging) -> _Judged:
    original, *mutants = family
    readable = [answer for answer in mutants if None not in (original.value, answer.value)]
    judgements = ((answer, relation.judge(original, answer, judging)) for answer in readable)
    return [(answer, _distance(found, judging)) for answer, found in judgements if found.verdict != "skipped"]


def _group_sizes(
    families: Sequence[list[Answer]], relation: MetamorphicRelation, judging: Judging
) -> list[list[int]]:
    """Each round, a family's first answer takes those that agree with it. All families share the round."""
    assert judging.kind is not None
    sizes: list[list[int]] = [[] for _ in families]
    ungrouped = dict(enumerate(families))
    while ungrouped := {row: answers for row, answers in ungrouped.items() if answers}:
        judging.kind.prepare(
            [(first, other) for first, *rest in ungrouped.values() for other in rest], judging
        )
        for row, (first, *rest) in ungrouped.items():
            ungrouped[row] = [
                other for other in rest if relation.judge(first, other, judging).verdict != "held"
            ]
            sizes[row].append(1 + len(rest) - len(ungrouped[row]))
    return sizes


def _meanings(family: Sequence[Answer], judged: _Judged, sizes: list[int]) -> Meanings:
    original, *mutants = family
    if original.value is None:
        return Meanings(original)
    distances = [distance for _, distance in judged]
    # The original is in the first group, and has no vote.
    votes = [sizes[0] - 1, *sizes[1:]]
    # A model that declines a mutant of what it has answered disagrees with itself. A failed call does not.
    if declined := sum(answer.value is None and answer.reply.error is None for answer in mutants):
        distances += [1.0] * declined
        votes.append(declined)
    return Meanings(original, fmean(distances) if distances else 0.0, tuple(votes))


def _distance(judgement: Judgement, judging: Judging) -> float:
    if judgement.score is not None and judging.kind and judging.kind.numeric:
        return abs(judgement.score)
    if judgement.score is not None and judging.kind and judging.kind.free_text:
        return 1 - judgement.score
    return float(judgement.verdict == "violated")
