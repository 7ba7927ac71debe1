"""What a command works with: its settings, plugins, inputs, models, folder and terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from metal.backend import Backend, Reply, Request
from metal.errors import IncompleteError, MetalError
from metal.execution.budget import Budget
from metal.execution.cache import ReplyCache, shared_cache_file
from metal.execution.executor import Executor
from metal.execution.models import label_of, open_backend, refuse_shared_address
from metal.execution.selection import select_perturbations, select_task
from metal.perturbation import Perturbation
from metal.registry import Registry
from metal.relation import Encoder
from metal.reporting.console import Terminal
from metal.reporting.run_folder import RunFolder, default_folder, fingerprint, slug
from metal.reporting.usage import model_facts, public_settings, show_estimate
from metal.settings import Settings, checked_settings
from metal.task import Record, Task

if TYPE_CHECKING:
    from metal.case import Pair


class DryRunFinished(Exception):
    """The estimate is printed, and there are no replies to go on with."""


class Session:
    """One command's resources, each made on first use. Takes the settings of `metal.run`."""

    def __init__(self, config: str | Path | None = None, **settings: Any) -> None:
        given = checked_settings(settings)
        if config is not None:
            from metal.inputs.config import read_config

            given = {**read_config(config), **given}
        self.settings = Settings(**given)
        self._given = frozenset(given)
        self._terminal = Terminal(self.settings.quiet, self.settings.json)
        self._budget = Budget(self.settings.max_calls, self.settings.max_cost)
        self._backends: dict[int | str, Backend] = {}
        self._executors: dict[int, Executor] = {}
        self._folder: RunFolder | None = None
        self._failures_shown: set[str] = set()
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._terminal.progress.pause()
        self._resources.close()

    @cached_property
    def task(self) -> Task:
        return select_task(self.settings, self._registry)

    @cached_property
    def records(self) -> list[Record]:
        """The rows of `--data`, or else the task's sample, up to `--limit`."""
        from metal.inputs.records import read_records

        source = self.task.sample if self.settings.data is None else self.settings.data
        if source is None:
            raise MetalError(f"The task '{self.task.name}' has no sample inputs. Give yours with --data.")
        return read_records(source, self.task, self.settings.column)[: self.settings.limit]

    @cached_property
    def encoder(self) -> Encoder:
        """Gives unit vectors. Nothing is loaded until it is called."""
        return lambda texts: self._loaded_encoder(texts)

    @property
    def backend(self) -> Backend:
        return self._backend_for(self._only_model)

    def all(self, kind: str) -> list[Any]:
        """Everything that plugins offer of a kind, as `metal list` names it."""
        return self._registry.all(kind)

    def get(self, kind: str, name: str) -> Any:
        return self._registry.get(kind, name)

    def perturbations(self, names: Sequence[str | Perturbation] = ()) -> list[Perturbation]:
        """By name or group; the default set if none is named. A group gives those that suit the task."""
        task = None if self.settings.task is None and "task" not in vars(self) else self.task
        return select_perturbations(checked_settings({"perturb": names})["perturb"], task, self._registry)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """A reply for each request, cached, retried and within the budget.

        Raises `IncompleteError` if the run has to stop. Under `--dry-run` it ends the command. If a call
        fails on every attempt, its reply has an `error`, and the command will end as incomplete.
        """
        executor = self._executor_for(self._only_model)
        replies = executor.ask(requests)
        self._terminal.progress.pause()
        if self.settings.dry_run:
            self._show_estimate(spot_checks=False)
            raise DryRunFinished
        if executor.ledger.stopped:
            raise IncompleteError(f"{executor.ledger.stopped} Replies are saved; the same command resumes.")
        for reason, message in executor.ledger.first_failures.items():
            if reason not in self._failures_shown:
                self._failures_shown.add(reason)
                self.warn(f"Some calls failed ({reason}): {message}")
        return replies

    def check(self, records: Sequence[Record], perturb: Sequence[str] = ()) -> list[list[Pair]]:
        """Each record's metamorphic pairs, asked and judged."""
        from metal.evaluation.judging import Judge
        from metal.execution.plan import Planner, fill_replies

        planner = Planner(self, self.perturbations(perturb or self.settings.perturb), noise_repeats=0)
        cases = planner.plan(records)
        fill_replies(cases, self.task, self.ask)
        Judge(self).judge(cases)
        return [case.pairs for case in cases]

    def folder(self, kind: str, identity: Any, files: Sequence[str] = ()) -> Path:
        """Claim `--out`, or a folder under `outputs/`, for the run that `identity` describes.

        `identity` is any JSON value that differs between runs that must not replace each other.
        `files` names what the command may write, so that other files there are no obstacle.
        """
        return self._claim(kind, kind, identity, files).path

    def finish(self, facts: Mapping[str, Any], complete: bool = True) -> None:
        """Write `run.json`: the facts, with the settings and, if a model was asked, its usage."""
        if self._folder is None:
            raise RuntimeError("call folder() before finish()")
        used = [model_facts(executor) for executor in self._executors.values()]
        manifest = {"settings": public_settings(self.settings), **(used[0] if used else {}), **facts}
        self._folder.finish(manifest, complete and not self._left_to_retry)

    def say(self, text: str) -> None:
        """Print a result, unless `--quiet` or `--json` is set."""
        self._terminal.say(text)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
        self._terminal.table(header, rows, title)

    def warn(self, text: str) -> None:
        self._terminal.warn(text)

    def print_json(self, data: Any) -> None:
        """Print the command's result if `--json` is set."""
        self._terminal.print_json(data)

    @cached_property
    def _registry(self) -> Registry:
        return Registry(self.settings.plugin, self.warn)

    @cached_property
    def _loaded_encoder(self) -> Encoder:
        from metal.encoder import load_encoder

        return load_encoder(self.settings.encoder)

    @property
    def _left_to_retry(self) -> bool:
        return any(executor.ledger.left_to_retry for executor in self._executors.values())

    @property
    def _only_model(self) -> Any:
        if len(self.settings.llm) != 1:
            raise MetalError("This command takes one --llm.")
        return self.settings.llm[0]

    def _use_task(self, stored: Task) -> None:
        """Work with a stored run's task, unless another is named."""
        if self.settings.task is None:
            self.task = select_task(replace(self.settings, task=stored), self._registry)

    def _backend_for(self, spec: Any) -> Backend:
        key = spec if isinstance(spec, str) else id(spec)
        if key not in self._backends:
            self._backends[key] = open_backend(spec, self.settings, self._registry)
            refuse_shared_address(self._backends.values(), self.settings)
        return self._backends[key]

    def _executor_for(self, spec: Any) -> Executor:
        backend = self._backend_for(spec)
        if id(backend) not in self._executors:
            cache = ReplyCache(self._cache_file(spec))
            self._resources.callback(cache.close)
            executor = self._executors[id(backend)] = Executor(
                backend, label_of(backend), cache, self._budget, self._terminal.progress, self.settings
            )
            self._resources.callback(executor.close)
        return self._executors[id(backend)]

    def _cache_file(self, spec: Any) -> Path | None:
        # A function object's closure and globals can change unseen, so its replies are not reused.
        if callable(spec):
            return None
        if self.settings.no_cache:
            return self._folder.journal if self._folder else None
        return shared_cache_file()

    def _claim(self, kind: str, name: str, identity: Any, files: Sequence[str]) -> RunFolder:
        settings, digest = self.settings, fingerprint(identity)
        uncached = settings.no_cache or any(map(callable, settings.llm))
        path = Path(settings.out) if settings.out else default_folder(slug(name), digest, uncached)
        return self._hold(RunFolder(path, kind, digest, files, settings.overwrite))

    def _hold(self, folder: RunFolder) -> RunFolder:
        self._folder = folder
        self._resources.callback(folder.release)
        return folder

    def _amend(self, **settings: Any) -> None:
        self.settings = replace(self.settings, **settings)

    def _show_estimate(self, spot_checks: bool = True) -> None:
        show_estimate(self._terminal, list(self._executors.values()), self.settings, spot_checks)
