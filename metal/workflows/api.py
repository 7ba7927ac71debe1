"""`metal.run`: the command of the same name, from Python."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metal.core.extension.backend import Backend
from metal.core.task import Task
from metal.execution.usage import total_usage
from metal.inputs.config import with_config
from metal.reporting.prose.findings import FINDING_COLUMNS
from metal.reporting.prose.models import MODEL_COLUMNS
from metal.reporting.run_files import SUMMARY_COLUMNS, VERDICT_COLUMNS
from metal.reporting.violations_file import VIOLATION_COLUMNS
from metal.storage.csv_file import read_own_csv
from metal.workflows.matrix import Matrix
from metal.workflows.outcome import FinishedRun
from metal.workflows.run import run as run_workflow
from metal.workflows.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

Model = str | Callable[..., Any] | Backend

_WHOLE = ("held", "violated", "skipped", "unreadable", "variant", "inputs", "faults")
_REAL = (
    "rate rate_low rate_high noise p_value confirmed accuracy_before accuracy_after control score severity "
    "shift shift_low shift_high detectable mean selection_rate impact_ratio"
).split()


class Result:
    """What `metal.run` gives. With several models, the tables have `generator` and `target` columns."""

    folder: Path | None
    """Where the files are; None after a dry run."""
    exit_code: int
    """As the command's: 0 done, 1 a gate failed, 3 incomplete or undecided."""
    usage: Mapping[str, Any]
    """`calls`, `cached`, `input_tokens`, `output_tokens` and `cost`; estimates after a dry run."""

    def __init__(self, done: FinishedRun | Matrix | None, usage: Mapping[str, Any]) -> None:
        self._outcomes = done.outcomes if isinstance(done, Matrix) else [done] if done else []
        self._runs = done.runs if isinstance(done, Matrix) else []
        self._candidates = done.candidates if isinstance(done, Matrix) else []
        self.folder = done.folder if done else None
        self.exit_code = done.exit_code if done else 0
        self.usage = usage

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The rows of `summary.csv`."""
        return self._frame("summary.csv", SUMMARY_COLUMNS)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The rows of `verdicts.csv`, with every text exactly as it was."""
        return self._frame("verdicts.csv", VERDICT_COLUMNS)

    @cached_property
    def violations(self) -> pd.DataFrame:
        """The rows of `violations.csv`, the gravest first."""
        return self._frame("violations.csv", VIOLATION_COLUMNS)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """The rows of `findings.csv`: one for each cause, the gravest first."""
        return self._frame("findings.csv", FINDING_COLUMNS)

    @cached_property
    def models(self) -> pd.DataFrame:
        """The rows of `models.csv`, the best first; none unless several models were tested."""
        import pandas as pd

        return pd.DataFrame([each.row() for each in self._candidates], columns=MODEL_COLUMNS)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The rows of `effects.csv`; none unless fairness was tested."""
        from metal.fairness.effects.results import COLUMNS

        return self._frame("effects.csv", COLUMNS)

    @property
    def warnings(self) -> list[str]:
        """Reasons to distrust the rates."""
        return [warning for outcome in self._outcomes for warning in outcome.findings.warnings]

    def __repr__(self) -> str:
        lines = [f"{outcome.findings.model}: {outcome.findings.headline}" for outcome in self._outcomes]
        return (
            "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)]) or f"Dry run: {self.usage}"
        )

    def _frame(self, file: str, columns: Sequence[str]) -> pd.DataFrame:
        import pandas as pd

        paths = [outcome.folder / file for outcome in self._outcomes]
        frames = [pd.DataFrame(read_own_csv(p) if p.exists() else [], columns=list(columns)) for p in paths]
        for frame, run in zip(frames, self._runs, strict=False):
            frame["generator"] = run.generator_name
            frame["target"] = run.model_name
        frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=list(columns))
        for name in columns:
            if name in (*_WHOLE, *_REAL):
                numbers = pd.to_numeric(frame[name], errors="coerce")
                frame[name] = numbers.astype(int if name in _WHOLE and numbers.notna().all() else float)
            elif name in ("biased", "fragile"):
                frame[name] = frame[name] == "true"
        return frame


def run(
    task: str | os.PathLike[str] | Task | None = None,
    llm: Model | Sequence[Model] | None = None,
    data: Any = None,
    **settings: Any,
) -> Result:
    """Test a model, as `metal run` does. It also works inside a running event loop.

    `llm` is what `--llm` takes, or a function, sync or async. `data` is a file, a DataFrame, or a list
    of texts or of dicts. Any flag is a keyword: `perturb="typo,leet"`, `shrink=True`, `fail_above=0.05`.
    Without `out`, the files go to a temporary folder that lasts as long as the result.

    Raises `MetalError` for bad input, and `IncompleteError` if the run stops before its first reply.
    """
    config = settings.pop("config", None)
    given = with_config({"task": task, "llm": llm, "data": data, **settings}, config)
    scratch = None if given.get("out") or given.get("dry_run") else tempfile.mkdtemp(prefix="metal-")
    with Workspace({**given, "out": given.get("out") or scratch}) as workspace:
        try:
            done = run_workflow(workspace)
        except BaseException:
            if scratch:
                shutil.rmtree(scratch, ignore_errors=True)
            raise
        result = Result(done, total_usage(workspace.models.executors))
        if scratch:
            weakref.finalize(result, shutil.rmtree, scratch, ignore_errors=True)
        for warning in result.warnings:
            workspace.terminal.warn(warning)
    return result
