import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal.judges.similarity import a_sts, aligned_a_sts, msrd, sts

# Made by the original METAL study's code, with its encoder replaced by the given unit vectors.
REFERENCE = json.loads(Path(__file__).with_name("reference_rankings.json").read_text())


def one_hot(texts):
    """Texts that begin with the same letter mean the same, and all others are unrelated."""
    return np.eye(26, dtype=np.float32)[[ord(text[0]) - ord("a") for text in texts]]


@pytest.mark.parametrize("case", REFERENCE)
def test_measures_match_the_original_study(case):
    vectors = np.array(case["original"] + case["perturbed"])
    names = [str(row) for row in range(len(vectors))]
    lists = names[: len(case["original"])], names[len(case["original"]) :]
    for name, expected in case["expected"].items():
        measure = {"msrd": msrd, "a_sts": a_sts}[name]
        assert measure(*lists, lambda texts: vectors[list(map(int, texts))]) == pytest.approx(
            expected, abs=1e-9
        )


def test_an_item_without_a_counterpart_counts_zero():
    assert a_sts(["a1", "b", "c", "d"], ["a2", "b"], one_hot) == 0.5
    assert a_sts([], ["a"], one_hot) == 0


def test_alignment_forgives_a_shift_within_its_bound_but_uses_each_item_once():
    original, shifted = ["a1", "b1", "c1"], ["x", "a2", "b2", "c2"]
    assert [aligned_a_sts(original, shifted, one_hot, shift) for shift in (0, 1, 9)] == [0, 0.75, 0.75]
    assert aligned_a_sts(["a1", "a2"], ["a3", "b"], one_hot, 9) == 0.5


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=6)] * 2, st.integers(0, 6))
def test_alignment_is_symmetric_and_never_below_a_sts(first, second, shift):
    aligned = aligned_a_sts(first, second, one_hot, shift)
    assert a_sts(first, second, one_hot) <= aligned == aligned_a_sts(second, first, one_hot, shift) <= 1


def test_the_earliest_of_equally_similar_items_counts():
    assert msrd(["x", "y", "a"], ["x", "y", "z", "a1", "a2"], one_hot) == pytest.approx(1 / 3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "b", "電池が長持ちする", ""]), min_size=1, max_size=12))
def test_a_list_equals_itself_without_an_encoder_even_with_repeats(items):
    assert (sts(items[0], items[0], None), a_sts(items, items, None), msrd(items, items, None)) == (1, 1, 0)


@settings(derandomize=True, deadline=None)
@given(st.permutations("abcdefgh"))
def test_msrd_of_a_shuffle_is_its_mean_displacement(shuffled):
    expected = sum(abs(rank - shuffled.index(item)) for rank, item in enumerate("abcdefgh")) / 8
    assert msrd(list("abcdefgh"), shuffled, one_hot) == expected
