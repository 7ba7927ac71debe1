"""Takes planned cases through a model and into a folder: execute, evaluate, report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from metal.backend import Backend
from metal.case import Case
from metal.errors import IncompleteError
from metal.evaluation.confirming import SpotCheck, confirm
from metal.evaluation.judging import Judge
from metal.evaluation.shrinking import Shrinker, Shrunk, can_shrink
from metal.evaluation.tally import Tally
from metal.evaluation.weighing import is_noise_free
from metal.execution.executor import Executor
from metal.execution.plan import default_noise_repeats
from metal.reporting.case_file import CASES, read_cases
from metal.reporting.run_files import case_writer, write_shrunk
from metal.reporting.run_folder import RunFolder
from metal.reporting.usage import model_facts, public_settings
from metal.run_info import RunInfo
from metal.session import Session
from metal.workflows.outcome import Outcome, conclude

_VIOLATIONS_SHRUNK_TOGETHER = 2000


def noise_repeats(session: Session, spec: Any, inputs: int, timed: bool) -> int:
    if session.settings.noise_repeats is not None:
        return session.settings.noise_repeats
    if not session._backend_for(spec).deterministic:
        return default_noise_repeats(inputs)
    # Its answers never vary, but its latency does, which matters once there is a bound on it.
    return int(timed and "latency" in session.task.thresholds)


def collective_relations(session: Session) -> frozenset[str]:
    return frozenset(relation.name for relation in session.all("relations") if relation.collective)


class Examination:
    """One model's run. `executors` holds the model under test, then any that perturbs for it."""

    def __init__(
        self, session: Session, folder: RunFolder, info: RunInfo, executors: Sequence[Executor]
    ) -> None:
        self._session, self._folder, self._info, self._executors = session, folder, info, executors
        self._model = executors[0]
        self.judge = Judge(session, info.attributes)

    def carry_out(self, answered: Iterable[Sequence[Case]], spec: Any, measured: bool = False) -> Outcome:
        """`answered` gives the cases chunk by chunk, with their replies."""
        settings, info, tally = self._session.settings, self._info, Tally(self._info)
        spot_check = SpotCheck(self.judge, self._model.ask_if_affordable, info.attributes)
        with case_writer(self._folder.path, info, tally) as write:
            for cases in answered:
                self.judge.judge(cases)
                if settings.confirm:
                    self._confirm(cases)
                elif not self._model.backend.deterministic:
                    spot_check.check(cases)
                for case in cases:
                    write(case)
            self._refuse_to_replace_results_with_less()
        self._note_facts(spec)
        if settings.shrink and not info.stopped:
            write_shrunk(self._folder.path, self._shrink(noisy=not is_noise_free(tally, info)))
            self._note_facts(spec)
        self._session._terminal.progress.pause()
        return conclude(self._session, self._folder, info, tally, measured)

    def _confirm(self, cases: Sequence[Case]) -> None:
        violations = [
            (case.record, pair)
            for case in cases
            for pair in case.pairs
            if pair.verdict == "violated" and not self._info.attributes[pair.attribute].timed
        ]
        confirm(violations, self.judge, self._model.ask)

    def _shrink(self, noisy: bool) -> Iterator[Shrunk]:
        shrinker = Shrinker(self.judge, self._model.ask, self._session.settings.shrink_calls, noisy)
        violations = (
            (case, pair)
            for case in read_cases(self._folder.path / CASES)
            for pair in case.pairs
            if can_shrink(pair) and self._info.attributes[pair.attribute].edits_are_the_test
        )
        while batch := list(islice(violations, _VIOLATIONS_SHRUNK_TOGETHER)):
            yield from shrinker.shrink(batch)

    def _why_stopped(self) -> str | None:
        for ledger in (executor.ledger for executor in self._executors):
            # An adaptive run is meant to end with its budget.
            if ledger.stopped and not (self._info.sampling == "adaptive" and ledger.out_of_budget):
                return ledger.stopped
            if ledger.left_to_retry:
                return "Some calls failed on every attempt."
        return None

    def _refuse_to_replace_results_with_less(self) -> None:
        stopped = self._why_stopped()
        if stopped and self._folder.was_complete:
            raise IncompleteError(
                f"{stopped} The earlier results in {self._folder.path} are left as they were."
            )
        if self._model.ledger.stopped and not self._model.ledger.usage.replies:
            raise IncompleteError(
                f"{stopped or self._model.ledger.stopped} The same command resumes the run."
            )

    def _note_facts(self, spec: Any) -> None:
        info, settings = self._info, public_settings(self._session.settings)
        info.stopped = self._why_stopped()
        failures = {k: v for executor in self._executors for k, v in executor.ledger.first_failures.items()}
        info.failures = {
            reason: message for reason, message in failures.items() if message not in (info.stopped or "")
        }
        info.facts.update(settings=settings, seed=settings["seed"], **model_facts(self._model))
        typed = settings["llm"][self._session.settings.llm.index(spec)]
        info.facts["model"]["spec"] = self._model.label if isinstance(spec, Backend) else typed
        for generator in self._executors[1:]:
            info.facts["generator"] = model_facts(generator)
