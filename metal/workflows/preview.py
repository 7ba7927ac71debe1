"""`metal perturb`: the follow-ups that a run would ask about, and why the others cannot be made."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from metal.core.case import Pair
from metal.core.extension.perturbation import Perturbation
from metal.core.paths import join_fields
from metal.core.task import Record, Task
from metal.planning.checks import apply_checks
from metal.planning.writer import BatchWriter, with_writers
from metal.plugin_host.checks import select_checks
from metal.plugin_host.selection import select_attributes, select_perturbations
from metal.plugin_host.writers import select_writer
from metal.support.errors import IncompleteError
from metal.workflows.workspace import Workspace

# Its answer is a label, since some perturbations decline where the answer may repeat the text.
_ANY_TEXT = Task("text", "{text}", labels={"yes": (), "no": ()})


class Preview(NamedTuple):
    input_id: str
    perturbation: str
    variant: int
    input: str
    perturbed_input: str
    reason: str
    """Why there is no perturbed input."""


def preview(workspace: Workspace, text: str | None) -> Iterator[Preview]:
    """For one text, or for the workspace's inputs if there is none."""
    named, registry = workspace.settings.task, workspace.registry
    chosen = select_perturbations(workspace.settings.perturb, named and workspace.task, registry)
    workspace = workspace.with_settings(task=named or _ANY_TEXT)
    task, by_name = workspace.task, {perturbation.name: perturbation for perturbation in chosen}
    records = workspace.records if text is None else [Record("1", {_first_path(task): text})]
    attributes = select_attributes([item.attribute or "robustness" for item in chosen], registry)
    planner = workspace.planner(chosen, attributes=attributes, records=records)
    checks, applied = select_checks(workspace.settings, registry), set()
    spec = workspace.settings.writer and select_writer(workspace.settings, workspace.models)
    executor = (
        workspace.models.writer(spec, None) if spec and any(item.uses_writer for item in chosen) else None
    )
    for chunk in planner.chunks(records):
        writer = BatchWriter(executor.ask, task, workspace.judge) if executor else None
        cases = planner.plan(chunk, with_writers(planner, chunk, writer, None))
        if executor and executor.policy.stopped:
            raise IncompleteError(executor.policy.stopped)
        apply_checks(cases, checks, workspace.judging)
        for case in cases:
            record, made = case.record, {pair.perturbation for pair in case.pairs if not pair.follow_up.skip}
            applied |= made
            for pair in case.pairs:
                name, skip = pair.perturbation, pair.follow_up.skip
                reason = _why_not(skip, by_name.get(name), name in made, record) if skip else ""
                yield Preview(record.id, name, pair.follow_up.variant, record.text, _shown(pair), reason)
    if text is None and (idle := [name for name in by_name if name not in applied]):
        workspace.terminal.warn(f"These applied to no input: {', '.join(idle)}.")


def _first_path(task: Task) -> str:
    name = task.perturbed_fields[0]
    if name == task.messages:
        return f"{name}.1.user"
    return f"{name}.1" if name in task.list_fields else name


def _shown(pair: Pair) -> str:
    if pair.follow_up.skip:
        return ""
    return join_fields({**pair.fields, **dict.fromkeys(pair.follow_up.pending, "(the model's reply)")})


def _why_not(skip: str, perturbation: Perturbation | None, has_variant: bool, record: Record) -> str:
    if perturbation and skip == "unsupported-language":
        known = ", ".join(perturbation.languages) or "the languages that have its wordings"
        return f"it is for {known}, and the text's language is {record.columns['language']}; see --language"
    if skip == "no-writer":
        return "a model has to write it; name one with --writer"
    if skip != "unchanged":
        return skip.replace("-", " ")
    if has_variant:
        return "the text has no further variant"
    return (
        f"it needs {perturbation.needs}"
        if perturbation and perturbation.needs
        else "it found nothing to change"
    )
