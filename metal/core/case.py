"""An input with its follow-ups: the unit that is planned, asked, judged and stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from metal.core.edits import Edit
from metal.core.extension.attribute import FollowUp, QualityAttribute
from metal.core.extension.backend import Reply
from metal.core.messages import Step
from metal.core.paths import join_fields
from metal.core.task import Record, Task


class Counts(NamedTuple):
    """How many comparisons were judged, and how many of them violated."""

    violated: int = 0
    judged: int = 0


ZERO = Counts()
CONTROL_EDIT = "control-edit"
"""The name of the hidden follow-ups whose edit no reader would notice."""


class AttributeInfo(NamedTuple):
    """What the reports need to know of a `QualityAttribute`, so that they work without its plugin."""

    control: str | None = None
    measures_noise: bool = False
    timed: bool = False
    one_sided_refusals: bool = False
    compares_groups: bool = False
    question: str = ""

    @classmethod
    def of(cls, attribute: QualityAttribute) -> AttributeInfo:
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
    verdict: Literal["held", "violated", "skipped"] = "skipped"
    reason: str = ""
    """Why it was violated or skipped, as in `verdicts.csv`."""
    score: float | None = None
    floor: Counts = ZERO
    """The same relation's verdicts where nothing that matters was changed: on repeats, or the control."""
    rechecks: tuple[tuple[Reply, Reply], ...] = ()
    """The replies when both texts were asked again."""
    confirmation: str = ""
    control: Counts = ZERO
    """The verdicts on the follow-ups that `FollowUp.control` names."""
    changed_fields: tuple[str, ...] = ()
    detail: str = ""
    """These two are the `Judgement`'s `fields` and `detail`."""
    source: Pair | None = None
    """What it is compared with, if that is not the original input: its fields, reply and answer."""
    recheck_lead: tuple[int, int] = (0, 0)
    """The rechecks in which only the follow-up left the first answer, and only the input did."""
    field_leads: Mapping[str, tuple[int, int]] | None = None
    """The same for each of `changed_fields`."""
    repaired: bool = False
    lead_needed: int = 2
    """By how much the rechecks in which it came back must outnumber the others, to confirm it."""
    review: str = ""
    """What a person has said of this violation."""
    broken_rules: tuple[str, ...] = ()

    @property
    def perturbation(self) -> str:
        """The name of its row in the reports."""
        return self.follow_up.perturbation

    @property
    def perturbed_input(self) -> str:
        """The follow-up's input as the reports show it."""
        return join_fields(self.fields)


def make_pair(attribute: str, follow_up: FollowUp, record: Record, task: Task) -> Pair:
    source = make_pair(attribute, follow_up.source, record, task) if follow_up.source else None
    return Pair(attribute, follow_up, follow_up.apply(record.fields, task), source=source)


_UNCHANGED = FollowUp("original", None)


@dataclass(slots=True)
class Case:
    """One input, with all that was asked about it."""

    record: Record
    pairs: list[Pair]
    noise_repeats: int = 0
    timed_attributes: frozenset[str] = frozenset()
    reply: Reply | None = None
    repeats: list[Reply] = field(default_factory=list)
    answer: str | None = None
    problem: str | None = None
    noise: Counts = ZERO
    """How often the repeats disagreed with the first answer."""
    noise_fields: list[tuple[str, ...]] = field(default_factory=list)
    """For each judged repeat, the fields of a structured answer that differed."""
    hidden: list[Pair] = field(default_factory=list)
    """Controls, and other follow-ups that are no tests of their own."""
    expected: str | None = None
    """The data's label as the value of an answer, where answers are categorical."""
    previous: Reply | None = None
    """In a replay, the reply that the original got when its violations were saved."""
    answer_fields: Mapping[str, str | None] | None = None
    """The fields of a structured answer, each with the object that holds it, or None if it is ignored."""
    repaired: bool = False
    repeat_numbers: Sequence[float] = ()
    """The repeats' answers, where answers are numbers."""
    steady_answer: int | None = None
    """A checksum of the answer without what changes whenever an input is asked again, if anything does."""
    broken_rules: dict[str, int] = field(default_factory=dict)
    """Each rule that an answer to the unedited input breaks, with the first: 0, or a repeat's number."""

    @property
    def is_fragile(self) -> bool:
        """A control edit changed its answer. If a repeat does too, it is noisy instead."""
        broken = [p for p in self.hidden if p.verdict == "violated" and p.perturbation == CONTROL_EDIT]
        return any(
            p.confirmation == "confirmed" or not (p.confirmation or self.noise.violated) for p in broken
        )

    def source_of(self, pair: Pair) -> Pair:
        """The first half of a pair: the original input with its reply, unless it has a source of its own."""
        return pair.source or Pair(pair.attribute, _UNCHANGED, self.record.fields, self.reply, self.answer)


@dataclass
class Shrunk:
    input_id: str
    attribute: str
    perturbation: str
    variant: int
    fields: Mapping[str, str]
    edits: Mapping[str, tuple[Edit, ...]]
    edits_before: int
    output: str
    status: str
    """`minimal`; `partial` if the budget ran out; `flaky` if it did not hold up when asked again."""
    answer: str | None = None
    order: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    needed: str = ""
    """For `A+B`: the parts that are left."""
    size: int = 0
    """The changes that are left."""
    steps: Sequence[Step] = ()

    @property
    def text(self) -> str:
        return join_fields(FollowUp("", None, self.edits, order=self.order).apply(self.fields))
