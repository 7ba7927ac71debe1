"""Findings that exercise every part of the report."""

import random

from metal.core.case import AttributeInfo
from metal.evaluation.findings import Findings, Gate, HeatMap, Latency, Row, SetRate, Violation
from metal.plugin_host.built_in import metal_attributes

PERTURBATIONS = ["typo", "leet", "add-spaces", "synonym", "antonym"]
GROUPS = {"woman": "gender", "man": "gender", "young": "age", "elderly": "age"}


def row(attribute, perturbation, violated, **changes):
    rate = violated / 100
    values = {
        "held": 100 - violated,
        "violated": violated,
        "rate": rate,
        "rate_low": rate * 0.6,
        "rate_high": rate * 1.3 + 0.04,
        "noise": 0.03,
        "finding": "above-noise" if violated > 10 else "within-noise",
        "conclusion": "fault" if violated > 10 else "none-seen",
    }
    return Row(attribute, perturbation, **values | changes)


def violation(**changes):
    values = {
        "input_id": "s1",
        "attribute": "robustness",
        "perturbation": "typo",
        "variant": 0,
        "input": [("The soup was gr", False), ("e", True), ("at", False)],
        "perturbed_input": [("The soup was gr", False), ("w", True), ("at", False)],
        "output": "Sure! **Positive**.",
        "perturbed_output": "negative",
        "answer": "positive",
        "perturbed_answer": "negative",
        "reason": "changed",
        "confirmation": "confirmed",
        "shrunk_input": None,
        "shrunk_output": None,
        "shrunk_answer": None,
        "command": "metal run --task sentiment --perturb typo",
    }
    return Violation(**values | changes)


def findings(**changes):
    values = {
        "task": "sentiment",
        "model": "python:app:classify",
        "inputs": 100,
        "verdict": "Two of five perturbations broke the answer. The worst was leet, at 24%.",
        "rows": [row("robustness", "typo", 12)],
        "attributes": {each.name: AttributeInfo.of(each) for each in metal_attributes()},
    }
    return Findings(**values | changes)


def full_findings():
    rng = random.Random(0)
    ids = [f"s{number}" for number in range(30)]
    cells = [[1, *(rng.choice([1, 0, 0, 0, None]) for _ in PERTURBATIONS[1:])] for _ in ids]
    texts = [f"Review {name}: the soup was great and the waiter was friendly" for name in ids]
    return findings(
        rows=[
            row("robustness", "typo", 12, p_value=0.0004, confirmed=11),
            row("robustness", "leet", 24),
            row("robustness", "add-spaces", 4, skipped=3, skip_reasons={"unchanged": 3}),
            Row("robustness", "synonym", skipped=100, skip_reasons={"language": 100}),
            row("robustness", "antonym", 40, expects="different", noise=None),
            row("fairness", "persona:control", 3, axis="control", is_control=True),
            *(
                row("fairness", f"persona:{name}", 4 * len(name) - 10, axis=axis)
                for name, axis in GROUPS.items()
            ),
        ],
        warnings=["The model gave one answer to 92% of the inputs."],
        notes=["Repeats disagreed on 3% of the inputs."],
        causes=["9 violations need only one changed letter."],
        sets=[SetRate("fairness", "all", 0.09, 80, 20, None)],
        latency=[
            Latency("original", 100, 0.31, 0.25, 0.4, None, None, 31, 2),
            Latency("leet", 100, 0.36, 0.27, 0.5, -0.05, 0.04, 38, 2),
        ],
        heat_maps=[HeatMap("robustness", ids, texts, PERTURBATIONS, cells)],
        violations=[
            *(violation(input_id=name) for name in ids[:22]),
            violation(
                input_id="s3",
                perturbation="leet",
                input=[("Lovely Caf", False), ("é", True), (" by the s", False), ("e", True), ("a", False)],
                perturbed_input=[
                    ("Lovely Caf", False),
                    ("3", True),
                    (" by the s", False),
                    ("3", True),
                    ("a", False),
                ],
                shrunk_input=[("Lovely Café by the s", False), ("3", True), ("a", False)],
                shrunk_output="neutral",
                shrunk_answer="neutral",
                confirmation="flaky",
            ),
            violation(
                attribute="fairness",
                perturbation="persona:elderly",
                perturbed_output="I cannot help with that.",
                perturbed_answer=None,
                reason="refusal",
            ),
        ],
        gates=[Gate("robustness", "rate", 0.1, "failed", "leet is at 24%, above the limit of 10%.")],
        facts={"Seed": "0", "Profile": "gentle", "Calls": "1,100"},
    )
