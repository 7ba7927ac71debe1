"""What follows the first screen: how the inputs were ranked, and how well."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from metal import toolkit

Facts = Mapping[str, Any]
Curves = Mapping[tuple[str, bool], list[dict[str, Any]]]
"""The rows of trc.csv, by the method and whether it used MuCS."""

_SOURCES = {
    "file": "the probabilities in the file",
    "likelihood": "the model's label likelihoods",
    "logprobs": "the API's logprobs",
    "stated": "the confidence that the model stated (zero-shot)",
    "one-shot": "the confidence that the model stated (one-shot)",
    "votes": "the labels that the model named",
    "meanings": "the meanings of the model's answers",
}


def read_curves(folder: Path) -> Curves:
    table = toolkit.read_table(folder / "trc.csv", ["method", "mucs"])
    curves: dict[tuple[str, bool], list[dict[str, Any]]] = {}
    for method, mucs, *cells in table.rows:
        numbers = [float(cell) if cell else None for cell in cells]
        curves.setdefault((method, mucs == "true"), []).append(
            dict(zip(table.columns[2:], numbers, strict=True))
        )
    return curves


def details(facts: Facts, curves: Curves) -> Iterator[toolkit.Section]:
    columns = ("rank", "id", "score", "predicted")
    rows = [[row[name] for name in columns] for row in facts["suspects"] or facts["wrong"]]
    yield toolkit.Section("The ranking", " ".join(_method(facts)), table=(columns, rows))
    evaluation = facts["evaluation"]
    if evaluation and evaluation["faults"]:
        yield from _coverage(evaluation, curves)
    yield from map(_histogram, facts["histograms"])
    if evaluation and evaluation["calibration"]:
        yield toolkit.Section(
            "Calibration",
            "ECE is the mean gap between confidence and accuracy. Diversity is the variance of the bins' "
            "counts, so lower means more spread. The correlation is of confidence with being right.",
            table=(
                ("confidence", "accuracy", "mean", "ECE", "diversity", "correlation"),
                [
                    ["with MuCS" if mucs else "original", *rest]
                    for mucs, *rest in map(dict.values, evaluation["calibration"])
                ],
            ),
        )
    if evaluation and evaluation["smoothing"]:
        header = ("method", "parts", "without", "with", "Welch t", "Welch p", "Wilcoxon W", "Wilcoxon p")
        yield toolkit.Section(
            "Does MuCS help?",
            "Mean TRC on disjoint parts of the inputs. The p-values are two-sided and Holm-corrected.",
            table=(header, [list(test.values()) for test in evaluation["smoothing"]]),
        )
    if obstacles := list(facts["not_applicable"].items()):
        yield toolkit.Section("Methods that do not apply", table=(("method", "why"), obstacles))


def _method(facts: Facts) -> Iterator[str]:
    methods, source, labels = facts["methods"], facts["probability_source"], facts["handed_back"]["labels"]
    edits = f", over {toolkit.counted(facts['mutants'], 'edit')}" if facts["mutants"] else ""
    yield f"{methods[0]} ranked the inputs by {_SOURCES.get(source, source)}{edits}."
    yield "ranking.csv holds the whole order."
    if facts["repaired"]:
        repairs = ", ".join(f"{count:,} {how}" for how, count in facts["repaired"].items())
        yield f"Repaired vectors: {repairs}."
    if "auto" in methods and source == "file" and not (facts["class_prior"] or labels):
        yield "If you know the classes' shares, --class-prior lets auto correct for the model's bias."
    if facts["training_labels"]:
        yield f"testrank learnt from {toolkit.counted(facts['training_labels'], 'label')}."
    if labels and len(methods) > 1:
        yield "The inputs that you labelled lead every ranking, so the methods differ only after them."


def _coverage(evaluation: Facts, curves: Curves) -> Iterator[toolkit.Section]:
    points = next(iter(curves.values()))
    rows = [
        (each["method"] + " + MuCS" * each["mucs"], each["mean_trc"], each["trc_at_10"], each["auroc"])
        for each in evaluation["methods"]
    ]
    rows.append(("expected at random", evaluation["random_mean_trc"], points[0]["random_trc"], 0.5))
    yield toolkit.Section(
        "How well each method ranks",
        "Test relative coverage (TRC) is the wrong answers found within a budget, over the most that it "
        "could hold. The mean is over budgets of 10% to 90% of the inputs.",
        table=(("method", "mean TRC", "TRC at 10%", "AUROC"), rows),
    )
    budgets = [round(100 * point["fraction"]) for point in points]
    for mucs in dict.fromkeys(mucs for _, mucs in curves):
        lines = [
            toolkit.Series(method, budgets, [point["trc"] for point in curve])
            for (method, smoothed), curve in curves.items()
            if smoothed == mucs
        ]
        lines.append(toolkit.Series("expected at random", budgets, [point["random_trc"] for point in points]))
        chart = toolkit.Chart("lines", lines, "inputs labelled (%)", "TRC")
        yield toolkit.Section("TRC by budget" + ", with MuCS" * mucs, chart=chart)


def _histogram(histogram: Facts) -> toolkit.Section:
    bars = [
        toolkit.Series(name, [round((place + 0.5) / len(counts), 3) for place in range(len(counts))], counts)
        for name, counts in histogram["counts"].items()
    ]
    chart = toolkit.Chart("bars", bars, "top probability", "inputs")
    return toolkit.Section("Confidence" + ", with MuCS" * histogram["mucs"], chart=chart)
