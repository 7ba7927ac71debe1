"""The result in words and small tables, for the terminal and the report."""

from __future__ import annotations

from collections.abc import Sequence

from metal import toolkit
from metal_prioritize.asking import tally
from metal_prioritize.evaluation import Evaluation
from metal_prioritize.measures import mean_or_none
from metal_prioritize.outcome import Prioritization
from metal_prioritize.outputs import training_labels
from metal_prioritize.sheets import label_choices

Table = tuple[Sequence[str], Sequence[Sequence[object]]]

_SOURCES = {
    "file": "the probabilities in the file",
    "likelihood": "the model's label likelihoods",
    "logprobs": "the API's logprobs",
    "stated": "the confidence that the model stated (zero-shot)",
    "one-shot": "the confidence that the model stated (one-shot)",
    "votes": "the labels that the model named",
    "meanings": "the meanings of the model's answers",
}
_SHOWN_IN_TERMINAL = 5


def show_summary(session: toolkit.Session, outcome: Prioritization) -> None:
    for sentence in findings(outcome):
        session.say(sentence)
    if evaluation := outcome.evaluation:
        session.table(*quality_table(evaluation))
        if evaluation.calibrations:
            session.table(*calibration_table(evaluation))
    elif (suspects := suspect_table(outcome, _SHOWN_IN_TERMINAL, 70))[1]:
        session.table(*suspects)
    if outcome.sheet:
        choices = ", ".join(label_choices(outcome.dataset.task).labels)
        session.say(f"Fill in 'label' ({choices}) for the {outcome.sheet_rows:,} inputs in {outcome.sheet}")
        session.say(f"Then run the same command again, with --labels {outcome.folder} among its options.")
    session.say(f"Ranking: {outcome.folder / 'ranking.csv'}\nReport: {outcome.folder / 'report.html'}")


def findings(outcome: Prioritization) -> list[str]:
    dataset, feedback, evaluation = outcome.dataset, outcome.feedback, outcome.evaluation
    pool = dataset.pool
    mutants = "" if pool.votes is None else f", over {int(pool.votes.sum()):,} mutants"
    said = [f"Ranked {len(pool):,} inputs by {_SOURCES.get(dataset.source, dataset.source)}{mutants}."]
    if dataset.repairs:
        said.append(f"Repaired vectors: {tally(dataset.repairs)}.")
    has_evidence = pool.class_prior is not None or pool.content_free is not None or feedback.labels
    if "auto" in outcome.rankings and pool.classes and pool.offered is None and not has_evidence:
        said.append("If you know the classes' shares, --class-prior lets auto correct for the model's bias.")
    if len(pool) > 1 and (pool.probabilities == pool.probabilities[0]).all():
        said.append("Every input has the same probabilities, so they say nothing about where the faults are.")
    if consumed := training_labels(outcome):
        said.append(f"testrank learnt from {consumed:,} labels.")
    if feedback.labels or feedback.blank:
        found, blank = (
            len(feedback.faults(dataset)),
            f", with {feedback.blank:,} left blank or marked ?" * bool(feedback.blank),
        )
        said.append(f"Handed back: {found:,} faults among {len(feedback.labels):,} labelled inputs{blank}.")
    if len(feedback.labels) == len(pool):
        said.append("Every input is labelled.")
    if evaluation:
        said.append(
            f"By the data's labels, {evaluation.faults:,} of {evaluation.labelled:,} answers are wrong."
        )
        if feedback.labels and len(outcome.rankings) > 1:
            said.append("The inputs handed back lead every ranking, so the methods differ only after them.")
        if evaluation.faults:
            first = evaluation.qualities[0].curve[0]
            expected = first.budget * evaluation.faults / evaluation.labelled
            said.append(
                f"The first {first.budget:,} by {outcome.lead_method} hold {first.faults_found:,} of them; "
                f"a random order would expect {expected:,.0f}."
            )
    return said


def suspect_table(outcome: Prioritization, count: int, width: int) -> Table:
    """The first inputs that are still unlabelled."""
    dataset, done = outcome.dataset, len(outcome.feedback.labels)
    order, scores = outcome.rankings[outcome.lead_method]
    header = ("rank", "id", "score", "predicted", "text")[: 4 if dataset.pool.texts is None else 5]
    rows = [
        (rank, record.id, float(scores[row]), _cut(dataset.answers[row], width), _cut(record.text, width))
        for rank, row in enumerate(order[done : done + count].tolist(), done + 1)
        for record in [dataset.records[row]]
    ]
    return header, [row[: len(header)] for row in rows]


def quality_table(evaluation: Evaluation) -> Table:
    rows: list[Sequence[object]] = [
        (series_name(each.method, each.mucs), each.mean_trc, each.curve[0].trc, each.auroc)
        for each in evaluation.qualities
    ]
    expected = evaluation.random_trcs
    rows.append(("expected at random", mean_or_none(expected), expected[0], 0.5))
    return ("method", "mean TRC", "TRC at 10%", "AUROC"), rows


def calibration_table(evaluation: Evaluation) -> Table:
    rows = [
        (
            confidence_name(mucs),
            each.accuracy,
            each.mean_confidence,
            each.ece,
            each.diversity,
            each.correlation,
        )
        for mucs, each in evaluation.calibrations.items()
    ]
    return ("confidence", "accuracy", "mean", "ECE", "diversity", "correlation"), rows


def series_name(method: str, mucs: bool) -> str:
    return f"{method} + MuCS" if mucs else method


def confidence_name(mucs: bool) -> str:
    return "with MuCS" if mucs else "original"


def _cut(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 3] + "..."
