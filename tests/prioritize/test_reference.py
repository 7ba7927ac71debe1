"""Agreement with numbers from other implementations, in reference/.

ats: the code of Gao et al. 2022. mcp: the code of Shen et al. 2020. uncertainty and smoothing:
uncertainty-wizard 0.4.0. calibration: scikit-learn. statistics: SciPy.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import metal_mucs
from metal_prioritize import measures
from metal_prioritize.methods.ats import GRID, Ats, intervals
from metal_prioritize.methods.uncertainty import Bald, Entropy, Gini, Margin, MaxP, Mcp
from tests.prioritize.helpers import pool_of

SCORES = {"maxp": MaxP(), "margin": Margin(), "gini": Gini(), "entropy_bits": Entropy()}


def cases(name):
    lines = (Path(__file__).parent / "reference" / f"{name}.jsonl").read_text().splitlines()
    return pytest.mark.parametrize("case", [json.loads(line) for line in lines])


def close(expected):
    return pytest.approx(np.array(expected), abs=1e-9)


def check_scores(pool, expected):
    for name, method in SCORES.items():
        order, scores = method.rank(pool)
        assert scores == close(expected[name]["scores"])
        assert order.tolist() == expected[name]["order"]


@cases("uncertainty")
def test_uncertainty_scores(case):
    check_scores(pool_of(case["probabilities"]), case["expected"])


@cases("smoothing")
def test_smoothing(case):
    mutants = np.array(case["mutant_probabilities"])
    inputs, count, classes = mutants.shape
    pool = pool_of(np.eye(classes)[[0] * inputs])
    owners = np.repeat(np.arange(inputs), count)
    mean, votes = metal_mucs.smooth(pool.original, mutants.reshape(-1, classes), owners)
    pool = replace(pool, probabilities=mean, votes=votes)
    assert mean == close(case["expected"]["mean_vector"])
    assert Bald().score(pool) == close(case["expected"]["bald"])
    check_scores(pool, case["expected"])


@cases("mcp")
def test_mcp_selects_the_same_set_at_every_budget(case):
    order, _ = Mcp().rank(pool_of(case["probabilities"]))
    for budget, selected in case["expected"]["selected_by_budget"].items():
        assert sorted(order[: int(budget)]) == selected


@cases("ats")
def test_ats(case):
    pool, expected = pool_of(case["probabilities"]), case["expected"]
    for row, wanted in enumerate(expected["intervals"]):
        low, high = intervals(pool.probabilities[[row]], pool.predicted[row])
        assert np.hstack([low, high]) / GRID == close(wanted)
    order, gains = Ats().rank(pool)
    picks = order[: (gains > 0).sum()]
    assert picks.tolist() == expected["greedy_order"]
    assert gains[picks] == close(expected["greedy_gains"])


@cases("calibration")
def test_calibration(case):
    confidence, bins, expected = np.array(case["confidence"]), case["bins"], case["expected"]
    result = measures.calibration(confidence, np.array(case["correct"], dtype=bool), bins)
    assert np.bincount(measures.bin_of(confidence, bins), minlength=bins).tolist() == expected["bin_counts"]
    assert [result.ece, result.diversity] == close([expected["ece"], expected["count_variance"]])


@cases("statistics")
def test_statistics(case):
    result = measures.difference(case["before"], case["after"])
    assert list(result) == close([case["expected"][name] for name in result._fields])
    correlation = measures.pearson(np.array(case["before"]), np.array(case["after"]))
    assert correlation == close(case["expected"]["pearson_r"])
