"""The default method: the chance that an answer is wrong, once the model's label bias is removed.

Language models favour some label words whatever the input, so their raw confidence hides faults
among the favoured labels. The corrected belief is softmax(sharpness * (log p + shift)).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    from metal_prioritize.prioritizer import Floats, Indices

_SHIFT_DOUBT = 1.5
_LOG_SHARPNESS_DOUBT = 0.3
"""The standard deviations of the normal priors that labels have to overcome."""
_LARGEST_FLOOR = 0.005
_LEAST_SHARE = 1e-6
_TINY = 1e-30


class Auto(Prioritizer):
    """The likeliest to be wrong first, correcting for label bias and learning from labels handed back."""

    name = "auto"

    def rank(self, pool: Pool) -> tuple[Indices, Floats]:
        if pool.disagreement is not None:
            return np.argsort(-pool.disagreement, kind="stable"), pool.disagreement
        evidence = _evidence(pool)
        logs = np.log(evidence)
        sharpness, shift = 1.0, expected_shift(pool, evidence)
        if pool.known:
            rows = sorted(pool.known)
            sharpness, shift = fit(logs[rows], np.array([pool.known[row] for row in rows]), shift)
        logits = sharpness * (logs + shift)
        answer = np.arange(len(pool)), pool.predicted
        for_answer = logits[answer]
        logits[answer] = -np.inf
        # Log odds keep their order where a probability would round to 0 or 1.
        against = np.logaddexp.reduce(logits, axis=1) - for_answer
        return np.argsort(-against, kind="stable"), np.exp(-np.logaddexp(0, -against))


def _evidence(pool: Pool) -> Floats:
    # The original is the input whose answer is in question, so it weighs as much as all its mutants.
    evidence = _without_zeros((pool.original + pool.probabilities) / 2)
    return evidence if pool.offered is None else np.where(pool.offered, evidence, _TINY)


def expected_shift(pool: Pool, evidence: Floats) -> Floats:
    """What to add to each class's log probability, before any label is known.

    Dividing by the pool's mean once is deliberate. Iterating until the corrected pool has exactly
    the assumed shares would overrule even a confident, accurate model when those shares are wrong.
    """
    towards_balance = _centred(-np.log(evidence.mean(axis=0)))
    if pool.class_prior is not None:
        return _centred(towards_balance + np.log(pool.class_prior.clip(min=_LEAST_SHARE)))
    # A lopsided mean alone is no evidence of bias, since real pools are lopsided too.
    if pool.content_free is None and not pool.known and pool.offered is None:
        return np.zeros_like(towards_balance)
    if pool.offered is not None:
        # A letter that few inputs have is rare without any bias.
        fair_shares = (pool.offered / pool.offered.sum(axis=1, keepdims=True)).mean(axis=0)
        towards_balance = _centred(towards_balance + np.log(fair_shares.clip(min=_TINY)))
    if pool.content_free is None:
        return towards_balance
    # A lopsided mean may be the pool's doing, and an empty input may have a right answer, such as
    # "neutral". So a class moves only as far as both estimates agree that it should.
    from_probe = _centred(-np.log(_without_zeros(pool.content_free)))
    agreed: Floats = np.median([towards_balance, from_probe, np.zeros_like(from_probe)], axis=0)
    return agreed


def fit(logs: Floats, labels: Indices, expected: Floats) -> tuple[float, Floats]:
    """The most probable sharpness and shift, given labelled rows.

    This models the label given the probabilities, so it stays unbiased although the rows were
    chosen for looking suspect. Counting the labels' classes would not.
    """
    from scipy.optimize import minimize

    wanted = np.eye(len(expected))[labels]
    centre = np.concatenate([[0.0], expected])
    doubt = np.array([_LOG_SHARPNESS_DOUBT] + [_SHIFT_DOUBT] * len(expected))

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        sharpness = np.exp(point[0])
        logits = sharpness * (logs + point[1:])
        beliefs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        errors = np.exp(beliefs) - wanted
        strain = (point - centre) / doubt
        gradient = np.concatenate([[(errors * logits).sum()], sharpness * errors.sum(axis=0)])
        return strain @ strain / 2 - (wanted * beliefs).sum(), gradient + strain / doubt

    bounds = [(-5.0, 5.0)] + [(-np.inf, np.inf)] * len(expected)
    best = minimize(loss_and_gradient, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(best[0])), best[1:]


def _without_zeros(probabilities: Floats) -> Floats:
    """A zero is a rounded small number, so it becomes half of the least number that is stated."""
    floor = min(probabilities[probabilities > 0].min() / 2, _LARGEST_FLOOR)
    return probabilities.clip(min=max(floor, _TINY))


def _centred(shift: Floats) -> Floats:
    centred: Floats = shift - shift.mean()
    return centred
