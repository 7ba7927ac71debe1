"""`metal prioritize` from start to end: load, rank, measure, write."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from metal import MetalError, toolkit
from metal_prioritize import sheets
from metal_prioritize.asking import tally
from metal_prioritize.dataset import Dataset
from metal_prioritize.evaluation import evaluate, without_mutants
from metal_prioritize.loading import load_file, load_model
from metal_prioritize.options import Options
from metal_prioritize.outcome import Prioritization
from metal_prioritize.outputs import facts_of, write_files
from metal_prioritize.ranking import choose_methods, rank_all


def run(session: toolkit.Session, options: Options) -> None:
    outcome = prioritize(session, options)
    write_files(outcome)
    facts = {**facts_of(outcome), "options": asdict(options)}
    session.finish(facts)
    session.report(outcome.folder)
    session.print_json({"folder": str(outcome.folder), **facts})


def prioritize(session: toolkit.Session, options: Options) -> Prioritization:
    methods = choose_methods(session, options.method)
    handed_back = sheets.open_sheets(options.labels)
    folder: Path | None
    if options.probs is not None:
        dataset, folder = load_file(session, options, options.probs)
    else:
        dataset, folder = load_model(session, options, probe=any(method.name == "auto" for method in methods))
    assert folder is not None
    feedback = sheets.read_feedback(handed_back, dataset)
    _warn_of_losses(session, dataset, feedback)

    pool, labelled = dataset.pool, list(feedback.labels)
    if pool.classes:
        pool = replace(pool, known={row: pool.classes.index(label) for row, label in feedback.labels.items()})
    rankings, obstacles = rank_all(methods, pool, labelled)
    reasons = [f"Cannot rank by {name}: {reason}." for name, reason in obstacles.items()]
    if not rankings:
        raise MetalError(" ".join(reasons))
    for reason in reasons:
        session.warn(reason)

    evaluation = None
    if dataset.faults:
        smoothed = [method for method in methods if method.name in rankings] if pool.votes is not None else []
        unsmoothed, _ = rank_all(smoothed if pool.classes else [], without_mutants(pool), labelled)
        evaluation = evaluate(pool, dataset.faults, rankings, unsmoothed)

    sheet = None
    unlabelled = next(iter(rankings.values())).order[len(labelled) :].tolist()
    batch = [row for row in unlabelled if row not in feedback.unsure][: options.budget or 0]
    if batch:
        if forgotten := sheets.not_handed_back(folder, dataset, feedback):
            session.warn(
                f"{forgotten[0]} has labels that were not handed back. Add --labels {folder} to use them."
            )
        sheet = sheets.write_sheet(folder, dataset, batch, len(labelled) + 1)
    return Prioritization(folder, dataset, feedback, rankings, obstacles, evaluation, sheet, len(batch))


def _warn_of_losses(session: toolkit.Session, dataset: Dataset, feedback: sheets.Feedback) -> None:
    inputs = Counter(each.reason for each in dataset.rejected if each.mutant == 0)
    mutants = Counter(each.reason for each in dataset.rejected if each.mutant)
    for noun, reasons in (("inputs", inputs), ("edits", mutants)):
        if reasons:
            session.warn(f"Skipped {reasons.total():,} of the {noun} ({tally(reasons)}); see rejected.csv.")
    if strange := dataset.strange_labels:
        session.warn(
            f"Labels that name no class count as missing: {tally(strange)}. "
            f"The classes are: {', '.join(dataset.pool.classes)}."
        )
    if feedback.outdated:
        session.warn(
            f"{feedback.outdated:,} verdicts were on answers that have since changed, and were left out."
        )
    if feedback.strangers:
        session.warn(
            f"{len(feedback.strangers):,} labelled rows match no input and were left out; "
            f"the first is at {feedback.strangers[0]}."
        )
