"""What must be known of a run, besides its cases, to weigh and report it. Stored in `run.json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from metal.core.case import AttributeInfo
from metal.core.task import Task


@dataclass
class RunInfo:
    task: Task
    attributes: Mapping[str, AttributeInfo]
    collective_relations: frozenset[str]
    categorical: bool
    free_text: bool
    """These two are the `AnswerKind`'s, kept so that the reports work without its plugin."""
    sampling: Literal["planned", "sequential", "adaptive", "replayed"] = "planned"
    stopped: str | None = None
    """Why the run is incomplete, if it is."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """The first message for each kind of failed call."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The rest of `run.json`: settings, model, counts, tokens and cost."""

    @property
    def model(self) -> str:
        return str(self.facts["model"]["name"])

    @property
    def deterministic(self) -> bool:
        return bool(self.facts["model"]["deterministic"])

    @property
    def settings(self) -> Mapping[str, Any]:
        return dict(self.facts["settings"])

    def limit(self, attribute: str, name: str) -> float | None:
        """A row's gate: its perturbation's, else its attribute's, else `--fail-above`."""
        settings = self.facts.get("settings", {})
        limits = settings.get("gates", {})
        limit: float | None = limits.get(name, limits.get(attribute, settings.get("fail_above")))
        return limit
