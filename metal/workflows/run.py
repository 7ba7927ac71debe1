"""`metal run` for one model and one source of perturbations."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from metal.case import Case, Traits
from metal.errors import MetalError
from metal.evaluation.gates import check_gate_names
from metal.execution.executor import Executor
from metal.execution.models import label_of
from metal.execution.plan import Ask, Planner, fill_replies
from metal.execution.selection import select_attributes
from metal.inputs.task_file import task_to_data
from metal.perturbation import Perturbation
from metal.reporting.run_files import file_names
from metal.reporting.run_folder import RunFolder, slug
from metal.run_info import KIND, RunInfo
from metal.session import Session
from metal.workflows.asking import Examination, collective_relations, noise_repeats
from metal.workflows.outcome import Outcome

SELF = "self"


class Run:
    """Checks everything that it can when it is made, so that a mistake costs no call."""

    def __init__(self, session: Session, target: Any, generator: Any = None) -> None:
        self._session, self.target = session, target
        self.generator = target if generator == SELF else generator
        settings, self._records = session.settings, session.records
        timed = any(attribute.timed for attribute in select_attributes(settings.qa, session._registry))
        repeats = 0 if settings.strategy else noise_repeats(session, target, len(self._records), timed)
        self._planner = Planner(session, self._perturbations(), repeats)
        self.attributes = {attribute.name: Traits.of(attribute) for attribute in self._planner.attributes}
        self.model_name = label_of(session._backend_for(target))
        self.generator_name = "rules" if generator is None else label_of(session._backend_for(self.generator))
        known = [*session.all("attributes"), *session.all("perturbations"), *self._planner.perturbations]
        check_gate_names(settings.gates, [*self.attributes, "repeat", *(item.name for item in known)])
        if settings.strategy:
            session.get("schedulers", settings.strategy)
            if settings.max_calls is None:
                raise MetalError("--strategy spends a fixed budget. Give it with --max-calls.")

    def identity(self) -> dict[str, Any]:
        """All that makes this a different run from another. Budgets, gates and speed do not."""
        session, settings, planner = self._session, self._session.settings, self._planner
        data = hashlib.sha256()
        for record in self._records:
            data.update(ascii((record.id, dict(record.fields), record.label)).encode())
        return {
            "task": task_to_data(session.task),
            "data": data.hexdigest(),
            "models": [session._backend_for(spec).identity() for spec in self._specs],
            "attributes": sorted(self.attributes),
            "perturbations": sorted(perturbation.name for perturbation in planner.perturbations),
            "personas": sorted(persona.phrase for persona in planner.personas),
            "plan": [
                settings.profile,
                settings.variants,
                settings.repeats,
                settings.seed,
                planner.noise_repeats,
            ],
            "strategy": settings.strategy,
        }

    def claim_folder(self) -> RunFolder:
        name = f"{self._session.task.name}-{slug(self.model_name)}"
        return self._session._claim(KIND, name, self.identity(), file_names(self.attributes))

    def estimate(self) -> None:
        """Go through the plan under `--dry-run`, where the executors only count."""
        for _ in self._answered(self._executors()):
            pass

    def carry_out(self, folder: RunFolder, measured: bool = False) -> Outcome:
        session, executors = self._session, self._executors()
        for executor in executors:
            executor.ledger.start_afresh()
        info = RunInfo(session.task, self.attributes, collective_relations(session))
        examination = Examination(session, folder, info, executors)
        if not session.settings.strategy:
            return examination.carry_out(self._answered(executors), self.target, measured)
        from metal.workflows.scheduled import spend_budget

        info.sampling = "adaptive"
        cases = [case for chunk in self._planned(executors) for case in chunk]
        spend_budget(session, cases, examination.judge, executors[0], folder.path)
        return examination.carry_out([cases], self.target, measured)

    @property
    def _specs(self) -> list[Any]:
        return [self.target] if self.generator is None else [self.target, self.generator]

    def _executors(self) -> list[Executor]:
        return [self._session._executor_for(spec) for spec in self._specs]

    def _perturbations(self) -> list[Perturbation]:
        named = self._session.settings.perturb
        chosen = self._session.perturbations(named)
        if not self._session.settings.perturb_with:
            return chosen
        writable = [perturbation for perturbation in chosen if perturbation.instruction]
        refused = [
            p.name for p in chosen if not p.instruction and (p.name in named or p in named or not writable)
        ]
        if refused:
            raise MetalError(
                f"--perturb-with cannot write {', '.join(refused)}: there is no instruction for a model."
            )
        return writable

    def _answered(self, executors: Sequence[Executor]) -> Iterator[list[Case]]:
        progress, left = self._session._terminal.progress, len(self._records)
        for cases in self._planned(executors):
            left -= len(cases)
            asked = sum(not pair.follow_up.skip for case in cases for pair in case.pairs)
            progress.ahead = left * (asked + len(cases) * (1 + self._planner.noise_repeats)) // len(cases)
            fill_replies(cases, self._session.task, executors[0].ask)
            yield cases

    def _planned(self, executors: Sequence[Executor]) -> Iterator[list[Case]]:
        planner, settings = self._planner, self._session.settings
        for records in planner.chunks(self._records):
            if self.generator is None:
                yield planner.plan(records)
                continue
            from metal.execution.rewriting import rewrite, stand_in_for_unasked

            ask: Ask = stand_in_for_unasked(executors[1].ask) if settings.dry_run else executors[1].ask
            yield planner.plan(
                records, rewrite(records, self._session.task, planner.perturbations, settings.variants, ask)
            )
