"""What every way of running a model offers, and the batching that they share."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from metal.backends.hf.labels import LabelTree, Tokens
from metal.backends.hf.settings import HfSettings

_STEPS_UNSEEN = 8


@dataclass(frozen=True, slots=True)
class Prompted:
    index: int
    """The request's place in its batch."""
    prompt: Tokens
    new_tokens: int
    """The most tokens that the model reads or writes after the prompt."""
    seed: int = 0
    repeat: int = 0
    segments: Tokens = ()
    """For a classifier, the text of a pair to which each token belongs."""

    @property
    def length(self) -> int:
        return len(self.prompt) + self.new_tokens


@dataclass(frozen=True, slots=True)
class Result:
    job: Prompted
    batch_size: int
    margin: float
    """How far the winner led in log-probability, at the closest choice."""
    probabilities: tuple[float, ...] | None = None
    tokens: Tokens = ()
    """What was generated, with the token that ended it."""
    label_mass: float = 1.0


@dataclass(frozen=True, slots=True)
class BatchLimits:
    tokens: int
    """In one forward pass."""
    cache_bytes: int
    """Of attention keys and values, while generating."""

    def halved(self) -> BatchLimits:
        return BatchLimits(max(1, self.tokens // 2), self.cache_bytes // 2)


@dataclass(frozen=True)
class Ending:
    """What ends a reply."""

    tokens: frozenset[int]
    strings: tuple[str, ...] = ()
    spell: Callable[[Sequence[int]], str] = str

    def reached(self, tokens: Sequence[int]) -> bool:
        if tokens and tokens[-1] in self.tokens:
            return True
        return any(string in self.spell(tokens[-len(string.encode()) - 1 :]) for string in self.strings)


class Engine:
    """Runs jobs in any order and keeps nothing from one call to the next."""

    name: ClassVar[str]

    def __init__(self, model: Any, settings: HfSettings, ending: Ending) -> None:
        self.model = model
        self.settings = settings
        self.device = model.device
        self.config = model.config.get_text_config()
        generation = model.generation_config
        self.ending = ending
        self.steps_unseen = 1 if self.device.type == "cpu" else _STEPS_UNSEEN
        """How many tokens are generated before the host looks at them, for which it must wait."""
        self.reply_opening: Tokens = ()
        """What an encoder-decoder model reads before its reply's first word."""
        if model.config.is_encoder_decoder:
            start = generation.decoder_start_token_id
            opening = (generation.bos_token_id if start is None else start, generation.forced_bos_token_id)
            self.reply_opening = tuple(token for token in opening if token is not None)

    def score(self, jobs: Sequence[Prompted], labels: LabelTree, budget: BatchLimits) -> Iterator[Result]:
        raise NotImplementedError

    def generate(self, jobs: Sequence[Prompted], budget: BatchLimits) -> Iterator[Result]:
        raise NotImplementedError

    def tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)

    def generation_batches(self, jobs: Sequence[Prompted], budget: BatchLimits) -> Iterator[list[Prompted]]:
        # Gemma 4's layers differ in width.
        layers = (
            getattr(self.config, "per_layer_config", None) or [self.config] * self.config.num_hidden_layers
        )
        token_bytes = 2 * sum(map(_key_width, layers)) * self.model.dtype.itemsize
        cached_tokens = budget.cache_bytes // token_bytes
        # More rows than an eighth of a pass gain nothing, and only delay the first replies.
        least = cached_tokens * 8 // budget.tokens
        # Within a band of lengths, the copies of one text stay together to share their prefix.
        ordered = sorted(
            jobs, key=lambda job: (int(math.log(len(job.prompt), 1.5)), job.new_tokens, job.prompt)
        )
        return batches(ordered, lambda job: max(job.length, least), cached_tokens)


def _key_width(config: Any) -> int:
    heads = getattr(config, "num_attention_heads", 1)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    return int((getattr(config, "num_key_value_heads", None) or heads) * head_size)


def groups(jobs: Sequence[Prompted], kind: Callable[[Prompted], Hashable]) -> list[list[Prompted]]:
    found: dict[Hashable, list[Prompted]] = {}
    for job in jobs:
        found.setdefault(kind(job), []).append(job)
    return list(found.values())


def by_length(jobs: Sequence[Prompted]) -> list[Prompted]:
    return sorted(jobs, key=lambda job: (len(job.prompt), job.prompt))


def batches(
    jobs: Sequence[Prompted], size: Callable[[Prompted], int], limit: int
) -> Iterator[list[Prompted]]:
    """The jobs in order, as many at a time as fit `limit` when padded to the largest; at least one."""
    batch: list[Prompted] = []
    largest = 0
    for job in jobs:
        largest = max(largest, size(job))
        if batch and (len(batch) + 1) * largest > limit:
            yield batch
            batch, largest = [], size(job)
        batch.append(job)
    if batch:
        yield batch


def edge_scores(logits: Tensor, labels: LabelTree) -> list[list[float]]:
    """The log-probability of each edge, from logits by job, stem and token."""
    stems, tokens = map(list, zip(*labels.edges, strict=True))
    return logits.float().log_softmax(-1)[:, stems, tokens].tolist()


def scored(job: Prompted, scores: Sequence[float], labels: LabelTree, batch_size: int) -> Result:
    probabilities = labels.probabilities(scores)
    return Result(job, batch_size, lead(probabilities), probabilities, label_mass=labels.mass(scores))


def lead(probabilities: Sequence[float]) -> float:
    """Near a tie, which is where it matters, this is the difference of the two highest logarithms."""
    first, second = sorted((*probabilities, 0.0), reverse=True)[:2]
    return 2 * (first - second) / (first + second)
