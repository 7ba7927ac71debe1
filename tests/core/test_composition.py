"""`A+B`, and shrinking that keeps items, turns and rewritten texts whole."""

import csv
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metal
from benchmarks.simulated.classifiers import flipped, has_leet, reviews, steady
from metal import Change, Edit, Task
from metal.core.edits import apply_edits, checked_edits, compose_edits
from metal.toolkit import Session
from tests.support.files import read_rows

FACTS = [
    f"The capital of {land} is {city}."
    for land, city in (("Egypt", "Cairo"), ("Spain", "Madrid"), ("Peru", "Lima"), ("Chad", "N'Djamena"))
]


def shrunk(result):
    with (result.folder / "shrunk.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@st.composite
def edits_of(draw, text):
    cuts = sorted(draw(st.lists(st.integers(0, len(text)), max_size=6)))
    spans = zip(cuts[::2], cuts[1::2], strict=False)
    return checked_edits(text, [Edit(*span, draw(st.text("xyz", max_size=2))) for span in spans])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data(), st.text("abc", max_size=8))
def test_composed_edits_do_what_the_two_do_in_turn(data, text):
    first = data.draw(edits_of(text))
    second = data.draw(edits_of(apply_edits(text, first)))
    composed = checked_edits(text, [edit for edit, *_ in compose_edits(text, first, second)])
    assert apply_edits(text, composed) == apply_edits(apply_edits(text, first), second)


@metal.perturbation
def plead(text, rng):
    return [Edit(len(text), len(text), " Please!")]


class Plugin:
    @metal.hookimpl
    def metal_perturbations(self):
        return [plead]


@pytest.mark.parametrize(
    ("breaks", "needed"),
    [(lambda text: has_leet(text) and "Please" in text, "leet+plead"), (has_leet, "leet")],
)
def test_shrinking_says_which_part_was_needed(breaks, needed):
    def model(text):
        return flipped(steady(text)) if breaks(text) else steady(text)

    result = metal.run(
        "sentiment", model, reviews(8), perturb="plead,leet+plead", plugin=Plugin(), shrink=True, quiet=True
    )
    assert dict(zip(result.summary.perturbation, result.summary.violated, strict=True)) == {
        "plead": 0,
        "leet+plead": 8,
    }
    assert {row["needed"] for row in shrunk(result)} == {needed}


def test_two_reversals_cannot_be_composed():
    with pytest.raises(metal.MetalError, match="at most one part"):
        Session(task="sentiment").perturbations(["antonym+antonym"])


def test_a_plugins_shuffled_text_is_never_spliced():
    @metal.perturbation
    def backwards(text, rng):
        return " ".join(reversed(re.findall(r"The .*?\.", text)))

    asked = []

    def model(text):
        asked.append(text)
        return "yes" if text.startswith(FACTS[0]) else "no"

    task = Task("first", "{text}", labels=["yes", "no"])
    result = metal.run(
        task, model, [" ".join(FACTS)], perturb=backwards, shrink=True, no_controls=True, quiet=True
    )
    assert len(shrunk(result)) == 1
    assert all(sorted(re.findall(r"The .*?\.", text)) == sorted(FACTS) for text in asked)


def test_shrinking_undoes_moves_and_drops_added_items():
    def mix(texts, rng, context):
        added = {"facts.5": [Edit(0, 0, "Cats purr.")], "facts.6": [Edit(0, 0, "Dogs bark.")]}
        return Change(added, {"facts": (4, 5, 3, 6, 2, 1)})

    seen = []

    def model(prompt):
        items = re.findall(r"\[\d\] (.*)", prompt)
        seen.extend(items)
        return "yes" if items.index(FACTS[0]) < items.index(FACTS[3]) or "Dogs bark." not in items else "no"

    task = Task("listed", "{facts}", fields=("facts",), lists=("facts",), labels=["yes", "no"])
    change = metal.Perturbation("mix", mix, scope="input")
    result = metal.run(
        task, model, [{"facts": FACTS}], perturb=change, shrink=True, no_controls=True, quiet=True
    )
    [row] = shrunk(result)
    assert (row["edits_before"], row["edits_after"]) == ("5", "2")
    assert "Cats" not in row["shrunk_input"]
    assert set(seen) == {*FACTS, "Cats purr.", "Dogs bark."}


@pytest.mark.parametrize(
    ("perturb", "trigger", "needed"),
    [
        ("uppercase+leet", has_leet, "leet"),
        ("typo+uppercase", str.isupper, "uppercase"),
        ("uppercase+leet", lambda text: has_leet(text) and text.isupper(), "uppercase+leet"),
    ],
)
def test_parts_that_edit_the_same_words_are_told_apart(perturb, trigger, needed):
    def model(text):
        return flipped(steady(text)) if trigger(text) else steady(text)

    result = metal.run("sentiment", model, reviews(6), perturb=perturb, shrink=True)
    assert {row["needed"] for row in read_rows(result.folder / "shrunk.csv")} == {needed}


def test_a_fault_of_the_later_part_breaks_the_control_too():
    def model(messages):
        said = messages[0]["content"]
        return flipped(steady(said)) if "NUMBER" in said else steady(said)

    [row] = metal.run("sentiment", model, reviews(20), perturb="challenge+uppercase").summary.itertuples()
    assert (row.rate, row.control) == (1, 1)


def test_a_small_budget_finishes_some_violations():
    def model(text):
        return flipped(steady(text)) if has_leet(text) else steady(text)

    settings = {"perturb": "leet", "profile": "paper", "shrink": True, "shrink_calls": 200}
    result = metal.run("sentiment", model, reviews(100), **settings)
    assert sum(row["status"] == "minimal" for row in read_rows(result.folder / "shrunk.csv")) >= 20
