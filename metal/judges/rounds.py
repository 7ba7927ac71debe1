"""A comparison asks the NLI model in rounds, so that many share its batches and each can stop early."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

Sentences = tuple[str, str]
Scores = tuple[float, float]
"""The probabilities of entailment and of contradiction."""


class Outcome(NamedTuple):
    chance: float
    """That the answer changed. From 0.5, it is a violation."""
    sentences: Sentences | None = None
    """The two that conflict. A violation without them has lost its content."""
    reason: str = "meaning-changed"


Comparison = Generator[list[Sentences], list[Scores], Outcome]
"""Yields premises with their hypotheses, and is sent their scores."""


def run_together(
    comparisons: Sequence[Comparison], score: Callable[[list[Sentences]], Sequence[Scores | None]]
) -> list[Outcome | None]:
    """None stands for one that needed a score which could not be had."""
    outcomes: list[Outcome | None] = [None] * len(comparisons)
    waiting: dict[int, list[Sentences]] = {}

    def advance(index: int, scores: list[Scores] | None) -> None:
        comparison = comparisons[index]
        try:
            waiting[index] = next(comparison) if scores is None else comparison.send(scores)
        except StopIteration as finished:
            outcomes[index] = finished.value

    for index in range(len(comparisons)):
        advance(index, None)
    while waiting:
        asked = dict(waiting)
        waiting.clear()
        batch = [pair for pairs in asked.values() for pair in pairs]
        known = {pair: found for pair, found in zip(batch, score(batch), strict=True) if found}
        for index, pairs in asked.items():
            if all(pair in known for pair in pairs):
                advance(index, [known[pair] for pair in pairs])
    return outcomes
