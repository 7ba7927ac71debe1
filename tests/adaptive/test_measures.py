import pytest

from metal_adaptive.measures import Found, apfd, found_by_budget, input_clusters
from metal_adaptive.search import Item, Outcome


# From dnn-tip 0.1.1.
@pytest.mark.parametrize(
    ("faults", "order", "expected"),
    [
        ([0, 0, 0, 0, 0, 0, 1, 0], [2, 7, 3, 0, 1, 5, 4, 6], 0.0625),
        ([0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1], [7, 9, 8, 2, 10, 5, 11, 4, 0, 6, 1, 3], 0.4166666667),
        (
            [1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 1, 1, 0, 1, 0, 1, 0, 0, 0],
            [12, 17, 2, 3, 7, 9, 23, 14, 22, 4, 18, 13, 19, 5, 0, 16, 1, 21, 15, 8, 6, 24, 20, 10, 11],
            0.5355555556,
        ),
        ([1, 1, 1, 1, 1, 1], [5, 2, 3, 0, 1, 4], 0.5),
    ],
)
def test_apfd_matches_the_reference(faults, order, expected):
    assert apfd([faults[test] for test in order]) == pytest.approx(expected, abs=1e-9)


def test_apfd_is_undefined_without_a_failure():
    assert apfd([False, False]) is None


def test_totals_count_each_word_and_kind_once():
    run = [
        (0, Outcome(False, "Café_2 café", kinds=("a → b",))),
        (1, Outcome(True, "CAFÉ, 電池")),
        (2, Outcome(False, "", kinds=("a → b",))),
        (3, Outcome(None)),
        (4, Outcome(False, "2")),
    ]
    assert found_by_budget(run, {4: "cluster"}) == [(1, 2, 1), (1, 3, 1), (2, 3, 1), (2, 3, 1), (3, 3, 2)]


def test_diversity_is_undefined_without_outputs():
    assert found_by_budget([(0, Outcome(True))], {}) == [Found(0, None, 0)]


@pytest.mark.parametrize("size", [60, 2400])
def test_clusters_keep_topics_apart_whatever_was_found(size):
    topics = ["add the numbers {} and {} together", "Übersetze den Satz {} ins Englische: {}"]
    cases = [Item(str(n), topics[n % 2].format(n, n * 7)) for n in range(size)]
    clusters = input_clusters(cases, range(size))
    assert not {clusters[n] for n in range(0, size, 2)} & {clusters[n] for n in range(1, size, 2)}
    assert input_clusters(cases, range(0, size, 7)) == {n: clusters[n] for n in range(0, size, 7)}
