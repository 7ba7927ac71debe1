"""MuCS for free text: how far the answers to an input's mutants disagree in meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from metal import Answer, Judging, MetamorphicRelation, toolkit


class Meanings(NamedTuple):
    answer: Answer
    """The answer to the original. If it could not be read, the rest is empty."""
    disagreement: float = 0.0
    """The mean distance from that answer to a mutant's: 1 - similarity, or the change in a score."""
    votes: tuple[int, ...] = ()
    """How many mutants gave each distinct meaning, starting with the original's."""


def ask_meanings(session: toolkit.Session, families: Sequence[Sequence[Mapping[str, str]]]) -> list[Meanings]:
    """`(answer, disagreement, votes)` for each family, which is an input followed by its mutants."""
    task = session.task
    replies = session.ask([task.request(fields) for family in families for fields in family])
    answers = (toolkit.read_answer(task, reply) for reply in replies)
    relation, judging = session.get("relations", "distance"), Judging(task, session.encoder)
    return [_meanings(list(islice(answers, len(family))), relation, judging) for family in families]


def _meanings(family: Sequence[Answer], relation: MetamorphicRelation, judging: Judging) -> Meanings:
    original, *mutants = family
    if original.value is None:
        return Meanings(original)
    readable = [answer for answer in mutants if answer.value is not None]
    numeric = judging.task.answer == "score"
    distances = []
    leaders, votes = [original], [0]
    for answer in readable:
        score = relation.judge(original, answer, judging).score or 0.0
        distances.append(abs(score) if numeric else 1 - score)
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
