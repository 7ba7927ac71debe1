"""`Session`: the public front of a command's workspace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from metal.core.case import AttributeInfo, Pair
from metal.core.extension.answer import Encoder
from metal.core.extension.backend import Backend, Reply, Request
from metal.core.extension.judge import Judge
from metal.core.extension.perturbation import Perturbation
from metal.core.respond import Query
from metal.core.sampling import ADAPTIVE
from metal.core.settings import Settings, checked_settings
from metal.core.task import Record, Task
from metal.inputs.config import with_config
from metal.planning.checks import apply_checks
from metal.planning.controls import add_controls
from metal.plugin_host.checks import select_checks
from metal.plugin_host.selection import select_perturbations
from metal.reporting.plugin_report import show_report, write_report_page
from metal.samplers.base import Sampler
from metal.storage.run_folder import read_manifest, rewriting
from metal.support.errors import IncompleteError, MetalError
from metal.workflows.loop import Loop
from metal.workflows.workspace import Workspace


class DryRunFinished(Exception):
    """The estimate is printed, and there are no replies to go on with."""


class Session:
    """One command's resources, each made on first use. Takes the settings of `metal.run`."""

    def __init__(self, config: str | Path | None = None, **settings: Any) -> None:
        self._workspace = Workspace(with_config(settings, config))
        self._failures_shown: set[str] = set()
        self._loops: dict[bool, Loop] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._workspace.__exit__()

    @property
    def settings(self) -> Settings:
        """The flags and `metal.toml`, checked, with a field for each."""
        return self._workspace.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._workspace.settings = settings

    @property
    def task(self) -> Task:
        """What `--task` names. A command may set one of its own before it reads any input."""
        return self._workspace.task

    @task.setter
    def task(self, task: Task) -> None:
        self._workspace.task = task
        self.settings = replace(self.settings, task=self.settings.task or task)

    @property
    def records(self) -> list[Record]:
        """The rows of `--data`, or else the task's sample, up to `--limit`."""
        return self._workspace.records

    @records.setter
    def records(self, records: list[Record]) -> None:
        self._workspace.records = records

    @property
    def encoder(self) -> Encoder:
        """Gives unit vectors. Nothing is loaded until it is called."""
        return self._workspace.encoder

    @encoder.setter
    def encoder(self, encoder: Encoder) -> None:
        self._workspace.encoder = encoder

    @property
    def judge(self) -> Judge:
        """The judge of free text that `--judge` names. Nothing is loaded until it is used."""
        return self._workspace.judge

    @property
    def backend(self) -> Backend:
        """The model under test. Ask it through `ask`."""
        return self._workspace.models.backend(self._workspace.only_model)

    def all(self, kind: str) -> list[Any]:
        """Everything that plugins offer of a kind, as `metal list` names it."""
        return self._workspace.registry.all(kind)

    def get(self, kind: str, name: str) -> Any:
        """One of `all(kind)`, by name or alias. Raises `MetalError` with a suggestion if there is none."""
        return self._workspace.registry.get(kind, name)

    def perturbations(self, names: Sequence[str | Perturbation] = ()) -> list[Perturbation]:
        """By name or group; the default set if none is named. A group gives those that suit the task."""
        task = None if self.settings.task is None else self.task
        return select_perturbations(
            checked_settings({"perturb": names})["perturb"], task, self._workspace.registry
        )

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """A reply for each request, cached, retried and within the budget.

        Raises `IncompleteError` if the run has to stop. Under `--dry-run` it ends the command. If a call
        fails on every attempt, its reply has an `error`, and the command will end as incomplete.
        """
        executor = self._workspace.executor(self._workspace.only_model)
        replies = executor.ask(requests)
        self._workspace.terminal.progress.pause()
        if self.settings.dry_run:
            self._workspace.show_estimate(rechecks=False)
            raise DryRunFinished
        if executor.policy.stopped:
            raise IncompleteError(f"{executor.policy.stopped} Replies are saved; the same command resumes.")
        # No gate weighs what is missing from a plugin's results, so the exit code has to.
        executor.policy.left_to_retry |= executor.policy.gave_up
        for reason, message in executor.policy.first_failures.items():
            if reason not in self._failures_shown:
                self._failures_shown.add(reason)
                self.warn(f"Some calls failed ({reason}): {message}")
        return replies

    def respond(self, inputs: Sequence[Mapping[str, str]], repeats: int = 1) -> list[Reply]:
        """`repeats` replies to each input in turn, in as many calls as the task's kind of answer takes."""
        queries = [Query(fields, repeat) for fields in inputs for repeat in range(repeats)]
        return self._workspace.responder(self.ask)(queries)

    def check(
        self, records: Sequence[Record], perturb: Sequence[str] = (), recheck: bool = False
    ) -> list[list[Pair]]:
        """Each record's metamorphic pairs, asked and judged.

        With `recheck` they get repeats and controls as in a run, and unless the model is deterministic, each
        violation is asked again for its `confirmation`.
        """
        workspace = self._workspace
        is_noisy = recheck and not self.backend.deterministic
        chosen = self.perturbations(perturb or self.settings.perturb)
        planner = workspace.planner(chosen, noise_repeats=int(is_noisy), records=records)
        attributes = {attribute.name: AttributeInfo.of(attribute) for attribute in planner.attributes}
        workspace.check_judge(records)
        cases = planner.plan(records)
        apply_checks(cases, select_checks(self.settings, workspace.registry), workspace.judging)
        if recheck:
            controlled = [name for name, traits in attributes.items() if traits.edits_are_the_test]
            add_controls(cases, self.task, controlled, planner.planning.relation_for("same"))
        # One loop serves all batches, since it learns what is volatile and how noisy the model is.
        if is_noisy not in self._loops:
            ask_more = self.ask if is_noisy else None
            self._loops[is_noisy] = Loop(
                workspace.evaluator(), attributes, self.ask, ask_more, confirms=True, confirms_all=True
            )
        return [case.pairs for case in self._loops[is_noisy].run(Sampler([cases], ADAPTIVE))]

    def folder(self, kind: str, identity: Any, files: Sequence[str] = ()) -> Path:
        """Claim `--out`, or a folder under `outputs/`, for the run that `identity` describes.

        `identity` is any JSON value that differs between runs that must not replace each other.
        `files` names what the command may write, so that other files there are no obstacle.
        """
        return self._workspace.claim(kind, kind, identity, files).path

    def finish(self, facts: Mapping[str, Any], complete: bool = True) -> None:
        """Write `run.json`: the facts, with the settings and, if a model was asked, its usage."""
        self._workspace.finish(facts, complete)

    def report(self, folder: Path) -> None:
        """Show a finished folder as its `Reporter` reads it, and write its `report.html`."""
        manifest = read_manifest(folder)
        reporter = self.get("reporters", str(manifest.get("kind")))
        if manifest.get("status") == "running":
            raise MetalError(f"The run in {folder} has not finished. Its command resumes it.")
        try:
            report = reporter.read(folder, manifest)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise MetalError(f"The results in {folder} are damaged ({error!r}).") from error
        with rewriting(folder, "report.html", self.warn) as page:
            write_report_page(page, report)
        show_report(self._workspace.terminal, report, page)

    def say(self, text: str) -> None:
        """Print a result, unless `--quiet` or `--json` is set."""
        self._workspace.terminal.say(text)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
        """Print a table, unless `--quiet` or `--json` is set."""
        self._workspace.terminal.table(header, rows, title)

    def warn(self, text: str) -> None:
        """Print a warning on standard error."""
        self._workspace.terminal.warn(text)

    def print_json(self, data: Any) -> None:
        """Print the command's result if `--json` is set."""
        self._workspace.terminal.print_json(data)


def session_of(workspace: Workspace) -> Session:
    session = Session()
    session._workspace = workspace
    return session
