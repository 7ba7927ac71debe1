"""The default judge: an NLI model on the sentences that differ, joined with numbers, dates and names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from typing import Any, Protocol

import regex

from metal.core.extension.answer import Judgement
from metal.core.extension.judge import Texts
from metal.judges.batch_judge import BatchJudge, Memo
from metal.judges.comparisons import comparison_of, english_numbers
from metal.judges.languages import inference_languages, with_languages
from metal.judges.rounds import Outcome, Scores, Sentences, run_together
from metal.judges.statements import statements
from metal.support.errors import MetalError

DEFAULT_NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"

Scored = tuple[int, Scores]
Track = Callable[[Iterable[Scored], int], Iterable[Scored]]
"""Passes on a known number of results, and shows the progress."""

_NO_MODEL = Judgement("skipped", "judge-unavailable")
_OTHER_LANGUAGE = Judgement("skipped", "judge-language")
_QUOTED_CHARACTERS = 400


class Model(Protocol):
    @property
    def multilingual(self) -> bool: ...

    def score(self, pairs: Sequence[Sentences]) -> Iterator[Scored]: ...


class NliJudge(BatchJudge):
    works_ahead = True

    def __init__(
        self,
        name: str | None,
        load: Callable[[str], Model],
        language: str | None = None,
        track: Track = lambda results, total: results,
    ) -> None:
        """Without a `name`, each language has its default model. `language` is for texts that show none."""
        super().__init__()
        self.spec = f"nli:{name}" if name else "nli"
        self._name = name
        self._load = load
        self._language = language
        self._track = track
        self._models: dict[str, Model] = {}
        names = [name] if name else [DEFAULT_NLI_MODEL, MULTILINGUAL_MODEL]
        self._scores = {each: Memo(partial(self._score, each)) for each in names}
        self._failures: dict[str, str] = {}
        self._unread = 0

    def check(self, language: str | None) -> None:
        with self._lock:
            try:
                # Whoever names a model may know that the answers are in another language than the inputs.
                self._model(
                    self._name or (DEFAULT_NLI_MODEL if language in (None, "en") else MULTILINGUAL_MODEL)
                )
            except MetalError as error:
                raise MetalError(self._explain(error)) from error

    def decide(self, pairs: Sequence[Texts]) -> list[Judgement]:
        by_model: dict[str, dict[Texts, Texts]] = {}
        for pair in pairs:
            texts = with_languages(pair, self._language)
            # No model knows what a lone emoji or sign says.
            has_words = all(regex.search(r"[\p{L}\p{N}]", text) for text in pair[:2])
            if has_words and (name := self._model_for(set(texts.languages))):
                by_model.setdefault(name, {})[pair] = texts
        verdicts = {}
        for name, group in by_model.items():
            outcomes = run_together(list(map(comparison_of, group.values())), self._scores[name])
            for (pair, texts), outcome in zip(group.items(), outcomes, strict=True):
                verdicts[pair] = _judgement(texts, outcome) if outcome else _NO_MODEL
        self._unread += len(pairs) - len(verdicts)
        return [verdicts.get(pair, _OTHER_LANGUAGE) for pair in pairs]

    def entailment(self, pairs: Sequence[Sentences]) -> list[Scores | None]:
        with self._lock:
            names = {pair: self._model_for(inference_languages(pair, self._language)) for pair in pairs}
            found: dict[Sentences, Scores | None] = {}
            for name, score in self._scores.items():
                group = [pair for pair in names if names[pair] == name]
                found.update(zip(group, score(group), strict=True))
            return [found.get(pair) for pair in pairs]

    def facts(self) -> Mapping[str, Any]:
        warnings = list(dict.fromkeys(self._failures.values()))
        if self._unread:
            warnings.append(
                f"The judge cannot read the language or signs of {self._unread:,} pairs of answers. They "
                "were skipped, which counts against a gate. To judge them: metal evaluate FOLDER --judge gpt"
            )
        models = ", ".join(sorted(self._models)) or self._name or DEFAULT_NLI_MODEL
        return {"spec": self.spec, "model": models, "warnings": warnings}

    def _model_for(self, languages: Set[str | None]) -> str | None:
        if languages == {"en"}:
            return self._name or DEFAULT_NLI_MODEL
        if self._name:
            return self._name if self._model(self._name).multilingual else None
        return MULTILINGUAL_MODEL

    def _model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = self._load(name)
        return self._models[name]

    def _score(self, name: str, pairs: Sequence[Sentences]) -> list[Scores | None]:
        scores: dict[int, Scores] = {}
        if name not in self._failures:
            try:
                scores.update(self._track(self._model(name).score(pairs), len(pairs)))
            except MetalError as error:
                if self._name:
                    raise
                self._failures[name] = self._explain(error)
        return [scores.get(index) for index in range(len(pairs))]

    def _explain(self, error: MetalError) -> str:
        return f"The judge of free text cannot run. {error} Or name a model to judge, as in --judge gpt."


def _judgement(texts: Texts, outcome: Outcome) -> Judgement:
    score = 1 - outcome.chance
    if outcome.chance < 0.5:
        return Judgement("held", score=score)
    if outcome.sentences is None:
        detail = "Little of the first answer is left in the second."
    else:
        first, second = map(_quoted, outcome.sentences, texts.markdown or texts[:2], texts.languages)
        detail = f"“{first}” against “{second}”"
    return Judgement("violated", outcome.reason, score, detail=detail)


def _quoted(sentence: str, reply: str, language: str | None) -> str:
    """The sentence with its numbers as the reply wrote them."""
    written = {english_numbers(each.text, language): each.text for each in statements(reply)}
    text = written.get(sentence, sentence)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
