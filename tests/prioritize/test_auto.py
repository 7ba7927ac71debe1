from dataclasses import replace

import numpy as np
import pytest

from metal import MetalError, Task
from metal_prioritize.class_prior import parse_class_prior
from metal_prioritize.measures import mean_trc
from metal_prioritize.methods.auto import Auto, fit
from metal_prioritize.methods.uncertainty import Margin
from metal_prioritize.ranking import rank_all
from tests.prioritize.helpers import pool_of, simulated_model

EVEN, SKEWED = np.full(3, 1 / 3), np.array([0.8, 0.1, 0.1])
BIAS = np.array([2.0, 0, -2])
TASK = Task("pets", "{text}", labels={"cat": ("kitten",), "dog": (), "red_fox": ()})


def trc(method, pool, truth, labelled=()):
    order = rank_all([method], pool, labelled)[0][method.name].order
    return mean_trc((pool.predicted != truth)[order])


@pytest.mark.parametrize(("bias", "least_gain"), [(BIAS, 0.04), (0, -0.01)])
def test_it_gains_on_a_biased_model_and_costs_nothing_on_a_fair_one(bias, least_gain):
    vectors, truth = simulated_model(EVEN, bias, size=3000)
    pool = replace(pool_of(vectors), class_prior=np.array(EVEN))
    assert trc(Auto(), pool, truth) > trc(Margin(), pool, truth) + least_gain


@pytest.mark.parametrize("bias", [0, BIAS, -BIAS])
def test_a_prior_or_labels_beat_margin_on_a_skewed_pool(bias):
    vectors, truth = simulated_model(SKEWED, bias, size=2000)
    pool = pool_of(vectors)
    batch = Auto().rank(pool)[0][:200].tolist()
    margin = trc(Margin(), pool, truth)
    assert trc(Auto(), replace(pool, class_prior=SKEWED), truth) > margin
    assert trc(Auto(), replace(pool, known={row: truth[row] for row in batch}), truth, batch) > margin


def test_the_probe_keeps_a_skew_from_passing_for_bias():
    vectors, truth = simulated_model(SKEWED, size=2000)
    pool = pool_of(vectors)
    assert trc(Auto(), replace(pool, content_free=EVEN), truth) > trc(Margin(), pool, truth) - 0.02


def test_a_probe_with_a_right_answer_does_not_pass_for_bias():
    vectors, truth = simulated_model(EVEN, size=2000)
    pool = pool_of(vectors, content_free=np.array([0.0, 1.0, 0.0]))
    assert trc(Auto(), pool, truth) > trc(Margin(), pool, truth) - 0.01


def test_the_fit_recovers_bias_and_overconfidence_from_a_selected_sample():
    vectors, truth = simulated_model(EVEN, BIAS, size=20_000)
    doubtful = vectors.max(axis=1) < 0.9
    sharpness, shift = fit(2 * np.log(vectors[doubtful]), truth[doubtful], np.zeros(3))
    assert sharpness == pytest.approx(0.5, abs=0.03)
    assert shift == pytest.approx(-2 * BIAS, abs=0.25)


def test_an_answer_that_the_mutants_confidently_contradict_comes_first():
    original = np.array([[0.9, 0.1], [0.9, 0.1], [0.1, 0.9], [0.1, 0.9]])
    pool = replace(pool_of(original), probabilities=original[[0, 2, 2, 2]])
    assert Auto().rank(pool)[0][0] == 1


def test_near_certain_answers_keep_their_order():
    doubts = np.array([1e-22, 1e-18, 1e-20])
    assert Auto().rank(pool_of(np.column_stack([1 - doubts, doubts])))[0].tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("text", "shares"),
    [
        ("cat=0.8", [0.8, 0.1, 0.1]),
        ("Kitten = 50%, red fox=0", [0.5, 0.5, 0]),
        ("dog=30,cat=10,red_fox=60,", [0.1, 0.3, 0.6]),
        ("uniform", EVEN),
    ],
)
def test_class_prior(text, shares):
    assert parse_class_prior(text, TASK) == pytest.approx(shares)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cta=0.8", "Did you mean 'cat'"),
        ("cat=80", "more than 1"),
        ("cat=0.1,kitten=0.2", "twice"),
        ("cat=0,dog=0,red_fox=0", "above 0"),
        *((text, "CLASS=SHARE") for text in ("", "0.8,0.1,0.1", "cat=-1", "cat=nan", "cat=0,8")),
    ],
)
def test_bad_class_prior(text, message):
    with pytest.raises(MetalError, match=message):
        parse_class_prior(text, TASK)


@pytest.mark.parametrize("shares", [EVEN, SKEWED])
@pytest.mark.parametrize("bias", [0, BIAS])
def test_without_evidence_it_is_never_much_worse_than_margin(shares, bias):
    vectors, truth = simulated_model(shares, bias, size=2000)
    assert trc(Auto(), pool_of(vectors), truth) > trc(Margin(), pool_of(vectors), truth) - 0.02
