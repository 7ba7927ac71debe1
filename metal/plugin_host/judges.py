"""Turns what `--judge` names into a judge."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from metal.answers.embedding_judge import EmbeddingJudge
from metal.core.answer import Encoder
from metal.core.backend import Reply, Request
from metal.core.judge import Judge
from metal.core.settings import Settings
from metal.core.task import Task
from metal.execution.executor import Executor
from metal.execution.usage import model_facts, public_settings
from metal.reporting.console import Terminal
from metal.support.errors import MetalError, suggest

if TYPE_CHECKING:
    from metal.answers.nli_judge import Model

# What a stored run may name: an alias, or a model that is local or at the user's own provider.
_HARMLESS = re.compile(
    r"[\w-]+|(?:nli|hf|llamacpp):.+|(?:openai|anthropic|gemini|azure|vertex):(?!.*(?://|\.\.))\w[\w.:@/-]*"
)


def open_judge(
    settings: Settings, task: Task, encoder: Encoder, executor: Callable[[Any], Executor], terminal: Terminal
) -> Judge:
    """Nothing is loaded until the judge is used. `executor` opens a model that is to judge."""
    spec = settings.judge or ("embedding" if _asks_for_embeddings(settings, task.thresholds) else "nli")
    embedding = EmbeddingJudge(encoder, task.thresholds)
    if not _is_built_in(spec):
        return _llm_judge(settings, executor)
    if settings.judge_base_url:
        raise MetalError("--judge-base-url needs a model as the judge, such as --judge openai:MODEL.")
    if spec == "embedding":
        return embedding
    from metal.answers.nli_judge import NliJudge
    from metal.reporting.judge_progress import track_judging

    name = str(spec).partition(":")[2] or None
    if settings.quiet:
        return NliJudge(name, _load_nli_model, embedding, settings.language)
    return NliJudge(name, _load_nli_model, embedding, settings.language, partial(track_judging, terminal))


def stored_judge(settings: Settings, facts: dict[str, Any]) -> Any:
    """What `--judge` should be for a stored run, given its `run.json`: it keeps its own unless told."""
    if settings.judge:
        return settings.judge
    if _asks_for_embeddings(settings, settings.threshold):
        return "embedding"
    stored = facts.get("judge", {})
    spec = str(stored.get("spec", "embedding"))
    # A folder may come from someone else, so it does not get to name code to import or an address.
    if not _HARMLESS.fullmatch(spec):
        raise MetalError(f"The run was judged by {spec}. Name a judge with --judge.")
    if stored.get("base_url") and not settings.judge_base_url:
        raise MetalError(
            f"The run was judged by {spec} at {stored['base_url']}. "
            "Give the address with --judge-base-url, or name another judge with --judge."
        )
    return spec


def _asks_for_embeddings(settings: Settings, thresholds: Mapping[str, float]) -> bool:
    return settings.encoder is not None or "sts" in thresholds or "a_sts" in thresholds


def _is_built_in(spec: Any) -> bool:
    return isinstance(spec, str) and (spec == "embedding" or spec.partition(":")[0] == "nli")


@lru_cache(maxsize=1)
def _load_nli_model(name: str) -> Model:
    from metal.backends.encoder.nli_model import NliModel

    return NliModel(name)


def _llm_judge(settings: Settings, open_executor: Callable[[Any], Executor]) -> Judge:
    from metal.answers.llm_judge import LlmJudge

    shown = public_settings(settings)
    # The model is opened on first use, which would be late for a slip in a built-in name.
    if ":" not in shown["judge"] and (meant := suggest(shown["judge"], ("nli", "embedding"), list_all=False)):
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
