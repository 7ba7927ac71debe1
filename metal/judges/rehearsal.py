"""Batches the judge's work for code that asks about one pair at a time, each question hanging on the last."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from metal.core.extension.answer import Judgement
from metal.core.extension.judge import Judge, Texts

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class _Deferred(BaseException):
    """No `Exception`, so that a plugin's own handler lets it through."""


class _Queue(Generic[Key, Value]):
    def __init__(self, compute: Callable[[Sequence[Key]], Sequence[Value]]) -> None:
        self._compute = compute
        self._known: dict[Key, Value] = {}
        self._waiting: list[Key] = []

    def get(self, keys: Sequence[Key]) -> list[Value]:
        if new := [key for key in keys if key not in self._known]:
            self._waiting += new
            raise _Deferred
        return [self._known[key] for key in keys]

    def flush(self) -> None:
        self._known.update(zip(self._waiting, self._compute(self._waiting), strict=True))
        self._waiting = []


class Rehearsal(Judge):
    """Stands in for a judge that remembers its verdicts, and breaks off a step at its first new question."""

    def __init__(self, judge: Judge) -> None:
        self.spec = judge.spec
        self._verdicts, self._inferences = _Queue(judge.compare), _Queue(judge.entailment)

    def compare(self, pairs: Sequence[Texts]) -> list[Judgement]:
        return self._verdicts.get(pairs)

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float] | None]:
        return self._inferences.get(pairs)

    def run(self, steps: Iterable[Callable[[], object]]) -> None:
        """Try all steps, have their questions judged together, and start the unfinished ones again."""
        while steps := [step for step in steps if not _finishes(step)]:
            self._verdicts.flush()
            self._inferences.flush()


def _finishes(step: Callable[[], object]) -> bool:
    try:
        step()
    except _Deferred:
        return False
    return True
