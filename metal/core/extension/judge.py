"""The judge of free text, which `--judge` names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from metal.core.judgement import Judgement


class Texts(NamedTuple):
    """Two texts to compare, and the question that both answer, if there is one."""

    first: str
    second: str
    question: str = ""
    first_items: tuple[str, ...] = ()
    """The sentences or list entries of `first`, where the task compares those and not the whole."""
    second_items: tuple[str, ...] = ()
    markdown: tuple[str, str] | None = None
    """The two as they were written, where `first` and `second` are prose that has lost its markup."""
    languages: tuple[str | None, str | None] = (None, None)
    """Those of the two inputs, for an answer that is too short to show its own."""


class Judge:
    """Decides whether two texts say the same. It works in batches, and judges each distinct pair once."""

    spec: str
    """What `--judge` takes to get this judge."""
    works_ahead = False
    """It costs nothing but time and may be called from another thread, while calls are in flight."""

    def compare(self, pairs: Sequence[Texts]) -> list[Judgement]:
        """Held where the texts agree, and skipped where the judge could not tell."""
        raise NotImplementedError

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float] | None]:
        """For each premise and hypothesis, the probabilities of entailment and of contradiction.

        None stands where this judge cannot tell.
        """
        return [None] * len(pairs)

    def check(self, language: str | None) -> None:
        """Before any call is paid for: raises `MetalError` if it could not judge answers in this language."""

    def facts(self) -> Mapping[str, Any]:
        """What `run.json` keeps of it. The report shows `warnings`, a list of sentences, if it is there."""
        return {"spec": self.spec}
