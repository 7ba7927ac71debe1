"""Regression suites: a run's violations, saved as they were asked and replayed on any model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from metal.core.case import Case, Pair, make_pair
from metal.core.edits import Edit
from metal.core.extension.rule import RULES, rules_broken
from metal.core.follow_up import FollowUp
from metal.core.paths import PROMPT, SYSTEM
from metal.core.run_info import ModelInfo, RunInfo
from metal.core.sampling import REPLAYED
from metal.core.task import Task
from metal.execution.asking import fill_replies
from metal.execution.usage import model_info
from metal.plugin_host.tools import check_stored_tools
from metal.reporting.run_files import file_names
from metal.samplers.base import Sampler
from metal.storage.case_file import CASES, case_line, read_cases
from metal.storage.codec import task_identity
from metal.storage.run_folder import RUN, read_run_info
from metal.storage.suite_file import read_suite_info, write_suite
from metal.support.errors import MetalError, without_exits
from metal.workflows.evaluate import judged_as_stored
from metal.workflows.outcome import FinishedRun
from metal.workflows.pipeline import Models, execute, noise_repeats
from metal.workflows.workspace import Workspace

_ONE_ANSWER = 0.7


def save_suite(folder: Path, path: Path) -> int:
    """Gives the number of violations saved. Those known to be flaky are left out."""
    info = read_run_info(folder)
    if path.is_file() and path.stat().st_size:
        read_suite_info(path)
    cases = list(_violations(read_cases(folder / CASES, info), info))
    if not cases:
        raise MetalError(f"The run in {folder} has no violation to save.")
    origin = RunInfo(
        info.task,
        info.attributes,
        info.collective_relations,
        info.kind,
        ModelInfo(info.model.name, info.model.deterministic),
        settings={"encoder": info.settings.get("encoder")},
        judge={name: info.judge[name] for name in ("spec", "base_url") if name in info.judge},
        pairs={"inputs": len(cases)},
        data=_authorship(info),
        rules={name: info.rules[name] for case in cases for name in sorted(rules_broken(case))},
    )
    write_suite(path, origin, cases)
    violations = sum(p.verdict == "violated" and not _is_control(p, info) for c in cases for p in c.pairs)
    return violations + sum(len(rules_broken(case)) for case in cases)


@without_exits()
def replay(workspace: Workspace, source: Path, only: Collection[str]) -> FinishedRun | None:
    """Ask the stored texts again. Unless a limit is set, any that still violates fails the gate."""
    if "llm" not in workspace.given:
        raise MetalError("Name the model to replay on with --llm.")
    stored = read_run_info(source) if source.is_dir() else read_suite_info(source)
    recorded = (
        read_cases(source / CASES, stored) if source.is_dir() else read_cases(source, stored, header_lines=1)
    )
    settings = workspace.settings
    if settings.task is None:
        check_stored_tools(stored.task, source)
    workspace = judged_as_stored(workspace, stored, settings.task)
    workspace = workspace.with_settings(fail_above=settings.fail_above or 0.0)
    if workspace.task.fields != stored.task.fields:
        raise MetalError(
            f"The task '{workspace.task.name}' needs the suite's fields: {', '.join(stored.task.fields)}."
        )
    wanted = (case for case in recorded if not only or case.record.id in only)
    violations = list(_violations(wanted, stored, workspace.settings.perturb, keep_flaky=bool(only)))
    if not violations:
        raise MetalError(f"{source} has no such violation to replay.")
    for name in frozenset[str]().union(*map(rules_broken, violations)):
        if not (workspace.registry.find("rules", name) or workspace.settings.perturb):
            raise MetalError(f"{source} has answers that broke the rule '{name}'. Load it with --plugin.")
    if "encoder" not in stored.settings and not (settings.encoder or settings.judge or settings.threshold):
        _require_same_encoder(workspace, stored, violations, source)
    workspace.check_judge([case.record for case in violations])
    spec = workspace.only_model
    timed = frozenset(name for name, attribute in stored.attributes.items() if attribute.timed)
    repeats = noise_repeats(workspace, spec, len(violations), bool(timed))
    cases = [_unasked(case, stored.task, workspace.task, repeats, timed) for case in violations]
    if workspace.settings.dry_run:
        fill_replies(cases, workspace.responder(workspace.executor(spec).ask))
        return None
    used = {pair.attribute for case in cases for pair in case.pairs}
    attributes = {name: traits for name, traits in stored.attributes.items() if name in used}
    identity = [
        list(map(case_line, cases)),
        task_identity(workspace.task),
        workspace.models.backend(spec).identity(),
    ]
    for case, saved in zip(cases, violations, strict=True):
        # Where the repeats disagreed, the saved answer may itself have been the fluke.
        case.previous = None if saved.noise.violated or saved.broken_rules else saved.reply
    folder = workspace.claim(
        RUN, f"replay-{workspace.task.name}", identity, file_names(attributes), asks=True
    )
    models = Models(spec, workspace.executor(spec))
    info = workspace.run_info(attributes, model_info(models.target))
    info.data = _authorship(stored)
    # The inputs of a suite were picked for their violations, and may well all share one answer.
    answers = Counter(
        case.answer if case.steady_answer is None else case.steady_answer for case in violations
    )
    info.one_answer_is_usual = max(answers.values()) > _ONE_ANSWER * len(violations)
    return execute(workspace, Sampler([cases], REPLAYED), models, folder, info)


def _authorship(info: RunInfo) -> dict[str, str]:
    return {name: value for name, value in info.data.items() if name == "model_written"}


def _require_same_encoder(workspace: Workspace, stored: RunInfo, saved: Sequence[Case], source: Path) -> None:
    """Suites of formats 1 and 2 do not name their encoder. Under another, a violation could seem fixed."""
    if workspace.settings.judge != "embedding" or not workspace.kind.free_text:
        return
    again = deepcopy(saved)
    workspace.evaluator(stored.attributes).judge(again)
    if any(pair.verdict == "held" for case in again for pair in case.pairs if not _is_control(pair, stored)):
        raise MetalError(
            f"The default encoder passes violations that {source} has saved, so another one found them. "
            "Name it with --encoder."
        )


def _unasked(case: Case, saved: Task, task: Task, repeats: int, timed: frozenset[str]) -> Case:
    old, new = saved.texts(case.record.fields), task.texts(case.record.fields)
    pairs, hidden = (
        [make_pair(p.attribute, _carried_over(p.follow_up, old, new), case.record, task) for p in each]
        for each in (case.pairs, case.hidden)
    )
    return Case(case.record, pairs, repeats, timed, hidden=hidden)


def _carried_over(follow_up: FollowUp, old: Mapping[str, str], new: Mapping[str, str]) -> FollowUp:
    """Words added after the prompt follow a new prompt too. Edits within the old one have no place there."""
    edits = dict(follow_up.edits)
    for path in edits.keys() & {PROMPT, SYSTEM}:
        if old[path] != new[path]:
            if any(edit.start < len(old[path]) for edit in edits[path]):
                return replace(follow_up, edits={}, source=None, skip="prompt-changed")
            edits[path] = tuple(Edit(len(new[path]), len(new[path]), edit.text) for edit in edits[path])
    source = _carried_over(follow_up.source, old, new) if follow_up.source else None
    return replace(follow_up, edits=edits, source=source)


def _violations(
    cases: Iterable[Case], info: RunInfo, perturbations: Collection[str] = (), keep_flaky: bool = False
) -> Iterator[Case]:
    """Each case with only its violated pairs, their controls, and the edits that broke a rule."""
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
        if kept or (rules_broken(case) and not perturbations):
            names = {pair.follow_up.control for pair in kept}
            hidden = [pair for pair in case.hidden if pair.perturbation in names]
            hidden += _for_rules(case, kept, info.task)
            yield replace(case, pairs=controls + kept, hidden=hidden)


def _for_rules(case: Case, kept: Sequence[Pair], task: Task) -> Iterator[Pair]:
    """What else must be asked to see whether the rules are kept. It is no test of a relation."""
    if case.broken_rules:
        yield make_pair(RULES, FollowUp("repeat", None, repeat=1, hidden=True), case.record, task)
    for pair in (*case.pairs, *case.hidden):
        if set(pair.broken_rules) - set(case.broken_rules) and pair not in kept:
            yield replace(
                pair, attribute=RULES, follow_up=replace(pair.follow_up, relation=None), rechecks=()
            )


def _is_control(pair: Pair, info: RunInfo) -> bool:
    return pair.perturbation == info.attributes[pair.attribute].control
