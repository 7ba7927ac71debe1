"""report.html: the suspects, the TRC curves and the confidence histograms."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from metal import toolkit
from metal_prioritize import summary
from metal_prioritize.evaluation import Evaluation, confidences
from metal_prioritize.measures import BINS, bin_of
from metal_prioritize.outcome import Prioritization

_SUSPECTS = 25


def write_report(outcome: Prioritization) -> None:
    lead = " ".join(summary.findings(outcome))
    toolkit.write_page(outcome.folder / "report.html", "Likely faults", lead, list(_sections(outcome)))


def _sections(outcome: Prioritization) -> Iterator[toolkit.Section]:
    evaluation = outcome.evaluation
    if evaluation and evaluation.faults:
        yield from _coverage(evaluation)
    yield toolkit.Section(
        f"Label these first, by {outcome.lead_method}",
        "ranking.csv holds the whole order.",
        table=summary.suspect_table(outcome, _SUSPECTS, 300),
    )
    yield from _histograms(outcome)
    if evaluation and evaluation.calibrations:
        yield toolkit.Section(
            "Calibration",
            "ECE is the mean gap between confidence and accuracy. Diversity is the variance of the bins' "
            "counts, so lower means more spread. The correlation is of confidence with being right.",
            table=summary.calibration_table(evaluation),
        )
    if evaluation and evaluation.smoothing:
        header = ("method", "parts", "without", "with", "Welch t", "Welch p", "Wilcoxon W", "Wilcoxon p")
        yield toolkit.Section(
            "Does MuCS help?",
            "Mean TRC on disjoint parts of the pool. The p-values are two-sided and Holm-corrected.",
            table=(header, evaluation.smoothing),
        )
    if outcome.obstacles:
        yield toolkit.Section(
            "Methods that do not apply", table=(("method", "why"), list(outcome.obstacles.items()))
        )


def _coverage(evaluation: Evaluation) -> Iterator[toolkit.Section]:
    yield toolkit.Section(
        "How well each method ranks",
        "Test relative coverage (TRC) is the faults found within a budget, over the most that it could hold. "
        "The mean is over budgets of 10% to 90% of the inputs.",
        table=summary.quality_table(evaluation),
    )
    budgets = [round(100 * point.fraction) for point in evaluation.qualities[0].curve]
    for mucs in dict.fromkeys(each.mucs for each in evaluation.qualities):
        curves = [
            toolkit.Series(each.method, budgets, [point.trc for point in each.curve])
            for each in evaluation.qualities
            if each.mucs == mucs
        ]
        curves.append(toolkit.Series("expected at random", budgets, evaluation.random_trcs))
        chart = toolkit.Chart("lines", curves, "inputs labelled (%)", "TRC")
        yield toolkit.Section("TRC by budget" + ", with MuCS" * mucs, chart=chart)


def _histograms(outcome: Prioritization) -> Iterator[toolkit.Section]:
    pool, faults = outcome.dataset.pool, outcome.dataset.faults
    outcomes = [faults.get(row) for row in range(len(pool))]
    names = {False: "right", True: "wrong", None: "unlabelled"}
    groups = {
        name: [row for row, each in enumerate(outcomes) if each is kind] for kind, name in names.items()
    }
    middles = np.round((np.arange(BINS) + 0.5) / BINS, 3).tolist()
    for mucs, confidence in confidences(pool).items():
        bars = [
            toolkit.Series(name, middles, np.bincount(bin_of(confidence[rows]), minlength=BINS).tolist())
            for name, rows in groups.items()
            if rows
        ]
        chart = toolkit.Chart("bars", bars, "top probability", "inputs")
        yield toolkit.Section("Confidence" + ", with MuCS" * mucs, chart=chart)
