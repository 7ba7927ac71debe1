"""Turns what `--judge` names into a judge."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from metal.core.extension.answer import Encoder
from metal.core.extension.backend import Reply, Request
from metal.core.extension.judge import Judge
from metal.core.settings import Settings
from metal.core.task import Task
from metal.execution.executor import Executor
from metal.execution.usage import model_facts, public_settings
from metal.judges.embedding_judge import EmbeddingJudge
from metal.reporting.console import Terminal
from metal.support.errors import MetalError, suggest

if TYPE_CHECKING:
    from metal.judges.nli_judge import Model

_LOCAL_FIRST = "nli+"
# What a stored run may name: an alias, or a model that is local or at the user's own provider.
_HARMLESS = re.compile(
    r"[\w-]+|(?:nli|hf|llamacpp):.+|(?:openai|anthropic|gemini|azure|vertex):(?!.*(?://|\.\.))\w[\w.:@/-]*"
)


def open_judge(
    settings: Settings, task: Task, encoder: Encoder, executor: Callable[[Any], Executor], terminal: Terminal
) -> Judge:
    """Nothing is loaded until the judge is used. `executor` opens a model that is to judge."""
    spec = settings.judge or "nli"
    if spec != "embedding" and (unused := sorted(task.thresholds.keys() & {"sts", "a_sts"})):
        terminal.warn(f"The threshold {unused[0]} has no effect without --judge embedding.")
    if isinstance(spec, str) and spec.startswith(_LOCAL_FIRST):
        from metal.judges.cascade import Cascade

        model = spec.removeprefix(_LOCAL_FIRST)
        if not model or _is_built_in(model) or model.startswith(_LOCAL_FIRST):
            raise MetalError(f"After {_LOCAL_FIRST}, name a language model, as in --judge {_LOCAL_FIRST}gpt.")
        local = _nli_judge(None, settings, task, terminal)
        return Cascade(local, _llm_judge(replace(settings, judge=model), executor))
    if not _is_built_in(spec):
        return _llm_judge(settings, executor)
    if settings.judge_base_url:
        raise MetalError("--judge-base-url needs a model as the judge, such as --judge openai:MODEL.")
    if spec == "embedding":
        return EmbeddingJudge(encoder, task.thresholds)
    return _nli_judge(str(spec).partition(":")[2] or None, settings, task, terminal)


def _nli_judge(name: str | None, settings: Settings, task: Task, terminal: Terminal) -> Judge:
    from metal.judges.nli_judge import NliJudge
    from metal.reporting.judge_progress import track_judging

    if settings.quiet:
        return NliJudge(name, _load_nli_model, task.language)
    return NliJudge(name, _load_nli_model, task.language, partial(track_judging, terminal))


def stored_judge(settings: Settings, stored: Mapping[str, Any]) -> Any:
    """What `--judge` should be for a stored run, given its judge's facts: it keeps its own unless told."""
    if settings.judge:
        return settings.judge
    spec = str(stored.get("spec", "embedding"))
    # A folder may come from someone else, so it does not get to name code to import or an address.
    if not _HARMLESS.fullmatch(spec.removeprefix(_LOCAL_FIRST)):
        raise MetalError(f"The run was judged by {spec}. Name a judge with --judge.")
    if stored.get("base_url") and not settings.judge_base_url:
        raise MetalError(
            f"The run was judged by {spec} at {stored['base_url']}. "
            "Give the address with --judge-base-url, or name another judge with --judge."
        )
    return spec


def _is_built_in(spec: Any) -> bool:
    return isinstance(spec, str) and (spec == "embedding" or spec.partition(":")[0] == "nli")


@lru_cache(maxsize=2)
def _load_nli_model(name: str) -> Model:
    from metal.backends.encoder.nli_model import NliModel

    return NliModel(name)


def _llm_judge(settings: Settings, open_executor: Callable[[Any], Executor]) -> Judge:
    from metal.judges.llm_judge import LlmJudge

    shown = public_settings(settings)
    # The model is opened on first use, which would be late for a slip in a built-in name.
    is_named = shown["judge"] in settings.models
    if not (is_named or ":" in shown["judge"]) and (
        meant := suggest(shown["judge"], ("nli", "embedding"), list_all=False)
    ):
        raise MetalError(f"Unknown judge '{shown['judge']}'. {meant}")
    used: set[Executor] = set()

    def ask(requests: Sequence[Request]) -> list[Reply]:
        executor = open_executor(settings.judge)
        used.add(executor)
        return executor.ask(requests)

    def facts() -> dict[str, Any]:
        usage = {name: value for executor in used for name, value in model_facts(executor).items()}
        return {"base_url": shown["judge_base_url"], **usage}

    return LlmJudge(shown["judge"], ask, facts)
