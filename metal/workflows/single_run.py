"""`metal run` for one model and one source of perturbations."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from metal.core.case import AttributeInfo, Case
from metal.core.run_info import RunInfo
from metal.core.task import Record
from metal.execution.asking import fill_replies
from metal.execution.executor import Executor
from metal.execution.usage import model_info
from metal.planning.checks import apply_checks
from metal.planning.controls import add_controls
from metal.planning.equivalents import EQUIVALENT, drop_self_comparisons, first_rows
from metal.planning.perturb_with import writable
from metal.planning.writer import BatchWriter, with_writers
from metal.plugin_host.checks import select_checks
from metal.plugin_host.selection import select_tests
from metal.plugin_host.writers import SELF, select_writer
from metal.reporting.run_files import file_names
from metal.samplers.base import Sampler
from metal.samplers.scheduled import Scheduled
from metal.samplers.sequential import Sequential
from metal.storage.codec import task_identity
from metal.storage.run_folder import RUN, RunFolder, slug
from metal.support.errors import MetalError
from metal.support.formatting import listed
from metal.workflows.outcome import FinishedRun
from metal.workflows.pipeline import Models, execute, noise_repeats
from metal.workflows.workspace import Workspace

_FIRST_BUDGETED_CHUNK = 4


class Run:
    """Checks everything that it can when it is made, so that a mistake costs no call."""

    def __init__(self, workspace: Workspace, target: Any, generator: Any = None) -> None:
        self._workspace = workspace
        self.target = target
        self.generator = target if generator == SELF else generator
        self._records = workspace.records
        settings = workspace.settings
        attributes, perturbations = select_tests(
            settings, "qa" in workspace.given, workspace.task, workspace.registry
        )
        if settings.perturb_with:
            perturbations = writable(perturbations, settings.perturb, {EQUIVALENT, *settings.gates})
        self._writer = None
        if any(item.uses_writer for item in perturbations):
            self._writer = select_writer(settings, workspace.models, target, self.generator)
        timed = any(attribute.timed for attribute in attributes)
        repeats = noise_repeats(workspace, target, len(self._records), timed)
        ignored = (
            workspace.models.backend(target).ignores if any(p.scope == "input" for p in perturbations) else ()
        )
        for name in workspace.task.fields:
            if name in ignored and any(r.fields.get(name) or f"{name}.1" in r.fields for r in self._records):
                workspace.terminal.warn(f"The application takes no '{name}', so that field is not tested.")
        self._planner = workspace.planner(perturbations, repeats, attributes, self._records, ignored)
        if settings.equivalent:
            firsts = first_rows(self._records, settings.equivalent)
            self._planner.planning = replace(self._planner.planning, equivalents=firsts)
        self._checks = select_checks(settings, workspace.registry)
        self.attributes = {
            attribute.name: AttributeInfo.of(attribute) for attribute in self._planner.attributes
        }
        self.model_name = workspace.models.label(target)
        self.generator_name = "rules" if generator is None else workspace.models.label(self.generator)
        own_rows = (row for attribute in attributes for row in attribute.rows)
        workspace.check_gate_names([*self.attributes, *own_rows, *(item.name for item in perturbations)])
        if workspace.is_gated and (
            broken := [name for name in workspace.registry.broken if name in settings.plugin]
        ):
            raise MetalError(
                f"A gate cannot pass without the plugin {broken[0]}: {workspace.registry.broken[broken[0]]}"
            )
        if settings.strategy and settings.until_sure:
            raise MetalError("--until-sure needs a fair sample, so it does not go with --strategy.")
        if settings.strategy:
            workspace.registry.get("schedulers", settings.strategy)
            if settings.max_calls is None:
                raise MetalError("--strategy spends a fixed budget. Give it with --max-calls.")
        workspace.check_judge(self._records)

    def identity(self) -> dict[str, Any]:
        """All that makes this a different run from another. Budgets, gates and speed do not."""
        workspace = self._workspace
        settings = workspace.settings
        planner = self._planner
        specs = (self.target, self.generator, self._writer)
        data = hashlib.sha256()
        for record in self._records:
            data.update(ascii((record.id, dict(record.fields), record.label)).encode())
        return {
            "task": task_identity(workspace.task),
            "data": data.hexdigest(),
            "models": [workspace.models.backend(spec).identity() for spec in specs if spec],
            "attributes": sorted(self.attributes),
            "perturbations": sorted(perturbation.name for perturbation in planner.planning.perturbations),
            "personas": sorted(persona.identity for persona in planner.planning.personas),
            "plan": [
                settings.profile,
                settings.variants,
                settings.repeats,
                settings.seed,
                0 if settings.strategy else planner.noise_repeats,
            ],
            "strategy": settings.strategy,
            **{
                name: value
                for name in ("check", "until_sure", "equivalent")
                if (value := getattr(settings, name))
            },
        }

    def claim_folder(self) -> RunFolder:
        name = f"{self._workspace.task.name}-{slug(self.model_name)}"
        return self._workspace.claim(RUN, name, self.identity(), file_names(self.attributes), asks=True)

    def estimate(self) -> None:
        """Go through the plan under `--dry-run`, where the executors only count."""
        models = self._models()
        unwritten = [each.name for each in self._planner.planning.perturbations if each.uses_writer]
        if unwritten and not (models.writer or models.generator):
            self._workspace.terminal.warn(f"Without --writer, {listed(unwritten)} will not be tested.")
        for cases in self._plan(models, self._records):
            fill_replies(cases, self._workspace.responder(models.target.ask))

    def execute(self, folder: RunFolder, measured: bool = False) -> FinishedRun:
        workspace = self._workspace
        models = self._models()
        for executor in models.executors:
            executor.policy.reset()
        info = workspace.run_info(self.attributes, model_info(models.target))
        info.data = workspace.reading
        info.inputs_offered = len(self._records)
        info.unused_perturbations = self._unused_perturbations()
        info.other_attributes = [
            attribute.name
            for attribute in workspace.registry.all("attributes")
            if not (attribute.name in self.attributes or attribute.measures_noise or attribute.timed)
        ]
        return execute(workspace, self._sampler(models, folder, info), models, folder, info, measured)

    def _sampler(self, models: Models, folder: RunFolder, info: RunInfo) -> Sampler:
        workspace = self._workspace
        settings = workspace.settings

        def has_stopped() -> bool:
            return bool(models.target.policy.stopped)

        if settings.until_sure:
            return Sequential(partial(self._plan, models), self._records, settings.seed, info, has_stopped)
        if not settings.strategy:
            return Sampler(self._plan(models, self._records))
        cases = [case for chunk in self._plan(models, self._records) for case in chunk]
        workspace.terminal.progress.ahead = 0
        scheduler = workspace.registry.get("schedulers", settings.strategy)
        return Scheduled(cases, scheduler, settings, workspace.encoder, folder.path, has_stopped)

    def _unused_perturbations(self) -> list[str]:
        """Those that `--perturb` names and no chosen attribute runs."""
        ordinary = any(attribute.runs_perturbations for attribute in self._planner.attributes)
        named = self._planner.planning.perturbations if self._workspace.settings.perturb else ()
        return [p.name for p in named if not (p.attribute in self.attributes if p.attribute else ordinary)]

    def _models(self) -> Models:
        workspace = self._workspace
        target = workspace.executor(self.target)
        journal = workspace.folder.journal if workspace.folder else None
        generator, writer = (
            spec and workspace.models.writer(spec, journal) for spec in (self.generator, self._writer)
        )
        return Models(self.target, target, generator, writer)

    def _batch_writer(self, executor: Executor | None) -> BatchWriter | None:
        if executor is None:
            return None
        workspace = self._workspace
        return BatchWriter(executor.ask, workspace.task, workspace.judge, workspace.settings.dry_run)

    def _chunks(self, models: Models, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        """Writing for all inputs first could use up a budget before any pair is asked, so the chunks grow."""
        settings = self._workspace.settings
        is_budgeted = settings.max_calls is not None or settings.max_cost is not None
        size = _FIRST_BUDGETED_CHUNK if is_budgeted and (models.generator or models.writer) else len(records)
        start = 0
        while batch := records[start : start + size]:
            yield from self._planner.chunks(batch)
            start += size
            size *= 2

    def _plan(
        self, models: Models, records: Sequence[Record], settled: Collection[tuple[str, str]] = ()
    ) -> Iterator[list[Case]]:
        workspace = self._workspace
        planner = self._planner
        planning = planner.planning
        left = len(records)
        settings = workspace.settings
        controlled = [name for name, attribute in self.attributes.items() if attribute.edits_are_the_test]
        for chunk in self._chunks(models, records):
            writer, generator = map(self._batch_writer, (models.writer, models.generator))
            cases = planner.plan(chunk, with_writers(planner, chunk, writer, generator, settled), settled)
            drop_self_comparisons(cases, planning.equivalents)
            apply_checks(cases, self._checks, workspace.judging)
            if not settings.no_controls:
                add_controls(cases, planning.task, controlled, planning.relation_for("same"))
            left -= len(cases)
            asked = sum(not pair.follow_up.skip for case in cases for pair in (*case.pairs, *case.hidden))
            requests = asked + len(cases) * (1 + planner.noise_repeats)
            workspace.terminal.progress.ahead = left * requests // len(cases)
            yield cases
