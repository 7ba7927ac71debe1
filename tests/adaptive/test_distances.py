import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metal_adaptive.ordering.distances import BIGRAM, NCD, SBERT

TEXTS = [
    "The parcel arrived two days late and the box was crushed.",
    "The parcel arrived a day early and the box was spotless.",
    "( [ { } ] ) < ( ) [ [ {",
    "Turn left, take 7 steps, turn around, take 3 steps.",
    "Le café était froid, mais le service très aimable.",
    "def add(a, b):\n    return a + b  # plain sum",
]
# From textdistance 4.6.2 (zlib_ncd) and scikit-learn 1.9.1 (cosine over character pairs).
NCD_VALUES = [
    [0.0491803279, 0.2786885246, 0.9016393443, 0.7704918033, 0.6721311475, 0.7540983607],
    [0.2786885246, 0.0666666667, 0.9, 0.75, 0.6333333333, 0.7166666667],
    [0.9016393443, 0.9, 0.12, 0.8863636364, 0.9152542373, 0.8958333333],
    [0.7704918033, 0.75, 0.8863636364, 0.0681818182, 0.813559322, 0.8125],
    [0.6721311475, 0.6333333333, 0.9152542373, 0.813559322, 0.0677966102, 0.7627118644],
    [0.7540983607, 0.7166666667, 0.8958333333, 0.8125, 0.7627118644, 0.0833333333],
]
BIGRAM_VALUES = [
    [0.0, 0.2512232197, 1.0, 0.7588785889, 0.7268208176, 0.8854803331],
    [0.2512232197, 0.0, 1.0, 0.7758737897, 0.7742894029, 0.8373713204],
    [1.0, 1.0, 0.0, 1.0, 1.0, 1.0],
    [0.7588785889, 0.7758737897, 1.0, 0.0, 0.7101748603, 0.7652882788],
    [0.7268208176, 0.7742894029, 1.0, 0.7101748603, 0.0, 0.8905046387],
    [0.8854803331, 0.8373713204, 1.0, 0.7652882788, 0.8905046387, 0.0],
]


def matrix(distance, texts, encoder=None):
    forms = distance.represent(texts, encoder)
    return np.array([[distance.between(a, b) for b in forms] for a in forms])


def test_ncd_matches_the_reference():
    other_deflate = "ng" in zlib.ZLIB_RUNTIME_VERSION
    assert matrix(NCD, TEXTS) == pytest.approx(np.array(NCD_VALUES), abs=0.05 if other_deflate else 1e-9)


def test_bigram_distance_matches_the_reference():
    assert matrix(BIGRAM, TEXTS) == pytest.approx(np.array(BIGRAM_VALUES), abs=1e-9)


def test_texts_without_a_bigram_are_equal_or_wholly_apart():
    assert matrix(BIGRAM, ["a", "a", "", "ab"])[0].tolist() == [0, 0, 1, 1]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters()), min_size=2, max_size=2), st.sampled_from([NCD, BIGRAM]))
def test_distances_are_symmetric_and_finite_for_any_text(texts, distance):
    values = matrix(distance, texts)
    assert values[0, 1] == pytest.approx(values[1, 0])
    assert np.all((values > -1e-9) & (values < 2))


@pytest.mark.model
def test_sbert_puts_a_paraphrase_nearer_than_another_topic():
    from metal.backends.encoder import load_encoder

    values = matrix(
        SBERT, ["The parcel came late.", "My delivery was delayed.", "Owls eat mice."], load_encoder()
    )
    assert values[0, 0] == pytest.approx(0, abs=1e-5)
    assert values[0, 1] < values[0, 2] - 0.3
