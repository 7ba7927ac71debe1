"""Regression suites: a run's violations, saved as they were asked and replayed on any model."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from metal.case import Case, Pair
from metal.errors import MetalError
from metal.execution.plan import fill_replies
from metal.files import atomic_write
from metal.inputs.task_file import task_to_data
from metal.reporting.case_file import CASES, case_line, json_line, read_cases
from metal.reporting.run_files import file_names
from metal.run_info import KIND, RunInfo, read_run_info
from metal.session import Session
from metal.workflows.asking import Examination, noise_repeats
from metal.workflows.outcome import Outcome

FORMAT_VERSION = 1
_SUITE = "suite"
_ONE_ANSWER = 0.7


def save_suite(folder: Path, path: Path) -> int:
    """Gives the number of violations saved. Those known to be flaky are left out."""
    info = read_run_info(folder)
    if path.is_file() and path.stat().st_size:
        _read_header(path)
    cases = list(_violations(read_cases(folder / CASES), info))
    if not cases:
        raise MetalError(f"The run in {folder} has no violation to save.")
    origin = replace(
        info, facts={"model": {"name": info.model, "deterministic": info.deterministic}, "settings": {}}
    )
    with atomic_write(path) as file:
        file.write(json_line({"format_version": FORMAT_VERSION, "kind": _SUITE, **origin.to_data()}))
        file.writelines(map(case_line, cases))
    return sum(pair.verdict == "violated" for case in cases for pair in case.pairs)


def replay(session: Session, source: Path, only: Collection[str]) -> Outcome | None:
    """Ask the stored texts again. Unless a limit is set, any that still violates fails the gate."""
    if "llm" not in session._given:
        raise MetalError("Name the model to replay on with --llm.")
    stored = read_run_info(source) if source.is_dir() else _read_header(source)
    recorded = read_cases(source / CASES) if source.is_dir() else read_cases(source, header_lines=1)
    session._use_task(stored.task)
    if session.task.fields != stored.task.fields:
        raise MetalError(
            f"The task '{session.task.name}' needs the suite's fields: {', '.join(stored.task.fields)}."
        )
    wanted = (case for case in recorded if not only or case.record.id in only)
    violations = list(_violations(wanted, stored, session.settings.perturb, keep_flaky=bool(only)))
    if not violations:
        raise MetalError(f"{source} has no such violation to replay.")
    if session.settings.fail_above is None:
        session._amend(fail_above=0.0)
    spec, timed = (
        session._only_model,
        frozenset(name for name, traits in stored.attributes.items() if traits.timed),
    )
    repeats = noise_repeats(session, spec, len(violations), bool(timed))
    cases = [
        Case(case.record, [Pair(p.attribute, p.follow_up, p.fields) for p in case.pairs], repeats, timed)
        for case in violations
    ]
    if session.settings.dry_run:
        fill_replies(cases, session.task, session._executor_for(spec).ask)
        return None
    used = {pair.attribute for case in cases for pair in case.pairs}
    attributes = {name: traits for name, traits in stored.attributes.items() if name in used}
    info = RunInfo(session.task, attributes, stored.collective_relations, sampling="replayed")
    # The inputs of a suite were picked for their violations, and may well all share one answer.
    [(_, commonest)] = Counter(case.answer for case in violations).most_common(1)
    info.facts["one_answer_is_usual"] = commonest > _ONE_ANSWER * len(violations)
    identity = [list(map(case_line, cases)), task_to_data(session.task), session.backend.identity()]
    folder = session._claim(KIND, f"replay-{session.task.name}", identity, file_names(attributes))
    model = session._executor_for(spec)
    fill_replies(cases, session.task, model.ask)
    return Examination(session, folder, info, [model]).carry_out([cases], spec)


def _violations(
    cases: Iterable[Case], info: RunInfo, perturbations: Collection[str] = (), keep_flaky: bool = False
) -> Iterator[Case]:
    """Each case with only its violated pairs, and the control that they are weighed against."""
    for case in cases:
        kept = [
            pair
            for pair in case.pairs
            if pair.verdict == "violated"
            and (keep_flaky or pair.confirmation != "flaky")
            and (pair.perturbation in perturbations if perturbations else not _is_control(pair, info))
        ]
        attributes = {pair.attribute for pair in kept}
        controls = [
            p for p in case.pairs if p.attribute in attributes and _is_control(p, info) and p not in kept
        ]
        if kept:
            yield replace(case, pairs=controls + kept)


def _is_control(pair: Pair, info: RunInfo) -> bool:
    return pair.perturbation == info.attributes[pair.attribute].control


def _read_header(path: Path) -> RunInfo:
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline())
    except OSError as error:
        raise MetalError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("kind") != _SUITE:
        raise MetalError(f"{path} is not a suite written by metal suite.")
    if header.get("format_version") != FORMAT_VERSION:
        raise MetalError(
            f"{path} has format {header.get('format_version')}, and this METAL reads up to "
            f"{FORMAT_VERSION}. Upgrade METAL."
        )
    return RunInfo.from_data(header, str(path))
