"""The `auto` strategy: a Gaussian process learns which inputs fail, and picks by upper confidence bound.

The kernel is linear in the rows of `features`, so the posterior has two equal forms. Over a shortlist of
tests it is a covariance matrix, which takes a verdict in microseconds. Over the feature weights it has a
fixed size, whatever the pool and the number of verdicts, and so can draw up the next shortlist. A small
pool is its own shortlist.
"""

from __future__ import annotations

import numpy as np

from metal_adaptive.interface import Pool
from metal_adaptive.ordering.features import Floats, Integers, featurise, log_lengths, standard_scores

# Prior variances, in units of the noise of one verdict. A failure counts as +1 and a pass as -1.
_TEXT_VARIANCE = 0.4
_LENGTH_VARIANCE = 0.03
_RATE_VARIANCE = 0.5
# Before any verdict, a longer input is thought a little harder.
_LENGTH_SLOPE = 0.05
# Noise on that belief, so that another seed explores along another path.
_JITTER = 0.02
_OPTIMISM = 0.7
_SHORTLIST = 1024
_FEWEST_PICKS_PER_SHORTLIST = 16


class _Shortlist:
    """The posterior over some tests. Its covariance is `_prior` less the Gram matrix of `_factor`."""

    def __init__(self, tests: Integers, mean: Floats, covariance: Floats) -> None:
        self._tests = tests
        self._places = {int(test): place for place, test in enumerate(tests)}
        self._mean = mean
        self._prior = covariance
        self._variance = covariance.diagonal().copy()
        self._factor = np.empty((len(tests), len(tests)))
        self._rank = 0
        self._taken = np.zeros(len(tests))
        self.picked = 0

    def __len__(self) -> int:
        return len(self._tests)

    def pick(self, count: int, optimism: float) -> list[int]:
        """Each pick lowers the doubt about its look-alikes as its verdict will, so a batch is varied."""
        variance, picked = self._variance, []
        for rank in range(self._rank, self._rank + count):
            bound = self._mean + optimism * np.sqrt(np.maximum(variance, 0))
            place = int(np.argmax(bound + self._taken))
            self._taken[place] = -np.inf
            picked.append(int(self._tests[place]))
            if len(picked) < count:
                self._condition(place, rank)
                variance = variance - self._factor[rank] ** 2
        self.picked += count
        return picked

    def learn(self, test: int, outcome: float) -> None:
        place = self._places.get(test)
        if place is not None:
            spread = self._condition(place, self._rank)
            row = self._factor[self._rank]
            self._mean += row * ((outcome - self._mean[place]) / spread)
            self._variance -= row**2
            self._rank += 1

    def _condition(self, place: int, rank: int) -> float:
        """Write the factor's next row for a verdict at `place`; give that verdict's standard deviation."""
        covariance = self._prior[place] - self._factor[:rank, place] @ self._factor[:rank]
        spread = float(np.sqrt(covariance[place] + 1))
        self._factor[rank] = covariance / spread
        return spread


class LearningSearch:
    def __init__(self, pool: Pool, features: Floats | None = None) -> None:
        self._features = featurise(pool.texts) if features is None else features
        self._lengths = standard_scores(log_lengths(pool.texts))
        self._rng = np.random.default_rng(pool.rng.getrandbits(64))
        self._hunch = _LENGTH_SLOPE * self._lengths + self._rng.normal(0, _JITTER, len(pool.texts))
        self._unpicked = np.ones(len(pool.texts), bool)
        self._left = len(pool.texts)
        self._unfolded: dict[int, float] = {}
        self._precision: Floats | None = None
        self._evidence = np.zeros(self._features.shape[1] + 2)
        self._draw_shortlist()

    def pick(self, count: int) -> list[int]:
        picked: list[int] = []
        while len(picked) < count and self._left:
            if self._shortlist.picked >= self._allowance:
                self._draw_shortlist()
            # What a doubtful test teaches is worth less as the pool runs out.
            optimism = _OPTIMISM * self._left / len(self._unpicked)
            room = len(self._shortlist) - self._shortlist.picked
            tests = self._shortlist.pick(min(count - len(picked), room), optimism)
            self._unpicked[tests] = False
            self._left -= len(tests)
            picked += tests
        return picked

    def learn(self, index: int, passed: bool | None) -> None:
        # A test that cannot be judged finds no failure either, so its like are not worth more calls.
        outcome = 1.0 if passed is False else -1.0
        self._shortlist.learn(index, outcome)
        self._unfolded[index] = outcome - self._hunch[index]

    def _rows(self, tests: Integers) -> Floats:
        """The tests' regressors, scaled so that every weight has a standard normal prior."""
        text = self._features[tests].astype(float) * np.sqrt(_TEXT_VARIANCE)
        length = self._lengths[tests] * np.sqrt(_LENGTH_VARIANCE)
        return np.column_stack([text, length, np.full(len(tests), np.sqrt(_RATE_VARIANCE))])

    def _draw_shortlist(self) -> None:
        mean = self._hunch.copy()
        root = self._fold_in_verdicts()
        if root is not None:
            from scipy.linalg import cho_solve, solve_triangular

            weights = cho_solve((root, True), self._evidence, check_finite=False)
            mean += self._features @ weights[:-2].astype(np.float32) * np.sqrt(_TEXT_VARIANCE)
            mean += self._lengths * weights[-2] * np.sqrt(_LENGTH_VARIANCE)
            mean += weights[-1] * np.sqrt(_RATE_VARIANCE)
        tests = self._promising_and_random(mean)
        rows = self._rows(tests)
        if root is not None:
            rows = solve_triangular(root, rows.T, lower=True, check_finite=False).T
        self._shortlist = _Shortlist(tests, mean[tests], rows @ rows.T)
        # Verdicts move the posterior less and less, so each shortlist may serve longer than the last.
        done = len(self._unpicked) - self._left
        serves = min(max(_FEWEST_PICKS_PER_SHORTLIST, done // 8), _SHORTLIST // 2)
        self._allowance = len(tests) if len(tests) == self._left else serves

    def _fold_in_verdicts(self) -> Floats | None:
        """The Cholesky factor of the weights' precision; None before the first verdict."""
        if self._unfolded:
            rows = self._rows(np.array(list(self._unfolded)))
            if self._precision is None:
                self._precision = np.eye(len(self._evidence))
            self._precision += rows.T @ rows
            self._evidence += rows.T @ np.array(list(self._unfolded.values()))
            self._unfolded.clear()
        return None if self._precision is None else np.linalg.cholesky(self._precision)

    def _promising_and_random(self, mean: Floats) -> Integers:
        tests = np.flatnonzero(self._unpicked)
        if len(tests) <= _SHORTLIST:
            return tests
        half = _SHORTLIST // 2
        tests = tests[np.argpartition(-mean[tests], half)]
        return np.concatenate([tests[:half], self._rng.choice(tests[half:], half, replace=False)])
