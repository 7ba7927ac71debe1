"""`metal compare`: later runs against the first, with a regression gate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from metal.core.case import Case, Pair
from metal.core.run_info import RunInfo
from metal.evaluation.comparison import Before, Compared, Comparison, Difference, index_baseline
from metal.evaluation.findings import Gate
from metal.evaluation.gates import degenerate_reason
from metal.evaluation.significance import is_noise_free
from metal.evaluation.tally import Tally
from metal.evaluation.wording import percent
from metal.storage.case_file import CASES, read_cases
from metal.storage.csv_file import open_csv
from metal.storage.run_folder import read_run_info
from metal.support.errors import MetalError

CHANGE_COLUMNS = (
    *("run", "change", "input_id", "attribute", "perturbation", "variant", "input", "perturbed_input"),
    *("baseline_answer", "baseline_perturbed_answer", "answer", "perturbed_answer"),
)
_CHANGES_SHOWN = 200
_LEAST_SHARED = 0.5


def compare_runs(folders: Sequence[Path], changes_file: Path, limit: float | None) -> list[Compared]:
    base_info, *infos = map(read_run_info, folders)
    base_tally = Tally(base_info)
    baseline = index_baseline(_counted(folders[0], base_info, base_tally))
    runs = [Compared(folder, info) for folder, info in zip(folders[1:], infos, strict=True)]
    with open_csv(changes_file, CHANGE_COLUMNS) as write:
        for run in runs:
            tally, comparison = Tally(run.info), Comparison(baseline)
            for case in _counted(run.folder, run.info, tally):
                comparison.add(case, partial(_record_change, run, write))
            run.differences = comparison.differences(
                is_noise_free(tally, run.info) and is_noise_free(base_tally, base_info)
            )
            _refuse_if_unlike(
                folders[0], base_info, run, comparison.shared / max(1, min(comparison.planned, len(baseline)))
            )
            run.degenerate = degenerate_reason(tally, run.info)
            run.warnings = [
                *_cautions(folders[0], base_info, degenerate_reason(base_tally, base_info)),
                *_cautions(run.folder, run.info, run.degenerate),
            ]
            if comparison.shared < max(comparison.planned, len(baseline)):
                run.warnings.append(
                    f"The runs are only partly comparable{_unlike_settings(base_info, run.info)}. Of their "
                    f"{len(baseline):,} and {comparison.planned:,} pairs, the {comparison.shared:,} "
                    "in both are compared."
                )
            if limit is not None:
                biased = "adaptive" in (base_info.sampling, run.info.sampling)
                run.gates = [_gate(row, limit, run.degenerate, biased) for row in run.differences]
    return runs


def _counted(folder: Path, info: RunInfo, tally: Tally) -> Iterator[Case]:
    for case in read_cases(folder / CASES, info):
        tally.add(case)
        yield case


def _record_change(
    run: Compared, write: Callable[[Iterable[object]], None], case: Case, pair: Pair, before: Before
) -> None:
    change = "newly-broken" if pair.verdict == "violated" else "newly-fixed"
    names = (case.record.id, pair.attribute, pair.perturbation, pair.follow_up.variant)
    answers = (before.answer, before.perturbed_answer, case.answer, pair.answer)
    row = (str(run.folder), change, *names, case.record.text, pair.perturbed_input, *answers)
    write(row)
    if len(run.changes) < _CHANGES_SHOWN:
        run.changes.append(row)


def _refuse_if_unlike(base_folder: Path, base: RunInfo, run: Compared, shared: float) -> None:
    first, second = base.task, run.info.task
    if (first.answer, set(first.labels)) != (second.answer, set(second.labels)):
        cause = f"the tasks '{first.name}' and '{second.name}' have different kinds of answer"
    elif shared < _LEAST_SHARED:
        cause = (
            f"only {percent(shared)} of their pairs are the same{_unlike_settings(base, run.info)}. "
            "Run both on the same inputs, perturbations, profile and seed"
        )
    elif not run.differences:
        cause = "no pair was judged in both"
    else:
        return
    raise MetalError(f"{base_folder} and {run.folder} are not comparable: {cause}.")


def _unlike_settings(base: RunInfo, other: RunInfo) -> str:
    names = ("data", "limit", "seed", "profile", "perturb", "perturb_with", "qa", "variants")
    unlike = [name for name in names if base.settings.get(name) != other.settings.get(name)]
    return f" (they differ in {', '.join(unlike)})" if unlike else ""


def _cautions(folder: Path, info: RunInfo, degenerate: str | None) -> Iterator[str]:
    if degenerate:
        yield f"{folder}: {degenerate}"
    if info.stopped:
        yield f"{folder} is incomplete."
    if info.sampling == "adaptive":
        yield f"{folder} chose its pairs adaptively, so its rates are biased and no gate applies."


def _gate(row: Difference, limit: float, degenerate: str | None, biased: bool) -> Gate:
    message = (
        f"The rate went from {percent(row.baseline_rate)} to {percent(row.rate)} on {row.pairs:,} pairs."
    )
    gate = partial(Gate, row.attribute, row.perturbation, limit)
    if biased:
        return gate("skipped", message)
    if degenerate:
        return gate("failed", degenerate)
    return gate("failed" if row.change == "worse" and row.difference > limit else "passed", message)
