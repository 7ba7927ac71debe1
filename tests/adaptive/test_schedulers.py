import csv
from pathlib import Path
from random import Random

import pytest

from metal import toolkit
from metal_adaptive.ordering.schedulers import built_in

SCHEDULERS = {scheduler.name: scheduler for scheduler in built_in() if "sbert" not in scheduler.name}


def pairs(inputs=100, perturbations=10):
    return [
        toolkit.Candidate(
            str(n), "robustness", f"p{m}", f"text {n:03}", f"te{m}t {n:03}", (("text", f"te{m}t"),), m == 0
        )
        for n in range(inputs)
        for m in range(perturbations)
    ]


def spend(name, candidates, verdict, count, seed=0):
    search, picked = SCHEDULERS[name].start(candidates, seed, None), []
    while len(picked) < count:
        for index in search.pick(min(5, count - len(picked))):
            search.learn(index, verdict(candidates[index]), "positive")
            picked.append(candidates[index])
    return picked


@pytest.mark.parametrize("name", SCHEDULERS)
@pytest.mark.parametrize("inputs", [0, 1, 6])
def test_every_pair_is_picked_once_whatever_the_row_order(name, inputs):
    def verdict(pair):
        return Random(pair.perturbed_input).choice([True, False, None])

    candidates = pairs(inputs)
    picked = spend(name, candidates, verdict, len(candidates), seed=-3)
    assert len(set(picked)) == len(candidates)
    assert spend(name, candidates[::-1], verdict, len(candidates), seed=-3) == picked


@pytest.mark.parametrize(
    "violates",
    [
        lambda pair: int(pair.input_id) % 10 == 0 and not pair.expects_change,
        lambda pair: pair.perturbation == "p7",
        lambda pair: pair.expects_change,
    ],
    ids=["fragile inputs", "one perturbation", "reversals"],
)
def test_auto_finds_where_violations_gather(violates):
    auto, random = (sum(map(violates, spend(name, pairs(), violates, 150))) for name in ("auto", "random"))
    assert auto > 2.5 * random


def test_auto_leaves_inputs_that_cannot_be_judged():
    picked = spend("auto", pairs(), lambda pair: None if int(pair.input_id) % 2 else False, 200)
    unjudged = [pair.input_id for pair in picked if int(pair.input_id) % 2]
    assert len(unjudged) < 1.5 * len(set(unjudged))


def test_metal_run_spends_its_budget_on_fragile_inputs(cli):
    texts = [f"{'x' * (n % 8 == 0)}{n}: the waiter brought another wonderful dessert" for n in range(80)]
    Path("d.txt").write_text("\n".join(texts))
    Path("fragile.py").write_text(
        "def ask(prompt):\n"
        "    intact = 'the waiter brought another wonderful dessert' in prompt\n"
        "    return 'positive' if intact or 'Text: x' not in prompt else 'negative'\n"
    )
    found = {}
    for name in ("auto", "random"):
        options = ("--data", "d.txt", "--llm", "python:fragile:ask", "--max-calls", 150, "--out", name)
        cli(
            "run",
            "--task",
            "sentiment",
            "--perturb",
            "typo,leet,swap-chars",
            "--variants",
            3,
            "--strategy",
            name,
            *options,
        )
        with Path(name, "picks.csv").open() as file:
            picks = list(csv.DictReader(file))
        assert int(picks[-1]["calls"]) <= 150
        found[name] = sum(pick["verdict"] == "violated" for pick in picks)
    assert found["auto"] > 2 * found["random"] > 0


def test_a_strategy_measures_noise_and_names_the_fault(cli, server):
    server.respond = lambda prompt, body: "negative" if "SOUP" in prompt else "positive"
    Path("d.txt").write_text("The soup was hot.\nThe soup was fresh.\n")
    Path("shout.py").write_text(
        "import metal\nshout = metal.perturbation(lambda t, rng: t.upper(), name='shout')"
    )
    options = ("--task", "sentiment", "--data", "d.txt", "--llm", "openai:m", "--base-url", server.url)
    plan = ("--plugin", "shout.py", "--perturb", "shout", "--qa", "robustness,fairness", "--persona", "age")
    result = cli("run", *options, *plan, "--strategy", "random", "--max-calls", 50)
    assert "The edit 'shout' changed the answer for 2 of 2 inputs" in result.stdout
