"""Turns what `--llm` names into a back end, and gives each back end its executor."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from metal.backends.applications.application import Application
from metal.backends.hosted.base import HostedBackend
from metal.backends.hosted.endpoint import origin, read_headers
from metal.backends.hosted.http_backend import HttpBackend
from metal.core.extension.backend import Backend, ModelOptions
from metal.core.settings import Settings
from metal.execution.budget import Budget
from metal.execution.executor import Executor
from metal.execution.retry_policy import Progress
from metal.plugin_host.registry import Registry
from metal.plugin_host.selection import select_task
from metal.storage.cache import ReplyCache, shared_cache_file
from metal.storage.journal import Journal
from metal.support.errors import MetalError, suggest
from metal.support.secrets import expand_parameters


class ModelPool:
    """A command's models. Each is opened once, and they share one budget."""

    def __init__(self, settings: Settings, registry: Registry, progress: Progress, stack: ExitStack) -> None:
        if settings.cache and settings.no_cache:
            raise MetalError("--cache does not go with --no-cache.")
        self._settings = settings
        self._registry = registry
        self._progress = progress
        self._stack = stack
        self._budget = Budget(settings.max_calls, settings.max_cost)
        self._backends: dict[int | str, Backend] = {}
        self._executors: dict[int, Executor] = {}
        self._writers: dict[str, Executor] = {}
        self._judge: Executor | None = None

    @property
    def executors(self) -> list[Executor]:
        return [*self._executors.values(), *self._writers.values()]

    @property
    def judges(self) -> list[Executor]:
        return [self._judge] if self._judge else []

    def backend(self, spec: Any) -> Backend:
        key = spec if isinstance(spec, str) else id(spec)
        if key not in self._backends:
            self._backends[key] = self._open(spec, self._settings)
            unnamed = [backend for name, backend in self._backends.items() if not self._is_named(name)]
            _refuse_shared_secrets(unnamed, self._settings)
        return self._backends[key]

    def label(self, spec: Any) -> str:
        return str(spec) if self._is_named(spec) else label_of(self.backend(spec))

    def judge(self, spec: Any, journal: Path | None) -> Executor:
        """The model that judges. It has an address of its own, and none of the target's parameters."""
        if self._judge is None:
            settings = self._settings
            own = replace(
                settings, llm=(), base_url=settings.judge_base_url, key_env=settings.judge_key_env, header=()
            )
            backend = self._open(spec, own, "--judge-key-env NAME")
            self._judge = self._executor(backend, label_of(backend), self._cache(spec, journal))
        return self._judge

    def executor(self, spec: Any, journal: Path | None, gated: bool = False) -> Executor:
        """`journal` is where an unfinished run keeps the replies that the shared cache may not give it."""
        backend = self.backend(spec)
        if id(backend) not in self._executors:
            if self.asks_afresh(spec, gated) and not (self._settings.no_cache or callable(spec)):
                cache: ReplyCache = Journal(journal, shared_cache_file(), backend.credentials_digest())
            else:
                cache = self._cache(spec, journal, backend.credentials_digest())
            self._executors[id(backend)] = self._executor(backend, self.label(spec), cache)
        return self._executors[id(backend)]

    def writer(self, spec: Any, journal: Path | None) -> Executor:
        """A tested model that also writes is opened again: its rewrites are cached, and counted apart."""
        is_tested = isinstance(spec, str) and spec in self._settings.llm
        if not (is_tested and isinstance(self.backend(spec), HttpBackend | Application)):
            return self.executor(spec, journal)
        if spec not in self._writers:
            backend = self._open(spec, self._settings)
            cache = self._cache(spec, journal, backend.credentials_digest())
            self._writers[spec] = self._executor(backend, f"{self.label(spec)} as writer", cache)
        return self._writers[spec]

    def asks_afresh(self, spec: Any, gated: bool) -> bool:
        """Whether a new run takes no reply from an earlier one. `gated` says that a verdict rests on it."""
        # A function object's closure and globals can change unseen, and it has no name to be cached by.
        if self._settings.no_cache or callable(spec):
            return True
        if self._settings.cache or spec not in self._settings.llm:
            return False
        target = self.backend(spec).target
        return target == "application" or (target == "server" and gated)

    def _cache(self, spec: Any, journal: Path | None, owner: str = "") -> ReplyCache:
        if callable(spec):
            return ReplyCache(None)
        if self._settings.no_cache:
            return Journal(journal, None, owner)
        return ReplyCache(shared_cache_file(), owner)

    def _executor(self, backend: Backend, label: str, cache: ReplyCache) -> Executor:
        settings = self._settings
        self._stack.callback(cache.close)
        policy = (settings.retries, settings.concurrency, settings.dry_run)
        executor = Executor(backend, label, cache, self._budget, self._progress, *policy)
        self._stack.callback(executor.close)
        return executor

    def _is_named(self, spec: Any) -> bool:
        return isinstance(spec, str) and spec in self._settings.models

    def _open(self, spec: Any, settings: Settings, key_option: str = "--key-env NAME") -> Backend:
        """`spec` is `NAME:MODEL`, an alias, a named model, a function or a ready back end.

        `--param` and `--cluster` are for the models under test, not for one that only writes or judges.
        """
        under_test = spec in settings.llm
        params = settings.param if under_test else {}
        price = None
        if self._is_named(spec):
            key_option = f'key-env = "NAME" under [models.{spec}]'
            own = Settings(**settings.models[spec])
            [spec] = own.llm
            params = {**own.param, **params}
            price = own.price
        elif under_test or (settings.base_url and not any(map(_is_url, (spec, *settings.llm)))):
            own = settings
        else:
            own = replace(settings, header=(), key_env=None if settings.llm else settings.key_env)
        options = ModelOptions(
            own.base_url,
            expand_parameters(params),
            settings.timeout,
            read_headers(own.header),
            own.key_env,
            key_option,
        )
        backend = _construct(spec, options, self._registry)
        if isinstance(backend, Application) and settings.task is not None:
            backend.task = select_task(settings, self._registry)
            backend.answer_traits = self._registry.get("answers", backend.task.answer).traits
        if price or (settings.price and (under_test or backend.price is None)):
            backend.price = price or settings.price
        if settings.cluster and under_test:
            clusters = self._registry.all("clusters")
            if not clusters:
                raise MetalError("--cluster needs a cluster plugin, and none is installed.")
            backend = clusters[-1].wrap(settings.cluster, backend)
        return backend


def _refuse_shared_secrets(backends: Iterable[Backend], settings: Settings) -> None:
    """One server's key must not go to another."""
    models = [getattr(backend, "wrapped", backend) for backend in backends]
    providers = {model.name: model.url_variable for model in models if isinstance(model, HostedBackend)}
    if settings.base_url and len(providers) > 1:
        first, second = list(providers)[:2]
        raise MetalError(
            f"--base-url cannot serve both {first}: and {second}: models. Give each a [models.NAME] in "
            f"metal.toml, or set {providers[first]} or {providers[second]} instead."
        )
    served = [model for model in models if isinstance(model, HttpBackend)]
    for flag, given in (("--header", attrgetter("headers")), ("--key-env", attrgetter("key_env"))):
        if len({origin(model.url) for model in served if given(model.options)}) > 1:
            raise MetalError(f"{flag} would go to several servers. Give each a [models.NAME] in metal.toml.")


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
        from metal.backends.applications.function import FunctionBackend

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
