"""Works on saved replies, without a model: `metal evaluate` and `metal report`."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from metal.case import Case, Traits
from metal.errors import MetalError
from metal.evaluation.gates import check_gate_names
from metal.evaluation.judging import Judge
from metal.evaluation.summary import exit_code, summarise
from metal.evaluation.tally import Tally
from metal.inputs.task_file import task_to_data
from metal.reporting.case_file import CASES, read_cases
from metal.reporting.run_files import case_writer, file_names, read_shrunk, write_html, write_shrunk
from metal.reporting.run_folder import RunFolder, read_manifest
from metal.run_info import KIND, RunInfo, read_run_info
from metal.session import Session
from metal.workflows.asking import collective_relations
from metal.workflows.outcome import Outcome, conclude

_CASES_A_CHUNK = 500


def evaluate(session: Session, source: Path, measured: bool) -> Outcome:
    if not source.exists():
        raise MetalError(f"There is no run folder or file {source}.")
    folder, info, cases = (_stored_run if source.is_dir() else _original_run)(session, source)
    settings, given = session.settings, session._given
    check_gate_names(
        settings.gates, [item.name for kind in ("attributes", "perturbations") for item in session.all(kind)]
    )
    info.facts["settings"].update(
        {name: getattr(settings, name) for name in ("fail_above", "gates") if name in given}
    )
    judge, tally, stream = Judge(session, info.attributes), Tally(info), iter(cases)
    with case_writer(folder.path, info, tally) as write:
        while chunk := list(islice(stream, _CASES_A_CHUNK)):
            judge.judge(chunk)
            for case in chunk:
                write(case)
    if source.is_dir() and (shrunk := list(read_shrunk(source))):
        write_shrunk(folder.path, shrunk)
    return conclude(session, folder, info, tally, measured)


def report(folder: Path) -> Outcome:
    """Count the stored verdicts. Nothing is judged again, so no plugin or encoder is needed."""
    info = read_run_info(folder)
    tally = Tally(info)
    for case in read_cases(folder / CASES):
        tally.add(case)
    findings = summarise(tally, info, folder, read_shrunk(folder))
    write_html(folder, findings)
    return Outcome(folder, info, findings, exit_code(findings, tally, info))


def _stored_run(session: Session, source: Path) -> tuple[RunFolder, RunInfo, Iterable[Case]]:
    info = read_run_info(source)
    as_stored = task_to_data(info.task)
    session._use_task(info.task)
    if (session.task.fields, session.task.answer == "label") != (
        info.task.fields,
        info.task.answer == "label",
    ):
        raise MetalError(
            f"The task '{session.task.name}' has other fields or another kind of answer than "
            f"'{info.task.name}', which the run in {source} asked."
        )
    # The replies answer the stored prompt, whichever task now reads them.
    info.task = replace(session.task, prompt=info.task.prompt, short_prompt=info.task.short_prompt)
    encoder = info.settings.get("encoder")
    if encoder and session.settings.encoder is None:
        # A folder may come from someone else, so it does not get to name code to import.
        if encoder.startswith("python:"):
            raise MetalError(f"The run was judged with the encoder {encoder}. Name one with --encoder.")
        session._amend(encoder=encoder)
    out, files = session.settings.out, file_names(info.attributes)
    identity = read_manifest(source)["identity"]
    if task_to_data(info.task) == as_stored or (out and Path(out).resolve() == source.resolve()):
        folder = session._hold(
            RunFolder(Path(out or source), KIND, identity, files, session.settings.overwrite)
        )
    else:
        folder = session._claim(
            KIND, f"{source.resolve().name}-again", [identity, task_to_data(info.task)], files
        )
    return folder, info, read_cases(source / CASES)


def _original_run(session: Session, source: Path) -> tuple[RunFolder, RunInfo, Iterable[Case]]:
    from metal.inputs.original_run import read_original_run, task_in_file_name

    if session.settings.task is None:
        session._use_task(task_in_file_name(source, session.all("tasks")))
    session.task, cases = read_original_run(source, session.task, session._registry)
    names = dict.fromkeys(pair.attribute for case in cases for pair in case.pairs)
    attributes = {name: Traits.of(session.get("attributes", name)) for name in names}
    facts = {"model": {"name": source.stem, "deterministic": False, "spec": "MODEL"}, "settings": {}}
    info = RunInfo(session.task, attributes, collective_relations(session), facts=facts)
    identity = [hashlib.sha256(source.read_bytes()).hexdigest(), task_to_data(session.task)]
    return session._claim(KIND, source.stem, identity, file_names(attributes)), info, cases
