"""`--by COLUMN`: a group that always fails cannot hide in the pooled rate."""

import random

import pytest

import metal
from benchmarks.simulated.classifiers import flipped, noisy, reviews, steady
from tests.support.files import read_rows

shout = metal.perturbation(lambda text, rng: text.upper(), name="shout")
MARKETS = ("ae", "de", "es", "fr", "it", "us")
ROWS = [{"text": text, "market": MARKETS[number // 20]} for number, text in enumerate(reviews(120))]


def fails_in_one_market(text):
    return flipped(steady(text)) if text.isupper() and int(text.split()[3]) < 20 else steady(text)


def test_one_value_fails_a_gate_that_the_pooled_rate_passes(cli):
    assert metal.run("sentiment", fails_in_one_market, ROWS, perturb=shout, fail_above=0.2).exit_code == 0
    result = metal.run(
        "sentiment", fails_in_one_market, ROWS, perturb=shout, fail_above=0.2, by="market", out="run"
    )
    slices = {row["value"]: (row["violated"], row["conclusion"]) for row in read_rows("run/slices.csv")}
    assert slices == {"ae": ("20", "fault"), **dict.fromkeys(MARKETS[1:], ("0", "none-seen"))}
    assert result.exit_code == 1
    assert "worst where market is 'ae': 20 of 20" in cli("report", "run").stdout


@pytest.mark.parametrize("seed", range(3))
def test_many_values_do_not_turn_chance_into_a_failed_gate(seed):
    def model(text):
        breaks = text.isupper() and random.Random(f"{seed}{text}").random() < 0.08
        return flipped(steady(text)) if breaks else steady(text)

    rows = [{"text": text, "shop": f"shop {number % 24}"} for number, text in enumerate(reviews(120))]
    assert metal.run("sentiment", model, rows, perturb=shout, fail_above=0.2, by="shop").exit_code == 0
    result = metal.run("sentiment", noisy(steady, seed), rows, perturb=shout, by="shop")
    assert "fault" not in {row["conclusion"] for row in read_rows(result.folder / "slices.csv")}


def test_a_misspelt_column_costs_no_call():
    with pytest.raises(metal.MetalError, match="market"):
        metal.run("sentiment", lambda text: pytest.fail("asked"), ROWS, by="markt")
