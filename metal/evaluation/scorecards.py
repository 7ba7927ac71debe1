"""What someone who chooses between models needs to know of each, and of each prompt that it was given."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from metal.core.case import Case, Pair
from metal.core.run_info import RunInfo
from metal.evaluation.evaluator import Evaluator, Side

ORIGINAL_PROMPT = "original"
_PROMPTS = "prompt"
_CASES_PER_BATCH = 500


@dataclass
class Scorecard:
    right: dict[str, bool] = field(default_factory=dict)
    """By the id of each input that has a label."""
    broken: Counter[str] = field(default_factory=Counter)
    """By the id of each input, its violations."""
    judged: int = 0
    confirmations: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    @property
    def accuracy(self) -> float | None:
        return sum(self.right.values()) / len(self.right) if self.right else None

    @property
    def rate(self) -> float | None:
        return self.broken.total() / self.judged if self.judged else None

    def count(self, case: Case, pair: Pair) -> None:
        self.judged += pair.verdict != "skipped"
        if pair.verdict == "violated":
            self.broken[case.record.id] += 1
            self.confirmations[pair.confirmation] += 1


def score(cases: Iterable[Case], evaluator: Evaluator, info: RunInfo) -> dict[str, Scorecard]:
    """By prompt, the task's own first."""
    cards: dict[str, Scorecard] = defaultdict(Scorecard, {ORIGINAL_PROMPT: Scorecard()})
    remaining = iter(cases)
    while batch := list(islice(remaining, _CASES_PER_BATCH)):
        for case in batch:
            for prompt, pair in _tests(case, info):
                cards[prompt].count(case, pair)
        replies = [(case.record, prompt, side) for case in batch for prompt, side in _replies(case)]
        labelled = [(record, side) for record, _, side in replies if record.label]
        evaluator.prepare((None, side, side) for _, side in labelled)
        evaluator.rehearse(partial(evaluator.is_right, *each) for each in labelled)
        for record, prompt, side in replies:
            if (is_right := evaluator.is_right(record, side)) is not None:
                cards[prompt].right[record.id] = is_right
            if side[1].latency is not None:
                cards[prompt].seconds.append(side[1].latency)
    return dict(cards)


def _prompt_of(pair: Pair) -> str:
    return pair.follow_up.tag if pair.attribute == _PROMPTS and "+" not in pair.perturbation else ""


def _replies(case: Case) -> Iterator[tuple[str, Side]]:
    """What each prompt got for the unedited input."""
    asked = [(ORIGINAL_PROMPT, case.record.fields, case.reply)]
    asked += ((_prompt_of(pair), pair.fields, pair.reply) for pair in case.pairs)
    return (
        (prompt, (fields, reply)) for prompt, fields, reply in asked if prompt and reply and not reply.error
    )


def _tests(case: Case, info: RunInfo) -> Sequence[tuple[str, Pair]]:
    """The edits of the input under each prompt. Where there are none, the prompts are the edits."""
    tests = [pair for pair in case.pairs if pair.perturbation != info.attributes[pair.attribute].control]
    if set(info.attributes) == {_PROMPTS}:
        own = [(_prompt_of(pair), pair) for pair in tests if _prompt_of(pair)]
        return [*((ORIGINAL_PROMPT, pair) for pair in tests), *own]
    under_others = [pair for pair in case.hidden if pair.perturbation.startswith(f"{_PROMPTS}:")]
    return [
        *((ORIGINAL_PROMPT, pair) for pair in tests if pair.attribute != _PROMPTS),
        *((pair.follow_up.tag, pair) for pair in under_others if pair.follow_up.tag),
    ]
