"""Turns what `--llm` names into a back end, and gives each back end its executor."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from metal.backends.application import Application
from metal.backends.endpoint import read_headers
from metal.backends.hosted import HostedBackend, HttpBackend
from metal.core.backend import Backend, ModelOptions
from metal.core.settings import Settings
from metal.execution.budget import Budget
from metal.execution.executor import Executor
from metal.execution.ledger import Progress
from metal.plugin_host.registry import Registry
from metal.plugin_host.selection import select_task
from metal.storage.cache import ReplyCache, shared_cache_file
from metal.support.errors import MetalError, suggest


class ModelPool:
    """A command's models. Each is opened once, and they share one budget."""

    def __init__(self, settings: Settings, registry: Registry, progress: Progress, stack: ExitStack) -> None:
        self._settings, self._registry, self._progress, self._stack = settings, registry, progress, stack
        self._budget = Budget(settings.max_calls, settings.max_cost)
        self._backends: dict[int | str, Backend] = {}
        self._executors: dict[int, Executor] = {}
        self._judge: Executor | None = None

    @property
    def executors(self) -> list[Executor]:
        return list(self._executors.values())

    @property
    def judges(self) -> list[Executor]:
        return [self._judge] if self._judge else []

    def backend(self, spec: Any) -> Backend:
        key = spec if isinstance(spec, str) else id(spec)
        if key not in self._backends:
            backend = _open_backend(spec, self._settings, self._registry)
            _refuse_shared_secrets([*self._backends.values(), backend], self._settings)
            self._backends[key] = backend
        return self._backends[key]

    def judge(self, spec: Any, journal: Path | None) -> Executor:
        """The model that judges. It has an address of its own, and none of the target's parameters."""
        if self._judge is None:
            own = replace(self._settings, llm=(), base_url=self._settings.judge_base_url, header=())
            self._judge = self._executor(_open_backend(spec, own, self._registry), spec, journal)
        return self._judge

    def executor(self, spec: Any, journal: Path | None) -> Executor:
        """`journal` is where replies are saved under `--no-cache`; None keeps them only for this command."""
        return self._executor(self.backend(spec), spec, journal)

    def _executor(self, backend: Backend, spec: Any, journal: Path | None) -> Executor:
        settings = self._settings
        if id(backend) not in self._executors:
            # A function object's closure and globals can change unseen, so its replies are not reused.
            cache = ReplyCache(
                None if callable(spec) else journal if settings.no_cache else shared_cache_file()
            )
            self._stack.callback(cache.close)
            policy = (settings.retries, settings.concurrency, settings.dry_run)
            executor = Executor(backend, label_of(backend), cache, self._budget, self._progress, *policy)
            self._executors[id(backend)] = executor
            self._stack.callback(executor.close)
        return self._executors[id(backend)]


def _open_backend(spec: Any, settings: Settings, registry: Registry) -> Backend:
    """`spec` is `NAME:MODEL`, an alias, a function or a ready back end.

    `--param` and `--cluster` are for the models under test, not for one that only writes perturbations.
    That one gets `--header` only if it is at the same `--base-url`.
    """
    under_test = spec in settings.llm
    beside_target = settings.base_url and not any(map(_is_url, (spec, *settings.llm)))
    headers = read_headers(settings.header) if under_test or beside_target else {}
    options = ModelOptions(settings.base_url, settings.param if under_test else {}, settings.timeout, headers)
    backend = _construct(spec, options, registry)
    if isinstance(backend, Application) and settings.task is not None:
        backend.task = select_task(settings, registry)
    if settings.price and (under_test or backend.price is None):
        backend.price = settings.price
    if settings.cluster and under_test:
        clusters = registry.all("clusters")
        if not clusters:
            raise MetalError("--cluster needs a cluster plugin, and none is installed.")
        backend = clusters[-1].wrap(settings.cluster, backend)
    return backend


def _refuse_shared_secrets(backends: Iterable[Backend], settings: Settings) -> None:
    """One provider's key must not go to an address that was meant for another."""
    models = [getattr(backend, "wrapped", backend) for backend in backends]
    providers = {model.name: model.url_variable for model in models if isinstance(model, HostedBackend)}
    if settings.base_url and len(providers) > 1:
        first, second = list(providers)[:2]
        raise MetalError(
            f"--base-url cannot serve both {first}: and {second}: models. "
            f"Set {providers[first]} or {providers[second]} instead."
        )
    with_headers = [model for model in models if isinstance(model, HttpBackend) and model.options.headers]
    if len({tuple(model.shown_url.split("/")[:3]) for model in with_headers}) > 1:
        raise MetalError("--header would go to several servers. Test each in a command of its own.")


def _is_url(spec: Any) -> bool:
    return isinstance(spec, str) and spec.lower().startswith(("http://", "https://"))


def label_of(backend: Backend) -> str:
    if backend.name == "url":
        return backend.model
    return f"{backend.name}:{backend.model}" if backend.model else backend.name


def _construct(spec: Any, options: ModelOptions, registry: Registry) -> Backend:
    if isinstance(spec, Backend):
        return spec
    if callable(spec):
        from metal.backends.function import FunctionBackend

        return FunctionBackend(getattr(spec, "__name__", type(spec).__name__), options, spec)
    if _is_url(spec):
        spec = f"url:{spec}"
    kinds: list[type[Backend]] = registry.all("backends")
    aliases = {alias: (kind, model) for kind in kinds for alias, model in kind.aliases.items()}
    if str(spec) in aliases:
        kind, model = aliases[spec]
        return kind(model, options)
    name, colon, model = str(spec).partition(":")
    if colon and model:
        named: type[Backend] = registry.get("backends", name)
        return named(model, options)
    raise MetalError(
        f"Unknown model '{spec}'. {suggest(name, aliases)} Any other model is named as BACKEND:MODEL, "
        f"with one of: {', '.join(kind.name for kind in kinds)}."
    )
