"""Generation, one token at a time, in which a finished sequence leaves the batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from metal.backends.hf.engines.engine import Engine, Prompted, Result

# Settings in a model's generation_config.json that only transformers' own loop applies.
_SPECIAL_RULES = (
    "bad_words_ids",
    "begin_suppress_tokens",
    "encoder_no_repeat_ngram_size",
    "exponential_decay_length_penalty",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "sequence_bias",
    "suppress_tokens",
)


def has_special_rules(model: Any) -> bool:
    return any(getattr(model.generation_config, name, None) for name in _SPECIAL_RULES)


class Chooser:
    """Picks each job's next token from its own logits and seed, so that its batch has no say.

    The choices stay on the device until `settle`, so that the host need not wait for each step.
    """

    def __init__(self, engine: Engine, jobs: Sequence[Prompted]) -> None:
        self._engine = engine
        self._jobs = jobs
        self.rows = list(range(len(jobs)))
        """The job of each row of logits."""
        self.finished = [False] * len(jobs)
        self._penalty = engine.model.generation_config.repetition_penalty or 1.0
        self._seen: Tensor | None = None
        self._unsettled: list[tuple[Tensor, Tensor]] = []
        self._tokens: list[list[int]] = [[] for _ in jobs]
        self._margins: list[list[float]] = [[] for _ in jobs]
        self._generators = [torch.Generator().manual_seed(job.seed) for job in jobs]

    def choose(self, logits: Tensor) -> Tensor:
        scores = logits.float()
        if self._penalty != 1:
            scores = self._penalise_repeats(scores)
        if self._engine.settings.samples:
            scores = self._add_noise(scores, self.rows)
        best, chosen = scores.max(-1, keepdim=True)
        if self._seen is not None:
            self._seen.scatter_(1, chosen, True)
        margins = best[:, 0] - scores.scatter(1, chosen, -torch.inf).amax(-1)
        self._unsettled.append((chosen[:, 0], margins))
        return chosen[:, 0]

    def must_settle(self) -> bool:
        """No row may pass its limit unseen, since the model may have no position beyond it."""
        left = min(self._jobs[row].new_tokens - len(self._tokens[row]) for row in self.rows)
        return len(self._unsettled) >= min(self._engine.steps_unseen, left)

    def settle(self) -> None:
        """Fetches the choices. What a row chose after its end is dropped."""
        tokens, margins = (torch.stack(steps, 1).tolist() for steps in zip(*self._unsettled, strict=True))
        self._unsettled.clear()
        for row, row_tokens, row_margins in zip(self.rows, tokens, margins, strict=True):
            written = self._tokens[row]
            for token, margin in zip(row_tokens, row_margins, strict=True):
                if not self.finished[row]:
                    written.append(token)
                    self._margins[row].append(margin)
                    full = len(written) >= self._jobs[row].new_tokens
                    self.finished[row] = full or self._engine.ending.reached(written)

    def keep(self, order: list[int]) -> None:
        self.rows = [self.rows[place] for place in order]
        if self._seen is not None:
            self._seen = self._seen[order]

    def result(self, row: int) -> Result:
        closest = float(torch.tensor(self._margins[row]).min())  # Unlike min(), it keeps a NaN.
        return Result(self._jobs[row], len(self._jobs), closest, tokens=tuple(self._tokens[row]))

    def _penalise_repeats(self, scores: Tensor) -> Tensor:
        if self._seen is None:
            seen = torch.zeros(scores.shape, dtype=torch.bool)
            for line, job in zip(seen, self._jobs, strict=True):
                line[list(self._engine.reply_opening or job.prompt)] = True
            self._seen = seen.to(scores.device)
        penalised = torch.where(scores < 0, scores * self._penalty, scores / self._penalty)
        return torch.where(self._seen, penalised, scores)

    def _add_noise(self, scores: Tensor, rows: Sequence[int]) -> Tensor:
        """With Gumbel noise added, the highest score is a fair draw from the softmax."""
        settings = self._engine.settings
        scores = scores / settings.temperature
        if 0 < settings.top_k < scores.shape[1]:
            scores = scores.masked_fill(scores < scores.topk(settings.top_k).values[:, -1:], -torch.inf)
        if settings.top_p < 1:
            ordered, order = scores.softmax(-1).sort(descending=True)
            beyond = ordered.cumsum(-1) - ordered >= settings.top_p
            scores = scores.masked_fill(beyond.scatter(1, order, beyond), -torch.inf)
        uniform = torch.stack([torch.rand(scores.shape[1], generator=self._generators[row]) for row in rows])
        return scores - (-uniform.to(scores.device).clamp(min=1e-20).log()).log()


class Cache:
    """What a batch of sequences remembers, each tensor with one row a sequence."""

    def __init__(self, rows: int, capacity: int, length: int = 0) -> None:
        self.rows = rows
        self.length = length
        """The columns of keys and values that are filled."""
        self._capacity = capacity
        self._layers: dict[int, Tensor] = {}
        self._extras: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        return self._extras[name][: self.rows]

    def __setitem__(self, name: str, tensor: Tensor) -> None:
        self._extras[name] = tensor

    def layer(self, layer: int, like: Tensor) -> Tensor:
        """Keys and values by row, kind, head, column and feature; `like` ends in the last three."""
        if layer not in self._layers:
            self._layers[layer] = like.new_empty(self.rows, 2, like.shape[-3], self._capacity, like.shape[-1])
        return self._layers[layer][: self.rows]

    def append(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Adds a column to one layer, and gives all of its keys and values."""
        stored = self.layer(layer, key)[:, :, :, : self.length + 1]
        stored[:, 0, :, -1:] = key
        stored[:, 1, :, -1:] = value
        return stored[:, 0], stored[:, 1]

    def keep(self, rows: Sequence[int]) -> list[int]:
        """Drops the other rows by moving the last ones into the gaps, and gives the new order."""
        kept = set(rows)
        spare = [row for row in rows if row >= len(rows)]
        order = [row if row in kept else spare.pop() for row in range(len(rows))]
        filled = [stored[:, :, :, : self.length] for stored in self._layers.values()]
        if moves := [(target, source) for target, source in enumerate(order) if target != source]:
            targets, sources = torch.tensor(moves, device=filled[0].device).T
            for tensor in (*filled, *self._extras.values()):
                tensor[targets] = tensor[sources]
        self.rows = len(rows)
        return order


def decode(
    chooser: Chooser, logits: Tensor, cache: Cache, step: Callable[[Tensor, Cache], Tensor]
) -> Iterator[Result]:
    """Starts from the first token's logits. `step` reads a token a row and gives the next logits."""
    while True:
        tokens = chooser.choose(logits)
        if chooser.must_settle():
            chooser.settle()
            going = [place for place, row in enumerate(chooser.rows) if not chooser.finished[row]]
            if len(going) < len(chooser.rows):
                yield from (chooser.result(row) for row in chooser.rows if chooser.finished[row])
                if not going:
                    return
                order = cache.keep(going)
                chooser.keep(order)
                tokens = tokens[order]
        logits = step(tokens, cache)
        cache.length += 1
