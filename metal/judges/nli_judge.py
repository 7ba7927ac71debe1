"""The default judge: an NLI model on the sentences that differ, joined with numbers, dates and names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from metal.core.extension.answer import Judgement
from metal.core.extension.judge import Texts
from metal.judges.alignment import Alignment, Sentences, align
from metal.judges.batch_judge import BatchJudge, Memo
from metal.judges.conflicts import (
    Scores,
    chance_of_change,
    form_of,
    mostly_lost,
    other_quantity,
    plain_conflict,
    sure_conflict,
    yes_or_no_in_full,
)
from metal.judges.facts import yes_against_no
from metal.judges.units import in_units_of
from metal.language.identify import guess_language
from metal.support.errors import MetalError

DEFAULT_NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"

Scored = tuple[int, Scores]
Track = Callable[[Iterable[Scored], int], Iterable[Scored]]
"""Passes on a known number of results, and shows the progress."""

_NO_MODEL = Judgement("skipped", "judge-unavailable")
_OTHER_LANGUAGE = Judgement("skipped", "judge-language")
_QUOTED_CHARACTERS = 400


class Model(Protocol):
    @property
    def multilingual(self) -> bool: ...

    def score(self, pairs: Sequence[tuple[str, str]]) -> Iterator[Scored]: ...


class NliJudge(BatchJudge):
    def __init__(
        self,
        name: str | None,
        load: Callable[[str], Model],
        language: str | None = None,
        track: Track = lambda results, total: results,
    ) -> None:
        """Without a `name` it is the default model. `language` is assumed where a text shows none."""
        super().__init__()
        self.spec = f"nli:{name}" if name else "nli"
        self._name = name
        self._load = load
        self._language = language
        self._track = track
        self._scores = Memo(self._score)
        self._failure = ""
        self._unread = 0

    def check(self, language: str | None) -> None:
        if self._model is None:
            raise MetalError(self._failure)
        if language not in (None, "en") and not self._model.multilingual:
            raise MetalError(
                f"The inputs are in '{language}', and the judge reads only English. "
                "Name a model to judge, as in --judge gpt."
            )

    def decide(self, pairs: Sequence[Texts]) -> list[Judgement]:
        pairs = [_in_same_units(pair) for pair in pairs]
        aligned = {pair: align(pair) for pair in pairs if self._reads(pair.first, pair.second, pair.question)}
        verdicts = {pair: found for pair in aligned if (found := _without_model(pair, aligned[pair]))}
        undecided = [pair for pair in aligned if pair not in verdicts]
        if undecided and self._model:
            self._scores([way for pair in undecided for way in model_inputs(pair, aligned[pair])])
            verdicts.update((pair, self._weigh(pair, aligned[pair])) for pair in undecided)
        self._unread += len(pairs) - len(aligned)
        return [verdicts.get(pair, _NO_MODEL if pair in aligned else _OTHER_LANGUAGE) for pair in pairs]

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[Scores | None]:
        readable = [pair for pair in pairs if self._reads(*pair)]
        scores = dict(zip(readable, self._scores(readable), strict=True)) if readable and self._model else {}
        return [scores.get(pair) for pair in pairs]

    def facts(self) -> Mapping[str, Any]:
        warnings = [self._failure] if self._failure else []
        if self._unread:
            warnings.append(
                f"The judge reads only English, so {self._unread:,} pairs of answers in another language "
                "were skipped, which counts against a gate. To judge them: "
                "metal evaluate FOLDER --judge gpt"
            )
        return {"spec": self.spec, "model": self._name or DEFAULT_NLI_MODEL, "warnings": warnings}

    @cached_property
    def _model(self) -> Model | None:
        try:
            return self._load(self._name or DEFAULT_NLI_MODEL)
        except MetalError as error:
            if self._name:
                raise
            self._failure = (
                f"The judge of free text cannot run. {error} Or name a model to judge, as in --judge gpt."
            )
            return None

    def _reads(self, first: str, second: str, question: str = "") -> bool:
        languages = set(filter(None, map(guess_language, (first, second)))) or {
            guess_language(question) or self._language or "en"
        }
        if languages == {"en"} and all(re.search("[A-Za-z0-9]", text) for text in (first, second)):
            return True
        return bool(self._name and self._model and self._model.multilingual)

    def _score(self, pairs: Sequence[tuple[str, str]]) -> list[Scores]:
        assert self._model is not None
        scores = dict(self._track(self._model.score(pairs), len(pairs)))
        return [scores[index] for index in range(len(pairs))]

    def _weigh(self, texts: Texts, aligned: Alignment) -> Judgement:
        form = form_of(texts, aligned)
        chances = {
            two: chance_of_change(texts, two, self._scores(both_ways(texts, two)), form)
            for two in aligned.pairs
        }
        if aligned.leftover:
            chances[aligned.leftover] = float(sure_conflict(self._scores(both_ways(texts, aligned.leftover))))
        worst = max(chances, key=chances.__getitem__)
        if chances[worst] < 0.5:
            return Judgement("held", score=1 - chances[worst])
        return _violation("meaning-changed", 1 - chances[worst], worst)


def _in_same_units(texts: Texts) -> Texts:
    items = tuple(in_units_of(texts.first, item) for item in texts.second_items)
    return texts._replace(second=in_units_of(texts.first, texts.second), second_items=items)


def _without_model(texts: Texts, aligned: Alignment) -> Judgement | None:
    agree = yes_or_no_in_full(texts)
    if agree:
        return Judgement("held", score=1.0)
    if agree is False or yes_against_no(texts.first, texts.second):
        return _violation("yes-no-changed", 0.0, (texts.first, texts.second))
    if mostly_lost(texts):
        return Judgement(
            "violated", "meaning-changed", 0.0, detail="Little of the first answer is left in the second."
        )
    for two in aligned.pairs:
        if reason := plain_conflict(texts, two):
            return _violation(reason, 0.0, two)
    if quantities := other_quantity(texts):
        return _violation("number-changed", 0.0, quantities)
    return None if aligned.pairs or aligned.leftover else Judgement("held", score=1.0)


def model_inputs(texts: Texts, aligned: Alignment) -> list[Sentences]:
    return [way for two in (*aligned.pairs, aligned.leftover) if two for way in both_ways(texts, two)]


def both_ways(texts: Texts, sentences: Sentences) -> list[Sentences]:
    """Each sentence as the premise of the other, after the question."""
    question = texts.question.strip()
    if question and question[-1] not in "?.!:":
        question += "?"
    first, second = (f"{question} {sentence}".lstrip() for sentence in sentences)
    return [(first, second), (second, first)]


def _violation(reason: str, score: float, sentences: Sentences) -> Judgement:
    first, second = (
        text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…" for text in sentences
    )
    return Judgement("violated", reason, score, detail=f"“{first}” against “{second}”")
