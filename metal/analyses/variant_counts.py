"""What the ranking of prompts counts for each variant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from metal.evaluation.statistics.inference import Stratum, sign_p_value

ORIGINAL = "original"
_ONE_ANSWER = 0.95
_DISTINCT_ANSWERS_KEPT = 100


@dataclass
class Contest:
    """A variant against the original, on the inputs where both could be scored."""

    trials: int = 0
    successes: int = 0
    original_successes: int = 0
    wins: int = 0
    losses: int = 0

    def add(self, own: Sequence[bool], original: Sequence[bool]) -> None:
        """An input's trials share its replies, so together they are one win or loss."""
        self.trials += len(own)
        self.successes += sum(own)
        self.original_successes += sum(original)
        self.wins += sum(own) > sum(original)
        self.losses += sum(own) < sum(original)

    @property
    def rate(self) -> float | None:
        return self.successes / self.trials if self.trials else None

    @property
    def original_rate(self) -> float | None:
        return self.original_successes / self.trials if self.trials else None

    @property
    def gain(self) -> float:
        return (self.successes - self.original_successes) / max(1, self.trials)

    @property
    def p_value(self) -> float:
        """Of the one-sided sign test."""
        return sign_p_value(self.wins, self.losses)


@dataclass
class Variant:
    """One layout or wording of the prompt, or the original."""

    perturbation: str = ""
    name: str = ORIGINAL
    inputs: int = 0
    agreeing: int = 0
    right: Contest = field(default_factory=Contest)
    unbroken: Contest = field(default_factory=Contest)
    answers: Counter[str] = field(default_factory=Counter)
    beside_control: Counter[Stratum] = field(default_factory=Counter)
    texts: dict[str, str] = field(default_factory=dict)
    """What it makes of each of the task's own texts."""
    example: str = ""
    edits_the_data: bool = False

    @property
    def agreement(self) -> float | None:
        return self.agreeing / self.inputs if self.inputs else None

    @property
    def gives_one_answer(self) -> bool:
        return max(self.answers.values(), default=0) >= _ONE_ANSWER * self.inputs

    def count(self, answer: str | None, agrees: bool) -> None:
        self.inputs += 1
        self.agreeing += agrees
        if answer and (answer in self.answers or len(self.answers) < _DISTINCT_ANSWERS_KEPT):
            self.answers[answer] += 1
