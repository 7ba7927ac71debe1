import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal_prioritize import measures
from metal_prioritize.methods import BUILT_IN
from metal_prioritize.methods.ats import GRID, Ats, greedy_cover, intervals
from metal_prioritize.methods.neighbours import Nns
from metal_prioritize.methods.uncertainty import Entropy, Gini, Margin, MaxP
from metal_prioritize.ranking import rank_all
from tests.prioritize.helpers import pool_of

quick = settings(derandomize=True, deadline=None, max_examples=60)


def vectors(classes):
    weight = st.one_of(st.integers(0, 4), st.floats(1e-25, 1))
    row = st.lists(weight, min_size=classes, max_size=classes).filter(any)
    return st.lists(row, min_size=1, max_size=20).map(lambda rows: rows / np.sum(rows, axis=1, keepdims=True))


def with_embeddings(pool, embeddings):
    unit = (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32)
    return replace(pool, texts=pool.ids, encoder=lambda texts: unit)


@quick
@given(st.integers(3, 5).flatmap(vectors))
@pytest.mark.filterwarnings("error")
def test_any_vectors_can_be_ranked(rows):
    rankings, obstacles = rank_all(BUILT_IN, pool_of(rows))
    assert set(obstacles) == {"nns", "testrank", "bald"}
    assert all(np.isfinite(scores).all() for _, scores in rankings.values())


@quick
@given(vectors(2))
def test_four_scores_are_one_ranking_with_two_classes(rows):
    orders = {tuple(method().rank(pool_of(rows))[0]) for method in (MaxP, Gini, Entropy, Margin)}
    assert len(orders) == 1


@pytest.mark.parametrize(("classes", "concentration"), [(3, 0.3), (4, 30), (5, 0.1)])
def test_ats_equals_the_plain_greedy_algorithm_on_crowded_pools(classes, concentration):
    rows = np.random.default_rng(classes).dirichlet([concentration] * classes, 500)
    rows = rows[(rows.argmax(axis=1) == 0) & (rows[:, 0] < 0.99)]
    low, high = intervals(rows, 0)
    cells = [
        {(pair, cell) for pair, span in enumerate(zip(*ends, strict=True)) for cell in range(*span)}
        for ends in zip(low.T, high.T, strict=True)
    ]
    expected = []
    while len(best := max(cells, key=len)) > GRID / 1000:
        expected.append((cells.index(best), len(best)))
        best = best.copy()
        for each in cells:
            each -= each & best
    assert 10 < len(expected) < len(rows)
    assert list(greedy_cover(low, high)) == expected


def test_ats_ends_with_unpicked_inputs_by_length_and_then_the_certain_ones():
    rows = [[0.99, 0.005, 0.005], [0.96, 0.03, 0.01], [0.5, 0.3, 0.2], [0.9, 0.05, 0.05], [0.5, 0.3, 0.2]]
    assert Ats().rank(pool_of(rows))[0].tolist() == [2, 4, 3, 1, 0]


@pytest.mark.parametrize("size", [2, 7, 300])
def test_nns_averages_with_the_nearest_others(size):
    rng = np.random.default_rng(0)
    pool = with_embeddings(pool_of(rng.dirichlet([1, 1, 1], size)), rng.normal(size=(size, 8)))
    others = np.argsort(-pool.embeddings @ pool.embeddings.T, axis=1)[:, 1:11]
    smoothed = (pool.probabilities + pool.probabilities[others].mean(axis=1)) / 2
    assert Nns().score(pool) == pytest.approx(1 - (smoothed**2).sum(axis=1))


@pytest.mark.parametrize("name", ["nns", "testrank"])
def test_no_square_matrix_is_held(name):
    import scipy.sparse  # noqa: F401 (its import is not the method's memory)

    size, rng = 8000, np.random.default_rng(0)
    pool = pool_of(rng.dirichlet([1, 1], size), known={row: row % 2 for row in range(20)})
    pool = with_embeddings(pool, rng.normal(size=(size, 4)))
    tracemalloc.start()
    try:
        next(method for method in BUILT_IN if method.name == name).rank(pool)
        assert tracemalloc.get_traced_memory()[1] < size * size
    finally:
        tracemalloc.stop()


def test_trc_is_relative_to_the_most_that_a_budget_can_hold():
    curve = measures.coverage_curve(np.array([1, 0, 1, 0, 0, 0, 1, 0, 0, 0], dtype=bool))
    assert [point.trc for point in curve] == pytest.approx([1, 1 / 2, *[2 / 3] * 4, 1, 1, 1])
    assert [point.random_trc for point in curve] == pytest.approx([0.3, 0.3, *np.arange(3, 10) / 10])
    assert [point.budget for point in measures.coverage_curve(np.ones(3, dtype=bool))] == [1] * 6 + [2] * 3


def test_auroc_counts_ordered_pairs():
    faults = np.array([1, 0, 1, 0, 0], dtype=bool)
    assert measures.auroc(faults, np.arange(5.0)) == pytest.approx(5 / 6)
    assert measures.auroc(faults, np.array([0, 1, 1, 1, 2.0])) == pytest.approx(5 / 6)
    assert measures.auroc(faults, np.array([0, 0, 0, 1, 2.0])) == pytest.approx(5 / 6)
    assert measures.auroc(faults, np.array([0, 0, 1, 1, 2.0])) == pytest.approx(4 / 6)
    assert measures.auroc(faults, np.zeros(5)) == 0.5


@pytest.mark.filterwarnings("error")
def test_undefined_figures_are_none():
    right = np.zeros(5, dtype=bool)
    assert measures.mean_trc(right) is None
    scores = np.arange(len(right), dtype=float)
    assert measures.auroc(right, scores) is measures.auroc(~right, scores) is None
    assert measures.calibration(np.full(5, 0.9), right).correlation is None
    assert set(measures.difference([0.5, 0.5], [0.5, 0.5])) == set(measures.difference([], [])) == {None}


def test_a_confidence_on_an_edge_belongs_to_the_bin_below():
    assert measures.bin_of(np.arange(1, 31) * (1 / 30)).tolist() == list(range(30))


def test_holm():
    assert measures.holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])
