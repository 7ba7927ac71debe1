import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal.backends.hosted.logprobs import label_probabilities

SENTIMENT = ("positive", "negative", "neutral")


def position(top):
    entries = [{"token": token, "logprob": math.log(share)} for token, share in top.items()]
    return {"token": entries[0]["token"], "top_logprobs": entries}


def test_markdown_before_the_label_is_passed_over():
    positions = [position({"**": 1}), position({"Neg": 0.6, "neutral": 0.3, "pos": 0.1})]
    assert label_probabilities(positions, SENTIMENT) == pytest.approx((0.1, 0.6, 0.3))


def test_an_unlisted_label_is_no_likelier_than_the_last_one_listed():
    shares = label_probabilities([position({"positive": 0.7, "negative": 0.1, "It": 0.01})], SENTIMENT)
    assert shares == pytest.approx((0.7 / 0.81, 0.1 / 0.81, 0.01 / 0.81))


def test_a_whole_label_is_not_the_start_of_a_longer_word():
    assert label_probabilities([position({"no": 0.8, "none": 0.2})], ("no", "none")) == pytest.approx(
        (0.8, 0.2)
    )


@pytest.mark.parametrize(
    ("top", "choices"),
    [
        ({"ne": 0.6, "positive": 0.4}, SENTIMENT),
        ({"class": 1}, ("class one", "class two")),
        ({"no": 1}, ("no", "no clone")),
        ({"The": 0.99, "positive": 0.001}, SENTIMENT),
        ({"\n": 1}, SENTIMENT),
    ],
)
def test_nothing_is_guessed(top, choices):
    assert label_probabilities([position(top)], choices) is None


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["neg", "ne", "neutral", "x"]), st.floats(1e-300, 0.01), max_size=4))
def test_probabilities_sum_to_one_and_keep_the_winner(others):
    shares = label_probabilities([position({"positive": 0.9, **others})], SENTIMENT)
    assert sum(shares) == pytest.approx(1)
    assert max(shares) == shares[0]
