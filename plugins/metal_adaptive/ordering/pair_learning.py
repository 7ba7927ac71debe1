"""The `auto` order of `metal run --strategy`: learn which pairs change the model's answer.

A Bayesian probit model adds up effects of the perturbation, the input, its answer, the words touched and
the size of the edit. Each effect has a mean and a variance, which assumed density filtering updates after
every verdict. It models a changed answer rather than a violation, so that a fragile input draws the edits
that must keep the answer, and a stubborn one those that must change it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Sequence
from random import Random

import numpy as np
from scipy.special import log_ndtr, ndtr

from metal import toolkit
from metal_adaptive.ordering.features import Floats, standard_scores

# Each kind of effect with its prior mean and variance, on the probit scale.
_PRIORS = {
    "none": (0.0, 0.0),
    "must keep": (-1.3, 0.3),
    "must change": (0.0, 0.3),
    "perturbation": (0.0, 0.15),
    "input": (0.0, 0.6),
    "answer": (0.0, 0.15),
    "answer and perturbation": (0.0, 0.05),
    "word": (0.0, 0.1),
    "word in input": (0.0, 0.4),
    "size": (0.15, 0.03),
    "length": (-0.1, 0.03),
}
# The columns of a pair's row of effects. Two for each touched word follow.
_EXPECTATION, _PERTURBATION, _INPUT, _ANSWER, _ANSWER_AND_PERTURBATION, _SIZE, _LENGTH, _WORDS = range(8)
_WORDS_PER_PAIR = 4
_OPTIMISM = 0.5
# A new input's first pair costs two calls, but it also shows whether the input is fragile.
_NEW_INPUT_DISCOUNT = 0.7
_JITTER = 0.05


class PairSearch:
    def __init__(self, candidates: Sequence[toolkit.Candidate], rng: Random) -> None:
        self._candidates = candidates
        self._numbers: dict[Hashable, int] = {}
        self._means: list[float] = []
        self._variances: list[float] = []
        shape = len(candidates), _WORDS + 2 * _WORDS_PER_PAIR
        self._effects = np.full(shape, self._effect("none"), np.int32)
        self._values = np.ones(shape, np.float32)
        self._pairs_of: dict[str, list[int]] = {}
        for index, candidate in enumerate(candidates):
            self._pairs_of.setdefault(candidate.input_id, []).append(index)
            self._describe(index, candidate)
        lengths = np.log1p([len(candidate.input) for candidate in candidates])
        edited = np.log1p([sum(max(map(len, change)) for change in each.changes) for each in candidates])
        self._values[:, _SIZE] = standard_scores(edited - lengths)
        self._values[:, _LENGTH] = standard_scores(lengths)
        self._signs = np.array([-1 if candidate.expects_change else 1 for candidate in candidates])
        self._jitter = np.random.default_rng(rng.getrandbits(64)).normal(0, _JITTER, len(candidates))
        self._unpicked = np.ones(len(candidates), bool)
        self._opened = np.zeros(len(candidates), bool)
        # For inputs and perturbations: how many of their pairs were tried, and how many got a verdict.
        self._tried = np.ones(len(self._means))
        self._judged = np.ones(len(self._means))

    def pick(self, count: int) -> list[int]:
        """The best pairs, but only one of each new input until its verdict is in."""
        left = np.flatnonzero(self._unpicked)
        picked: list[int] = []
        postponed: list[int] = []
        opening: set[str] = set()
        for index in map(int, left[np.argsort(-self._scores()[left])]):
            if len(picked) == count:
                break
            input_id = self._candidates[index].input_id
            (postponed if input_id in opening else picked).append(index)
            if not self._opened[index]:
                opening.add(input_id)
        picked += postponed[: count - len(picked)]
        self._unpicked[picked] = False
        return picked

    def learn(self, index: int, violated: bool | None, answer: str | None) -> None:
        if not self._opened[index]:
            self._open(self._candidates[index].input_id, answer)
        sources = self._effects[index, [_INPUT, _PERTURBATION]]
        self._tried[sources] += 1
        if violated is not None:
            self._judged[sources] += 1
            self._update(index, changed=violated != self._candidates[index].expects_change)

    def _effect(self, kind: str, *key: Hashable) -> int:
        number = self._numbers.setdefault((kind, *key), len(self._numbers))
        if number == len(self._means):
            self._means.append(_PRIORS[kind][0])
            self._variances.append(_PRIORS[kind][1])
        return number

    def _describe(self, index: int, candidate: toolkit.Candidate) -> None:
        row = self._effects[index]
        row[_EXPECTATION] = self._effect("must change" if candidate.expects_change else "must keep")
        row[_PERTURBATION] = self._effect("perturbation", candidate.attribute, candidate.perturbation)
        row[_INPUT] = self._effect("input", candidate.input_id)
        row[_SIZE], row[_LENGTH] = self._effect("size"), self._effect("length")
        touched = {word for before, _ in candidate.changes for word in re.findall(r"\w+", before.lower())}
        words = sorted(touched, key=lambda word: (-len(word), word))[:_WORDS_PER_PAIR]
        for place, word in enumerate(words):
            row[_WORDS + 2 * place] = self._effect("word", word)
            row[_WORDS + 2 * place + 1] = self._effect("word in input", word, candidate.input_id)
        self._values[index, _WORDS:] = 1 / math.sqrt(len(words) or 1)

    def _open(self, input_id: str, answer: str | None) -> None:
        for index in self._pairs_of[input_id]:
            row, perturbation = self._effects[index], self._candidates[index].perturbation
            row[_ANSWER] = self._effect("answer", answer)
            row[_ANSWER_AND_PERTURBATION] = self._effect("answer and perturbation", answer, perturbation)
            self._opened[index] = True

    def _scores(self) -> Floats:
        """A hopeful estimate of each pair's violations for a call."""
        mean = (np.array(self._means)[self._effects] * self._values).sum(axis=1) * self._signs + self._jitter
        variance = (np.array(self._variances)[self._effects] * self._values**2).sum(axis=1)
        chance = ndtr((mean + _OPTIMISM * np.sqrt(variance)) / np.sqrt(1 + variance))
        judgeable = (self._judged / self._tried)[self._effects[:, [_INPUT, _PERTURBATION]]].prod(axis=1)
        scores: Floats = chance * judgeable * np.where(self._opened, 1, _NEW_INPUT_DISCOUNT)
        return scores

    def _update(self, index: int, changed: bool) -> None:
        sign = 1 if changed else -1
        terms = list(zip(self._effects[index].tolist(), self._values[index].tolist(), strict=True))
        spread = math.sqrt(1 + sum(self._variances[effect] * value**2 for effect, value in terms))
        margin = sign * sum(self._means[effect] * value for effect, value in terms) / spread
        surprise = math.exp(-(margin**2) / 2 - log_ndtr(margin)) / math.sqrt(2 * math.pi)
        for effect, value in terms:
            share = self._variances[effect] * value / spread
            self._means[effect] += sign * share * surprise
            self._variances[effect] -= share**2 * surprise * (surprise + margin)
