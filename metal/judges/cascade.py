"""`--judge nli+SPEC`: the local judge first, and a model for what that does not pass with confidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from metal.core.extension.judge import Judge, Texts
from metal.core.judgement import Judgement
from metal.judges.batch_judge import BatchJudge
from metal.judges.rounds import Scores, Sentences

CONFIDENT = 0.8
"""The least score at which a pair that the local judge passes is not asked about again."""


def is_confident(verdict: Judgement) -> bool:
    return verdict.verdict == "held" and (verdict.score or 0) >= CONFIDENT


class Cascade(BatchJudge):
    def __init__(self, local: Judge, model: Judge) -> None:
        super().__init__()
        self.spec = f"{local.spec}+{model.spec}"
        self._local = local
        self._model = model
        self._passed_on = 0

    def check(self, language: str | None) -> None:
        self._local.check(language)

    def decide(self, pairs: Sequence[Texts]) -> list[Judgement]:
        verdicts = dict(zip(pairs, self._local.compare(pairs), strict=True))
        doubtful = [pair for pair in pairs if not is_confident(verdicts[pair])]
        self._passed_on += len(doubtful)
        for pair, final in zip(doubtful, self._model.compare(doubtful), strict=True):
            # Only the local judge can say which sentences conflict.
            is_upheld = final.verdict == verdicts[pair].verdict == "violated"
            verdicts[pair] = replace(verdicts[pair], score=final.score) if is_upheld else final
        return [verdicts[pair] for pair in pairs]

    def entailment(self, pairs: Sequence[Sentences]) -> list[Scores | None]:
        scores = dict(zip(pairs, self._local.entailment(pairs), strict=True))
        unread = [pair for pair in scores if scores[pair] is None]
        scores.update(zip(unread, self._model.entailment(unread), strict=True))
        return [scores[pair] for pair in pairs]

    def facts(self) -> Mapping[str, Any]:
        local = self._local.facts()["model"]
        return {**self._model.facts(), "spec": self.spec, "local_model": local, "passed_on": self._passed_on}
