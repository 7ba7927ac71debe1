"""`metal compare`: later runs against the first, with a regression gate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from metal.analyses.rules import RuleChanges
from metal.core.case import Case, Pair
from metal.core.extension.rule import rules_broken
from metal.core.run_info import RunInfo
from metal.evaluation.answer_changes import AnswerChanges, input_key, original_of
from metal.evaluation.comparison import Baseline, Before, Compared, Comparison
from metal.evaluation.comparison_gates import comparison_gates
from metal.evaluation.gates import degenerate_reason
from metal.evaluation.statistics.rows import conclude_rows
from metal.evaluation.tally import Tally
from metal.reporting.prose.first_screen import MODEL_WRITTEN
from metal.storage.case_file import CASES, read_cases
from metal.storage.csv_file import open_csv
from metal.storage.run_folder import read_run_info
from metal.support.errors import IncompleteError, MetalError, without_exits
from metal.support.formatting import percent
from metal.workflows.evaluate import judged_as_stored
from metal.workflows.workspace import Workspace

CHANGE_COLUMNS = (
    "run change input_id attribute perturbation variant input perturbed_input baseline_answer "
    "baseline_perturbed_answer answer perturbed_answer"
).split()
_CASES_PER_CHUNK = 500
_CHANGES_SHOWN = 200
_LEAST_SHARED = 0.5


@without_exits()
def compare_runs(
    workspace: Workspace,
    folders: Sequence[Path],
    changes_file: Path,
    rise: float | None,
    changed: float | None,
) -> list[Compared]:
    """`rise` and `changed` are the limits of `--fail-above` and `--fail-changed`."""
    base_info, *infos = map(read_run_info, folders)
    base_tally = Tally(base_info)
    baseline = Baseline()
    originals = {}
    broken_rules = {}
    for case in _distinct_cases(folders[0], base_info, base_tally):
        baseline.add(case)
        broken_rules[input_key(case)] = rules_broken(case)
        if original := original_of(case):
            originals[input_key(case)] = original
    runs = [Compared(folder, info, AnswerChanges()) for folder, info in zip(folders[1:], infos, strict=True)]
    with open_csv(changes_file, CHANGE_COLUMNS) as write:
        for run in runs:
            _refuse_other_answers(folders[0], base_info, run)
            evaluator = judged_as_stored(workspace, run.info).evaluator(run.info.attributes)
            tally, comparison = Tally(run.info), Comparison(baseline, partial(_record_change, run, write))
            rules = RuleChanges(broken_rules)
            stream = _distinct_cases(run.folder, run.info, tally)
            while cases := list(islice(stream, _CASES_PER_CHUNK)):
                for case, moved in zip(cases, run.answers.add(cases, originals, evaluator), strict=True):
                    comparison.add(case, moved)
                    rules.add(case)
            _refuse_shared_replies(folders[0], run)
            run.hidden_by = next(filter(None, (row.hidden_by for row in conclude_rows(tally, run.info))), "")
            run.differences, run.overall = comparison.differences()
            run.degenerate = degenerate_reason(tally, run.info)
            run.warnings = [
                *([MODEL_WRITTEN] if run.info.data.get("model_written") else ()),
                *_cautions(folders[0], base_info, degenerate_reason(base_tally, base_info)),
                *_cautions(run.folder, run.info, run.degenerate or run.hidden_by),
                *_mismatch(
                    folders[0],
                    base_info,
                    run,
                    comparison,
                    len(baseline),
                    changed is not None and rise is None,
                ),
            ]
            run.gates = comparison_gates(
                run, rise, changed, not (base_info.sampling.gated and run.info.sampling.gated)
            )
            on_rules = list(rules.gates(base_info, run.info))
            if run.gates:
                run.gates += on_rules
            else:
                run.warnings += (gate.message for gate in on_rules if gate.outcome != "passed")
    return runs


def _distinct_cases(folder: Path, info: RunInfo, tally: Tally) -> Iterator[Case]:
    """Copies of an input are one piece of evidence."""
    for case in read_cases(folder / CASES, info):
        before = tally.distinct_inputs
        tally.add(case)
        if tally.distinct_inputs > before:
            yield case


def _record_change(
    run: Compared,
    write: Callable[[Iterable[object]], None],
    change: str,
    case: Case,
    pair: Pair,
    before: Before,
) -> None:
    names = (case.record.id, pair.attribute, pair.perturbation, pair.follow_up.variant)
    answers = (before.answer, before.perturbed_answer, case.answer, pair.answer)
    row = (str(run.folder), change, *names, case.record.text, pair.perturbed_input, *answers)
    write(row)
    if len(run.changes) < _CHANGES_SHOWN:
        run.changes.append(row)


def _refuse_other_answers(base_folder: Path, base: RunInfo, run: Compared) -> None:
    first, second = base.task, run.info.task
    if (first.answer, set(first.labels)) != (second.answer, set(second.labels)):
        raise MetalError(
            f"{base_folder} and {run.folder} are not comparable: the tasks '{first.name}' and "
            f"'{second.name}' have different kinds of answer."
        )


def _refuse_shared_replies(base_folder: Path, run: Compared) -> None:
    """A server may have changed between two runs, which the second cannot show with the first's replies."""
    if run.answers.same_calls and run.info.model.target != "model" and not run.info.settings.get("cache"):
        raise IncompleteError(
            f"{run.folder} took {run.answers.same_calls:,} of its answers from the cache, where "
            f"{base_folder} had them too, so it cannot show a change in the server. "
            "Run it again with --no-cache."
        )


def _mismatch(
    base_folder: Path,
    base: RunInfo,
    run: Compared,
    comparison: Comparison,
    base_pairs: int,
    answers_suffice: bool,
) -> Iterator[str]:
    """A warning if the runs share only some pairs. With too few, they are refused."""
    shared, unlike = (
        comparison.shared / max(1, min(comparison.planned, base_pairs)),
        _unlike_settings(base, run.info),
    )
    if (shared < _LEAST_SHARED or not run.differences) and not (answers_suffice and run.answers.rows):
        cause = "no pair was judged in both"
        if shared < _LEAST_SHARED:
            cause = (
                f"only {percent(shared)} of their pairs are the same{unlike}. Run both on the same inputs, "
                "perturbations, profile and seed"
            )
        raise MetalError(f"{base_folder} and {run.folder} are not comparable: {cause}.")
    if comparison.shared < max(comparison.planned, base_pairs):
        yield (
            f"The runs are only partly comparable{unlike}. Of their {base_pairs:,} and "
            f"{comparison.planned:,} pairs, the {comparison.shared:,} in both are compared."
        )
    if run.answers.noise is None and not (base.model.deterministic and run.info.model.deterministic):
        yield "Neither run asked an input twice, so some of the changed answers may be noise."


def _unlike_settings(base: RunInfo, other: RunInfo) -> str:
    names = ("data", "limit", "seed", "profile", "perturb", "perturb_with", "qa", "variants")
    unlike = [name for name in names if base.settings.get(name) != other.settings.get(name)]
    return f" (they differ in {', '.join(unlike)})" if unlike else ""


def _cautions(folder: Path, info: RunInfo, degenerate: str | None) -> Iterator[str]:
    if degenerate:
        yield f"{folder}: {degenerate}"
    if info.stopped:
        yield f"{folder} is incomplete."
    if not info.sampling.gated:
        yield f"{folder} chose its pairs adaptively, so its rates are biased and no gate applies."
