"""An analysis looks at a run's cases for something that the violation rates do not show."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.evaluation.findings import AnalysisResult, Row


class Analysis:
    """It sees each judged case once, and keeps little of it, since a run may not fit in memory."""

    files: tuple[str, ...] = ()
    """The files that it may write."""
    folder = Path()
    """The run's folder, which is set before `finish`."""

    def __init__(self, info: RunInfo) -> None:
        self.info = info

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return True

    def add(self, case: Case, is_copy: bool) -> None:
        """A copy of an earlier input has the same replies, so it is no further evidence."""
        raise NotImplementedError

    def finish(self, rows: Sequence[Row]) -> AnalysisResult:
        """It leaves the rows as they are, and may be called again after more cases."""
        raise NotImplementedError


def finish_all(analyses: Sequence[Analysis], rows: Sequence[Row]) -> tuple[list[Row], list[AnalysisResult]]:
    """The rows as the analyses have revised them, each in turn, and what else each has found."""
    current = {(row.attribute, row.perturbation): row for row in rows}
    results = []
    for analysis in analyses:
        results.append(analysis.finish(list(current.values())))
        current.update(((row.attribute, row.perturbation), row) for row in results[-1].revised)
    return list(current.values()), results
