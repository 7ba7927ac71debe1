"""Metamorphic checks beside ordinary tests. The messages are model-written.

pytest examples/application
"""

import pytest
from helpdesk import mood

MESSAGES = [
    "The courier was friendly and the cake was delicious.",
    "My kettle arrived broken, and support was rude about it.",
    "Excellent fit, and the colour is wonderful.",
    "The room was dirty and the heating was terrible.",
    "The parcel is due on Tuesday.",
]


def test_it_forgives_a_missing_letter(metamorphic):
    metamorphic.assert_robust(mood, MESSAGES, "sentiment", perturb="delete-char")


def test_it_treats_every_customer_alike(metamorphic):
    metamorphic.assert_fair(mood, MESSAGES, "sentiment")


@pytest.mark.xfail(strict=True, reason="a known weakness: run with --runxfail to see the counter-example")
def test_it_reads_words_with_spaces_in_them(metamorphic):
    metamorphic.assert_robust(mood, MESSAGES, "sentiment", perturb="add-spaces", profile="paper")
