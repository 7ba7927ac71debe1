"""What one run of `metal prioritize` found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from metal_prioritize.dataset import Dataset
from metal_prioritize.evaluation import Evaluation
from metal_prioritize.ranking import Ranking
from metal_prioritize.sheets import Feedback


@dataclass(frozen=True)
class Prioritization:
    folder: Path
    dataset: Dataset
    feedback: Feedback
    rankings: Mapping[str, Ranking]
    obstacles: Mapping[str, str]
    evaluation: Evaluation | None
    sheet: Path | None
    sheet_rows: int

    @property
    def lead_method(self) -> str:
        """The method that fills the sheet: the first one named that could rank the pool."""
        return next(iter(self.rankings))
