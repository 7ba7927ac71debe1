"""The judge that compares sentence embeddings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.answers.facts import contradiction
from metal.answers.similarity import sts
from metal.core.answer import Encoder, Judgement, verdict
from metal.core.judge import Judge, Texts
from metal.core.thresholds import threshold


class EmbeddingJudge(Judge):
    spec = "embedding"

    def __init__(self, encoder: Encoder, thresholds: Mapping[str, float]) -> None:
        self._encoder, self._least = encoder, threshold(thresholds, "sts")

    def compare(self, pairs: Sequence[Texts]) -> list[Judgement]:
        if texts := {text: None for pair in pairs if pair.first != pair.second for text in pair[:2]}:
            self._encoder(list(texts))
        return [self._compare(pair.first, pair.second) for pair in pairs]

    def _compare(self, first: str, second: str) -> Judgement:
        similarity = sts(first, second, self._encoder)
        return verdict(
            "meaning-changed" if similarity < self._least else contradiction(first, second), similarity
        )
