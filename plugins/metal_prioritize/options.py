"""The options that `metal prioritize` adds to the shared ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Options:
    probs: str | None = None
    method: Sequence[str] = ("auto",)
    budget: int | None = None
    labels: Sequence[str] = ()
    class_prior: str | None = None
    train: str | None = None
    confidence: Literal["auto", "stated", "one-shot", "votes"] = "auto"
    mucs: bool = False
    mutants: int | None = None
    steps: int | None = None
    operators: Sequence[str] = ()

    @property
    def wants_mutants(self) -> bool:
        return bool(self.mucs or self.mutants or self.steps or self.operators or self.confidence == "votes")
