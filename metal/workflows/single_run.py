"""`metal run` for one model and one source of perturbations."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from metal.core.backend import Ask
from metal.core.case import AttributeInfo, Case
from metal.evaluation.gates import check_gate_names
from metal.execution.asking import fill_replies
from metal.planning.checks import apply_checks
from metal.planning.rewriting import rewrite, stand_in_for_unasked, writable
from metal.plugin_host.checks import select_checks
from metal.plugin_host.models import label_of
from metal.plugin_host.selection import select_tests
from metal.reporting.run_files import file_names
from metal.storage.codec import task_identity
from metal.storage.run_folder import RUN, RunFolder, slug
from metal.support.errors import MetalError
from metal.workflows.outcome import Outcome
from metal.workflows.pipeline import Models, execute, noise_repeats
from metal.workflows.scheduled import spend_budget
from metal.workflows.workspace import Workspace

SELF = "self"


class Run:
    """Checks everything that it can when it is made, so that a mistake costs no call."""

    def __init__(self, workspace: Workspace, target: Any, generator: Any = None) -> None:
        self._workspace, self.target = workspace, target
        self.generator = target if generator == SELF else generator
        settings, self._records = workspace.settings, workspace.records
        attributes, perturbations = select_tests(
            settings, "qa" in workspace.given, workspace.task, workspace.registry
        )
        if settings.perturb_with:
            perturbations = writable(perturbations, settings.perturb)
        timed = any(attribute.timed for attribute in attributes)
        repeats = 0 if settings.strategy else noise_repeats(workspace, target, len(self._records), timed)
        ignored = (
            workspace.models.backend(target).ignores if any(p.scope == "input" for p in perturbations) else ()
        )
        self._planner = workspace.planner(perturbations, repeats, attributes, self._records, ignored)
        self._checks = select_checks(settings, workspace.registry)
        self.attributes = {
            attribute.name: AttributeInfo.of(attribute) for attribute in self._planner.attributes
        }
        self.model_name = label_of(workspace.models.backend(target))
        self.generator_name = (
            "rules" if generator is None else label_of(workspace.models.backend(self.generator))
        )
        known = [
            *workspace.registry.all("attributes"),
            *workspace.registry.all("perturbations"),
            *self._planner.planning.perturbations,
        ]
        check_gate_names(settings.gates, [*self.attributes, "repeat", *(item.name for item in known)])
        if settings.strategy:
            workspace.registry.get("schedulers", settings.strategy)
            if settings.max_calls is None:
                raise MetalError("--strategy spends a fixed budget. Give it with --max-calls.")

    def identity(self) -> dict[str, Any]:
        """All that makes this a different run from another. Budgets, gates and speed do not."""
        workspace, settings, planner = self._workspace, self._workspace.settings, self._planner
        data = hashlib.sha256()
        for record in self._records:
            data.update(ascii((record.id, dict(record.fields), record.label)).encode())
        return {
            "task": task_identity(workspace.task),
            "data": data.hexdigest(),
            "models": [workspace.models.backend(spec).identity() for spec in self._specs],
            "attributes": sorted(self.attributes),
            "perturbations": sorted(perturbation.name for perturbation in planner.planning.perturbations),
            "personas": sorted(persona.identity for persona in planner.planning.personas),
            "plan": [
                settings.profile,
                settings.variants,
                settings.repeats,
                settings.seed,
                planner.noise_repeats,
            ],
            "strategy": settings.strategy,
            **{name: value for name in ("check", "until_sure") if (value := getattr(settings, name))},
        }

    def claim_folder(self) -> RunFolder:
        name = f"{self._workspace.task.name}-{slug(self.model_name)}"
        return self._workspace.claim(RUN, name, self.identity(), file_names(self.attributes))

    def estimate(self) -> None:
        """Go through the plan under `--dry-run`, where the executors only count."""
        models = self._models()
        for cases in self._plan(models):
            fill_replies(cases, self._workspace.task, models.target.ask)

    def execute(self, folder: RunFolder, measured: bool = False) -> Outcome:
        workspace, models = self._workspace, self._models()
        for executor in models.executors:
            executor.ledger.reset()
        info, plan = workspace.run_info(self.attributes), self._plan(models)
        info.facts["data"] = workspace.reading
        if workspace.settings.strategy:
            info.sampling, cases = "adaptive", [case for chunk in plan for case in chunk]
            workspace.terminal.progress.ahead = 0
            spend_budget(workspace, cases, workspace.evaluator(self.attributes), models.target, folder.path)
            plan = iter([cases])
        return execute(workspace, plan, models, folder, info, measured)

    @property
    def _specs(self) -> list[Any]:
        return [self.target] if self.generator is None else [self.target, self.generator]

    def _models(self) -> Models:
        return Models(self.target, *map(self._workspace.executor, self._specs))

    def _plan(self, models: Models) -> Iterator[list[Case]]:
        planner, planning, left = self._planner, self._planner.planning, len(self._records)
        for records in planner.chunks(self._records):
            adapt = None
            if models.generator:
                ask: Ask = models.generator.ask
                ask = stand_in_for_unasked(ask) if self._workspace.settings.dry_run else ask
                adapt = rewrite(records, planning.task, planning.perturbations, planning.variants, ask)
            cases = planner.plan(records, adapt)
            apply_checks(cases, self._checks, self._workspace.judging)
            left -= len(cases)
            asked = sum(not pair.follow_up.skip for case in cases for pair in case.pairs)
            requests = asked + len(cases) * (1 + planner.noise_repeats)
            self._workspace.terminal.progress.ahead = left * requests // len(cases)
            yield cases
