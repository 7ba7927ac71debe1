"""Latency and tokens for the efficiency attribute."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from metal.core.case import Case, Pair
from metal.core.extension.backend import Reply
from metal.evaluation.findings import Latency


@dataclass
class _Samples:
    seconds: array[float] = field(default_factory=lambda: array("d"))
    differences: array[float] = field(default_factory=lambda: array("d"))
    with_tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class LatencyTally:
    def __init__(self) -> None:
        self._samples: dict[str, _Samples] = defaultdict(_Samples)

    def add(self, case: Case, pairs: Sequence[Pair]) -> None:
        original = self._add("original", case.reply)
        for pair in pairs:
            seconds = self._add(pair.perturbation, pair.reply)
            if original is not None and seconds is not None:
                self._samples[pair.perturbation].differences.append(original - seconds)

    def rows(self) -> list[Latency]:
        return [_summarise(name, samples) for name, samples in self._samples.items()]

    def _add(self, name: str, reply: Reply | None) -> float | None:
        if reply is None or reply.latency is None:
            return None
        samples = self._samples[name]
        samples.seconds.append(reply.latency)
        if reply.input_tokens is not None and reply.output_tokens is not None:
            samples.with_tokens += 1
            samples.input_tokens += reply.input_tokens
            samples.output_tokens += reply.output_tokens
        return reply.latency


def _summarise(name: str, samples: _Samples) -> Latency:
    low, median, high = _quartiles(samples.seconds)
    gaps = _quartiles(samples.differences) if samples.differences else None
    return Latency(
        name,
        len(samples.seconds),
        median,
        low,
        high,
        gaps[1] if gaps else None,
        gaps[2] - gaps[0] if gaps else None,
        samples.input_tokens / samples.with_tokens if samples.with_tokens else None,
        samples.output_tokens / samples.with_tokens if samples.with_tokens else None,
    )


def _quartiles(values: Sequence[float]) -> list[float]:
    from statistics import quantiles

    return quantiles(values, method="inclusive") if len(values) > 1 else [values[0]] * 3
