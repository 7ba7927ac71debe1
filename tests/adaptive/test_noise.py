"""The relations oracle tells a fault from a model's noise."""

import json
import re
from pathlib import Path

import pytest

MODEL = """
import random

rng = random.Random(0)


def ask(prompt):
    right = "negative" if {faulty} and "SOUP" in prompt else "positive"
    return rng.choice(["neutral", "negative", "positive"]) if rng.random() < {noise} else right
"""


@pytest.fixture
def adaptive(cli):
    def run(noise, faulty):
        name = f"model_{round(noise * 100)}_{faulty}"
        Path(f"{name}.py").write_text(MODEL.format(noise=noise, faulty=faulty))
        texts = (f"The {'soup' if n % 2 else 'bread'} at table {n} was really lovely." for n in range(20))
        Path("d.txt").write_text("\n".join(texts))
        model = ("--llm", f"python:{name}:ask", "--concurrency", "1")
        options = ("--perturb", "uppercase,lowercase,typo,leet", "--strategy", "random", "--json")
        result = cli("adaptive", "--task", "sentiment", "--data", "d.txt", *model, *options, "--out", "out")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_noise_is_not_a_failure(adaptive, noise):
    facts = adaptive(noise, faulty=False)
    assert facts["noisy"] >= 5
    assert facts["strategies"][0]["failures"] <= 1
    assert "Left out as chance" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("noise", "least"), [(0.0, 10), (0.1, 7)])
def test_a_fault_is_found_through_noise(adaptive, noise, least):
    assert least <= adaptive(noise, faulty=True)["strategies"][0]["failures"] <= 10
    assert "bread" not in Path("out/failures.csv").read_text(encoding="utf-8")


def test_failures_of_a_single_execution_are_said_to_be_perhaps_chance(cli):
    Path("erratic.py").write_text(MODEL.format(noise=0.3, faulty=False))
    Path("d.csv").write_text("text,label\n" + "".join(f"Table {n} was lovely.,positive\n" for n in range(40)))

    def run(*options):
        model = ("--llm", "python:erratic:ask", "--concurrency", "1", "--cache")
        said = cli("adaptive", "--task", "sentiment", "--data", "d.csv", *model, *options).stdout
        return int(re.search(r"(\d+) wrong answers? found", said)[1]), "--executions 5" in " ".join(
            said.split()
        )

    (once, warned), (recurring, warned_again) = run(), run("--executions", "5")
    assert once > 2 * recurring
    assert (warned, warned_again) == (True, False)
