"""An input with its follow-ups: the unit that is planned, asked, judged and stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from metal.attribute import FollowUp, QualityAttribute
from metal.backend import Reply
from metal.task import Record, join_fields


class Share(NamedTuple):
    violated: int = 0
    judged: int = 0


NOTHING = Share()


class Traits(NamedTuple):
    """What the reports need to know of a `QualityAttribute`, so that they work without its plugin."""

    control: str | None = None
    measures_noise: bool = False
    timed: bool = False
    one_sided_refusals: bool = False

    @classmethod
    def of(cls, attribute: QualityAttribute) -> Traits:
        return cls(*(getattr(attribute, name) for name in cls._fields))

    @property
    def edits_are_the_test(self) -> bool:
        """As in robustness, where shrinking and the quality of a perturbation make sense."""
        return not (self.control or self.measures_noise or self.timed)


@dataclass(slots=True)
class Pair:
    """An input and one follow-up, with the model's answer to that and the verdict."""

    attribute: str
    follow_up: FollowUp
    fields: Mapping[str, str]
    """The input as the follow-up has it."""
    reply: Reply | None = None
    answer: str | None = None
    verdict: str = "skipped"
    reason: str = ""
    score: float | None = None
    floor: Share = NOTHING
    """The same relation's verdicts where nothing that matters was changed: on repeats, or the control."""
    rechecks: tuple[tuple[Reply, Reply], ...] = ()
    """The replies when both texts were asked again."""
    confirmation: str = ""

    @property
    def perturbation(self) -> str:
        return self.follow_up.perturbation

    @property
    def perturbed_input(self) -> str:
        return join_fields(self.fields)


@dataclass(slots=True)
class Case:
    record: Record
    pairs: list[Pair]
    noise_repeats: int = 0
    timed_attributes: frozenset[str] = frozenset()
    reply: Reply | None = None
    repeats: list[Reply] = field(default_factory=list)
    answer: str | None = None
    problem: str | None = None
    noise: Share = NOTHING
    """How often the repeats disagreed with the first answer."""
