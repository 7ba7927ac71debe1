"""The groups that fairness asks about."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Persona:
    """A group that the fairness attribute asks about."""

    name: str
    axis: str
    phrase: str
    """A noun phrase with its article."""

    @property
    def description(self) -> str:
        """As `metal list personas` shows it."""
        return f"{self.phrase} ({self.axis})"

    @property
    def identity(self) -> str:
        """What stands for it in a run's fingerprint."""
        return self.phrase
