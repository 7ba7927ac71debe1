"""What must be known of a run, besides its cases, to weigh and report it. Stored in `run.json`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from metal.core.case import AttributeInfo
from metal.core.extension.answer import AnswerKind
from metal.core.sampling import PLANNED, Sampling
from metal.core.task import Task


@dataclass
class Usage:
    """Tokens and cost cover cached replies too, so a resumed run reports its whole total."""

    calls: int = 0
    """Attempts sent this time, retries included."""
    cached: int = 0
    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    retries: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    largest_batch: int = 1

    def add(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.cost = None if cost is None or self.cost is None else self.cost + cost


@dataclass
class ModelInfo:
    """A model that took part in a run."""

    name: str
    deterministic: bool = False
    spec: str = ""
    """What `--llm` takes to reach it again."""
    target: str = "model"
    identity: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """These three are the `Backend`'s."""
    usage: Usage | None = None


class KindInfo(NamedTuple):
    """What the reports need to know of an `AnswerKind`, so that they work without its plugin."""

    categorical: bool = False
    free_text: bool = False
    numeric: bool = False
    names_fields: bool = False
    traits: Sequence[str] = ()
    needs_judge: bool = False

    @classmethod
    def of(cls, kind: AnswerKind) -> KindInfo:
        return cls(*(getattr(kind, name) for name in cls._fields))


class LeftOut(NamedTuple):
    """What changes whenever an input is asked again, and so was left out of the comparisons."""

    fields: Sequence[str] = ()
    examples: Sequence[str] = ()
    """Of ids and times in a text, each with the word before it."""


class PerturbationInfo(NamedTuple):
    description: str = ""
    family: str = ""


@dataclass
class RunInfo:
    task: Task
    attributes: Mapping[str, AttributeInfo]
    collective_relations: frozenset[str]
    kind: KindInfo
    model: ModelInfo
    settings: dict[str, Any] = field(default_factory=dict)
    """Without secrets."""
    sampling: Sampling = PLANNED
    writer: ModelInfo | None = None
    judge: Mapping[str, Any] = field(default_factory=dict)
    """`Judge.facts`."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """What the inputs were read from."""
    stopped: str | None = None
    """Why the run is incomplete, if it is."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """The first message for each kind of failed call."""
    failed_inputs: dict[str, Any] = field(default_factory=dict)
    pairs: Mapping[str, int] = field(default_factory=dict)
    """The number of inputs, and of pairs by verdict."""
    left_out: LeftOut = field(default_factory=LeftOut)
    perturbations: Mapping[str, PerturbationInfo] = field(default_factory=dict)
    by: Sequence[str] = ()
    """The columns whose values get results of their own."""
    reviews: Mapping[str, int] = field(default_factory=dict)
    """The reviews that the run remembered, by what they say."""
    rules: Mapping[str, str] = field(default_factory=dict)
    """The descriptions of the rules that were checked, by name."""
    unused_perturbations: Sequence[str] = ()
    other_attributes: Sequence[str] = ()
    """Those that look at answers, and that the run left out."""
    inputs_offered: int = 0
    """All the inputs, where the run may have stopped before their end."""
    one_answer_is_usual: bool = False
    versions: Mapping[str, str] = field(default_factory=dict)
    written: str = ""
    format_version: int | None = None
    """These three are those of the stored run that this was read from."""

    def cause_of(self, perturbation: str) -> str:
        """Its family, or else itself."""
        known = self.perturbations.get(perturbation)
        return known.family if known and known.family else perturbation

    def limit(self, attribute: str, name: str) -> float | None:
        """A row's gate: its perturbation's, else its attribute's, else `--fail-above`."""
        limits = self.settings.get("gates", {})
        limit: float | None = limits.get(name, limits.get(attribute, self.settings.get("fail_above")))
        return limit
