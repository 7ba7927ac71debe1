"""Runs a sequence classifier on an input's fields. It has no use for the task's prompt."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from metal.backends.hf.batching import LABEL_TIE, Batcher, Outcomes
from metal.backends.hf.engines.engine import BatchLimits, Prompted, Result, batches, by_length, groups, lead
from metal.backends.hf.labels import Tokens
from metal.backends.hf.quiet import quietly
from metal.backends.hf.runner import Limits
from metal.backends.hf.settings import HfSettings
from metal.core.extension.backend import CallError, Reply, Request
from metal.support.errors import MetalError
from metal.support.text import well_formed

_ABBREVIATION_LENGTH = 3
_ONLY_TEXTS = "A classifier reads one text or a pair. It cannot take turns, tools or lists."


class Classifier:
    def __init__(
        self, model: Any, tokenizer: Any, settings: HfSettings, budget: BatchLimits, limits: Limits
    ) -> None:
        if not settings.scores_labels:
            raise MetalError("A classifier writes no text, so it takes no temperature, decode or thinking.")
        self._model, self._tokenizer, self._given = model, tokenizer, settings.labels
        self._classes = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
        self._longest = min(filter(None, (limits.prompt, limits.positions)), default=None)
        self._batcher = Batcher(budget, model.dtype, limits.positions)
        self._labels: dict[tuple[str, ...], list[int]] = {}
        # A classifier on a causal model finds the last token by the padding, and many name none.
        self._pads = model.config.get_text_config().pad_token_id is not None
        if not self._pads:
            model.config.get_text_config().pad_token_id = -1

    def details(self) -> dict[str, Any]:
        missing = [
            word for words, labels in self._labels.items() for n, word in enumerate(words) if n not in labels
        ]
        return {
            "device": str(self._model.device),
            "dtype": str(self._model.dtype).removeprefix("torch."),
            "engine": "classifier",
            "classes": self._classes,
            "batch_tokens": self._batcher.budget.tokens,
            "rechecked_ties": self._batcher.rechecked_ties,
            "warnings": [
                f"The classifier has no class for '{word}', so it never gives that answer."
                for word in missing
            ],
        }

    def answer(self, requests: Sequence[Request]) -> Outcomes:
        return self._batcher.answer(requests, self._answer)

    def _answer(self, requests: Mapping[int, Request]) -> Outcomes:
        jobs = []
        for index, request in requests.items():
            if request.history or request.continuation or request.tools or request.lists:
                raise MetalError(_ONLY_TEXTS)
            if request.choices not in self._labels:
                self._labels[request.choices] = label_of_each_class(
                    self._classes, self._given, request.choices
                )
            try:
                jobs.append(self._job(index, request))
            except CallError as error:
                yield index, error
        for index, outcome in self._batcher.run(jobs, self._classify, LABEL_TIE):
            yield index, outcome if isinstance(outcome, CallError) else self._reply(requests[index], outcome)

    def _job(self, index: int, request: Request) -> Prompted:
        texts = (
            [well_formed(text) for _, text in request.fields if text] if request.fields else [request.prompt]
        )
        if len(texts) > 2:
            names = ", ".join(name for name, text in request.fields if text)
            raise MetalError(f"A classifier reads one text or a pair, and this input has more: {names}.")
        encoded = self._tokenizer(
            *(texts or [""]), split_special_tokens=True, truncation=False, verbose=False
        )
        tokens = tuple(encoded["input_ids"])
        if not tokens:
            raise CallError("empty-prompt", "The input has no tokens.")
        if self._longest is not None and len(tokens) > self._longest:
            raise CallError(
                "too-long", f"The input has {len(tokens)} tokens, and the limit is {self._longest}."
            )
        return Prompted(
            index, tokens, 0, repeat=request.repeat, segments=tuple(encoded.get("token_type_ids", ()))
        )

    @torch.inference_mode()
    def _classify(self, jobs: Sequence[Prompted], budget: BatchLimits) -> Iterator[Result]:
        for group in groups(jobs, lambda job: 0 if self._pads else job.length):
            for batch in batches(by_length(group), lambda job: job.length, budget.tokens):
                width = batch[-1].length
                padding = self._model.config.get_text_config().pad_token_id
                inputs = {
                    "input_ids": self._padded([job.prompt for job in batch], width, padding),
                    "attention_mask": self._padded([(1,) * job.length for job in batch], width, 0),
                }
                if any(job.segments for job in batch):
                    inputs["token_type_ids"] = self._padded([job.segments for job in batch], width, 0)
                with quietly():
                    rows = self._model(**inputs).logits.cpu().double().softmax(-1).tolist()
                for job, row in zip(batch, rows, strict=True):
                    yield Result(job, len(batch), lead(row), tuple(row))

    def _padded(self, rows: Sequence[Tokens], width: int, padding: int) -> torch.Tensor:
        # XLNet reads its answer from the last column, so it must be padded on the left.
        left = self._model.config.model_type == "xlnet"
        fills = [(padding,) * (width - len(row)) for row in rows]
        padded = [fill + row if left else row + fill for row, fill in zip(rows, fills, strict=True)]
        return torch.tensor(padded, device=self._model.device)

    def _reply(self, request: Request, result: Result) -> Reply:
        probabilities = [0.0] * len(request.choices)
        for label, probability in zip(self._labels[request.choices], result.probabilities or (), strict=True):
            probabilities[label] += probability
        return Reply(
            request.choices[probabilities.index(max(probabilities))],
            input_tokens=result.job.length,
            output_tokens=0,
            probabilities=tuple(probabilities),
            batch_size=result.batch_size,
        )


def label_of_each_class(classes: Sequence[str], given: Sequence[str], choices: Sequence[str]) -> list[int]:
    """Each class's place in `choices`, by its own name or by the name that `--param labels` gives it."""
    shown = ", ".join(classes)
    if not choices:
        raise MetalError(f"This model is a classifier ({shown}), so it needs a task whose answer is a label.")
    if given and len(given) != len(classes):
        raise MetalError(
            f"--param labels names {len(given)} classes, and the model has {len(classes)}: {shown}."
        )
    names = given or classes
    matches = [_matching(name, choices) for name in names]
    if unmatched := [name for name, found in zip(names, matches, strict=True) if len(found) != 1]:
        # No real labels here: pasted in the wrong order, they would invert every answer unseen.
        example = ",".join(["LABEL"] * len(classes))
        raise MetalError(
            f"The classifier's classes are {shown}, and the task's labels are {', '.join(choices)}. "
            f"'{unmatched[0]}' is not one of those. Give the task's label for each class, "
            f"in the classes' order: --param labels={example}"
        )
    labels = [found[0] for found in matches]
    if len(set(labels)) < 2:
        raise MetalError(f"Every class stands for '{choices[labels[0]]}', so the answer could never change.")
    return labels


def _matching(name: str, choices: Sequence[str]) -> list[int]:
    """Case and punctuation do not count, `not` is `non`, and `NEG` may stand for `negative`."""
    if name in choices:
        return [choices.index(name)]
    name, words = _plain(name), [_plain(word) for word in choices]
    if name in words or len(name) != _ABBREVIATION_LENGTH:
        return [index for index, word in enumerate(words) if word == name]
    return [index for index, word in enumerate(words) if word.startswith(name)]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"\Anot(?=[\W_])", "non", name.casefold()))
