"""MuCS for free text: how far the answers to an input's mutants disagree in meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from metal import Answer, Judgement, Judging, MetamorphicRelation, toolkit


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
    return [_meanings(family, relation, judging) for family in answered]


def _meanings(family: Sequence[Answer], relation: MetamorphicRelation, judging: Judging) -> Meanings:
    original, *mutants = family
    if original.value is None:
        return Meanings(original)
    distances = []
    leaders, votes = [original], [0]
    for answer in (answer for answer in mutants if answer.value is not None):
        judgement = relation.judge(original, answer, judging)
        if judgement.verdict == "skipped":
            continue
        distances.append(_distance(judgement, judging))
        same = (relation.judge(leader, answer, judging).verdict == "held" for leader in leaders)
        meaning = next((index for index, held in enumerate(same) if held), len(leaders))
        if meaning == len(leaders):
            leaders.append(answer)
            votes.append(0)
        votes[meaning] += 1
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
