"""Turns what `--judge` names into a judge."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from metal.answers.embedding_judge import EmbeddingJudge
from metal.core.answer import Encoder
from metal.core.judge import Judge
from metal.core.settings import Settings
from metal.core.task import Task
from metal.execution.executor import Executor
from metal.reporting.console import Terminal


def open_judge(
    settings: Settings, task: Task, encoder: Encoder, executor: Callable[[Any], Executor], terminal: Terminal
) -> Judge:
    """Nothing is loaded until the judge is used. `executor` opens a model that is to judge."""
    return EmbeddingJudge(encoder, task.thresholds)


def stored_judge(settings: Settings, facts: dict[str, Any]) -> Any:
    """What `--judge` should be for a stored run, given its `run.json`: it keeps its own unless told."""
    return settings.judge or facts.get("judge", {}).get("spec", "embedding")
