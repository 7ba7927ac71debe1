"""The judge that compares sentence embeddings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.core.extension.answer import Encoder, Judgement, verdict
from metal.core.extension.judge import Judge, Texts
from metal.core.thresholds import threshold
from metal.judges.facts import contradiction
from metal.judges.similarity import aligned_a_sts, sts


class EmbeddingJudge(Judge):
    spec = "embedding"

    def __init__(self, encoder: Encoder, thresholds: Mapping[str, float]) -> None:
        self._encoder, self._thresholds = encoder, thresholds

    def compare(self, pairs: Sequence[Texts]) -> list[Judgement]:
        embedded = {
            text: None
            for pair in pairs
            if pair.first != pair.second
            for text in pair.first_items + pair.second_items or (pair.first, pair.second)
        }
        # A single pair may need fewer of its items, or none.
        if embedded and len(pairs) > 1:
            self._encoder(list(embedded))
        return [self._items(pair) if pair.first_items else self._whole(pair) for pair in pairs]

    def _whole(self, texts: Texts) -> Judgement:
        similarity = sts(texts.first, texts.second, self._encoder)
        if similarity < threshold(self._thresholds, "sts"):
            return verdict("meaning-changed", similarity)
        return verdict(contradiction(texts.first, texts.second), similarity)

    def _items(self, texts: Texts) -> Judgement:
        shift, least = threshold(self._thresholds, "shift"), threshold(self._thresholds, "a_sts")
        similarity = aligned_a_sts(texts.first_items, texts.second_items, self._encoder, shift)
        return verdict("meaning-changed" if similarity < least else "", similarity)
