"""`metal run --strategy`: a scheduler picks the pairs that a fixed budget is spent on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from metal.core.case import Case, Pair
from metal.core.edits import touched_words
from metal.core.scheduler import Candidate, Scheduler
from metal.evaluation.evaluator import Evaluator
from metal.execution.asking import fill_replies
from metal.execution.executor import Executor
from metal.storage.csv_file import write_csv
from metal.support.errors import MetalError
from metal.workflows.workspace import Workspace

_ROUNDS = 40
_BATCH_LIMITS = (4, 256)
_PICK_COLUMNS = ("rank", "input_id", "attribute", "perturbation", "variant", "verdict", "calls")


def spend_budget(
    workspace: Workspace, cases: Sequence[Case], evaluator: Evaluator, model: Executor, folder: Path
) -> None:
    """Fill in the replies of the chosen pairs, and mark the rest as not chosen.

    Cached replies count towards the budget, so that the same command always picks the same pairs.
    """
    settings = workspace.settings
    scheduler: Scheduler = workspace.registry.get("schedulers", settings.strategy or "")
    pool = [(case, p) for case in cases for p in case.pairs if p.follow_up.relation and not p.follow_up.skip]
    search = scheduler.start([_candidate(*item) for item in pool], settings.seed, workspace.encoder)
    budget, spent = settings.max_calls or 0, 0
    batch_size = min(max(budget // _ROUNDS, _BATCH_LIMITS[0]), _BATCH_LIMITS[1])
    unpicked, touched, picks = set(range(len(pool))), set[str](), list[tuple[object, ...]]()
    while spent < budget and unpicked and not model.ledger.stopped:
        batch = []
        for index in search.pick(min(batch_size, len(unpicked))):
            if index not in unpicked:
                raise MetalError(
                    f"The strategy '{scheduler.name}' picked a pair twice, or one that is not there."
                )
            unpicked.remove(index)
            case, pair = pool[index]
            if spent + (cost := 1 + (case.record.id not in touched)) <= budget:
                spent += cost
                touched.add(case.record.id)
                batch.append((index, spent, replace(case, pairs=[pair])))
        if not batch:
            break
        singles = [single for *_, single in batch]
        fill_replies(singles, workspace.task, model.ask)
        evaluator.judge(singles)
        for index, calls, single in batch:
            case, pair = pool[index]
            case.reply = case.reply if case.reply and not case.reply.error else single.reply
            search.learn(
                index, None if pair.verdict == "skipped" else pair.verdict == "violated", single.answer
            )
            names = (case.record.id, pair.attribute, pair.perturbation, pair.follow_up.variant)
            picks.append((len(picks) + 1, *names, pair.verdict, calls))
    for pair in (pair for case in cases for pair in case.pairs if pair.reply is None):
        pair.follow_up.skip = pair.follow_up.skip or "not-chosen"
    if model.ledger.usage.replies:
        write_csv(folder / "picks.csv", _PICK_COLUMNS, picks)


def _candidate(case: Case, pair: Pair) -> Candidate:
    record, follow_up = case.record, pair.follow_up
    changes = tuple(
        touched_words(record.fields.get(name, ""), edit)
        for name, edits in follow_up.edits.items()
        for edit in edits
    )
    expects_change = follow_up.expects == "different"
    return Candidate(
        record.id,
        pair.attribute,
        pair.perturbation,
        record.text,
        pair.perturbed_input,
        changes,
        expects_change,
    )
