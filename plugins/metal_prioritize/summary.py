"""A finished folder's first screen: the wrong answers so far, and the inputs to label next."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from metal import toolkit
from metal_prioritize.earlier_folders import with_examples
from metal_prioritize.page import details, read_curves

Facts = Mapping[str, Any]


def read_report(folder: Path, facts: Facts) -> toolkit.Report:
    if "suspects" not in facts:
        facts = with_examples(folder, facts)
    source = facts["options"]["probs"] or f"{facts['task']} on {facts['model']['name']}"
    curves = read_curves(folder) if facts["evaluation"] else {}
    return toolkit.Report(
        f"{source}, {toolkit.counted(facts['inputs'], 'input')}",
        _verdict(facts),
        list(_groups(facts)),
        list(_notes(facts, curves)),
        list(_next_steps(folder, facts)),
        list(details(facts, curves)),
    )


def _verdict(facts: Facts) -> str:
    said = []
    if evaluation := facts["evaluation"]:
        said.append(f"By the data's labels, {_wrong_of(evaluation['faults'], evaluation['labelled'])}.")
    if (handed_back := facts["handed_back"])["labels"]:
        said.append(f"By your labels, {_wrong_of(handed_back['faults'], handed_back['labels'])}.")
    if said:
        return " ".join(said)
    if facts["all_alike"]:
        return "No verdict: every input has the same probabilities, so they cannot point to a wrong answer."
    return "No answer has been checked yet. The likeliest to be wrong come first."


def _wrong_of(wrong: int, labelled: int) -> str:
    return f"{wrong:,} of {toolkit.counted(labelled, 'answer')} {'is' if labelled == 1 else 'are'} wrong"


def _groups(facts: Facts) -> Iterator[toolkit.ExampleGroup]:
    if facts["wrong"]:
        yield toolkit.ExampleGroup("Wrong answers:", list(map(_example, facts["wrong"])))
    if facts["suspects"]:
        heading = "Check these next:" if facts["handed_back"]["labels"] else "Check these first:"
        yield toolkit.ExampleGroup(heading, list(map(_example, facts["suspects"])))


def _example(row: Facts) -> toolkit.Example:
    return toolkit.Example(row["id"], row["text"] or "(no text)", row["predicted"], row["label"])


def _notes(facts: Facts, curves: Mapping[Any, Sequence[Facts]]) -> Iterator[str]:
    evaluation, handed_back = facts["evaluation"], facts["handed_back"]
    if evaluation and evaluation["faults"]:
        first = next(iter(curves.values()))[0]
        expected = first["budget"] * evaluation["faults"] / evaluation["labelled"]
        yield (
            f"Checking the first {first['budget']:,.0f} of the ranking finds {first['faults_found']:,.0f} of "
            f"the wrong answers, where a random order would find about {expected:,.1f}."
        )
    if handed_back["labels"] == facts["inputs"]:
        yield "Every input is labelled."
    elif handed_back["labels"]:
        yield "You labelled the most suspect inputs, so the others are wrong less often."
    if handed_back["blank"]:
        yield f"Not labelled: {toolkit.counted(handed_back['blank'], 'input')} left blank or marked ?."
    if skipped := sum(facts["rejected"].values()):
        yield f"Skipped: {toolkit.counted(skipped, 'answer')} that could not be used; see rejected.csv."


def _next_steps(folder: Path, facts: Facts) -> Iterator[str]:
    if facts["sheet"]:
        sheet = folder / PurePath(facts["sheet"].replace("\\", "/")).name
        inputs = toolkit.counted(facts["sheet_rows"], "input")
        yield f"Fill in 'label' ({', '.join(facts['sheet_labels'])}) for the {inputs} in {sheet}"
        yield f"Run the same command again, with --labels {shlex.quote(str(folder))}"
    elif facts["suspects"] and not facts["evaluation"]:
        yield "Run the same command with --budget 50, for a sheet of the first 50 inputs to label."
