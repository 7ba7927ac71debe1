"""METAL's measures of a perturbation: ASR, PerturbationQuality, EFM and Shapley value."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from metal.core.case import Case, Pair
from metal.core.extension.answer import Encoder
from metal.core.run_info import RunInfo
from metal.support.text import sentence_spans

_CASES_PER_BATCH = 100


class Measure(NamedTuple):
    attribute: str
    perturbation: str
    judged: int
    asr: float
    quality: float
    efm: float
    shapley: float


def measure(cases: Iterable[Case], info: RunInfo, encoder: Encoder) -> list[Measure]:
    judged: Counter[tuple[str, str]] = Counter()
    violated: Counter[tuple[str, str]] = Counter()
    quality: dict[tuple[str, str], float] = defaultdict(float)
    shapley: dict[tuple[str, str], float] = defaultdict(float)
    inputs: Counter[str] = Counter()
    stream = iter(cases)
    while batch := list(islice(stream, _CASES_PER_BATCH)):
        compared = [[(pair, *_sentences(case, pair)) for pair in _measurable(case, info)] for case in batch]
        if texts := {s: None for pairs in compared for _, before, after in pairs for s in (*before, *after)}:
            encoder(list(texts))
        for pairs in compared:
            weights: dict[str, dict[str, float]] = defaultdict(dict)
            for pair, before, after in pairs:
                key, broke = (pair.attribute, pair.perturbation), pair.verdict == "violated"
                value = perturbation_quality(before, after, pair.follow_up.expects == "different", encoder)
                judged[key] += 1
                violated[key] += broke
                quality[key] += value
                own = weights[pair.attribute]
                own[pair.perturbation] = max(own.get(pair.perturbation, 0.0), value * broke)
            for attribute, own in weights.items():
                inputs[attribute] += 1
                for name, share in shapley_of_maximum(own).items():
                    shapley[attribute, name] += share
    measures = []
    for key, count in judged.items():
        asr, mean_quality = violated[key] / count, quality[key] / count
        measures.append(
            Measure(*key, count, asr, mean_quality, asr * mean_quality, shapley[key] / inputs[key[0]])
        )
    return measures


def perturbation_quality(
    before: Sequence[str], after: Sequence[str], reverses: bool, encoder: Encoder
) -> float:
    """How well the sentences keep their meaning (or lose it, if they should), less for any that are gone."""
    shared = min(len(before), len(after))
    if not shared:
        return 0.0
    similarity = min(1.0, float((encoder(before[:shared]) * encoder(after[:shared])).sum()) / shared)
    return max(0.0, (1 - similarity if reverses else similarity) * min(1.0, len(after) / len(before)))


def shapley_of_maximum(weights: Mapping[str, float]) -> dict[str, float]:
    """Exact Shapley values where a coalition is worth its largest weight.

    Each step up from one weight to the next is shared equally by the players that reach it, which
    spares the sum over all coalitions.
    """
    shares, share, previous = {}, 0.0, 0.0
    for rank, name in enumerate(sorted(weights, key=weights.__getitem__)):
        share += (weights[name] - previous) / (len(weights) - rank)
        shares[name], previous = share, weights[name]
    return shares


def _measurable(case: Case, info: RunInfo) -> list[Pair]:
    return [
        p for p in case.pairs if p.verdict != "skipped" and info.attributes[p.attribute].edits_are_the_test
    ]


def _sentences(case: Case, pair: Pair) -> tuple[list[str], list[str]]:
    def split(fields: Mapping[str, str]) -> list[str]:
        texts = [fields.get(name, "") for name in pair.follow_up.edits]
        return [text[start:end].lower() for text in texts for start, end in sentence_spans(text)]

    return split(case.record.fields), split(pair.fields)
