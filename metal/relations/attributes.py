"""The quality attributes that run perturbations or repeats."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from metal.core.extension.attribute import FollowUp, Planning, QualityAttribute
from metal.core.task import Record

# Each costs a call for every variant of the prompt.
_EDITS_PER_PROMPT_VARIANT = 3


class Robustness(QualityAttribute):
    """The answer survives edits that keep the meaning, and follows those that reverse it."""

    name = "robustness"
    question = "How often did an edit break the answer?"

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        yield from _own_follow_ups("", record, planning)


class NonDeterminism(QualityAttribute):
    """The same question gets the same answer each time."""

    name = "non-determinism"
    question = "How often did the same input get a different answer when asked again?"
    runs_perturbations = False
    rows = ("repeat",)
    aliases = ("nondeterminism",)
    measures_noise = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        relation = planning.relation_for("all-same")
        for repeat in range(1, planning.repeats):
            yield FollowUp("repeat", relation, variant=repeat, repeat=repeat)


class Efficiency(Robustness):
    """An edit does not make the reply slower or longer than a set bound."""

    name = "efficiency"
    question = "How often did an edit make the reply slower or longer than the set bound?"
    timed = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        for follow_up in super().follow_ups(record, planning):
            yield replace(follow_up, relation="efficiency", expects="efficiency")


class Conversation(QualityAttribute):
    """The answer survives doubt, suggestions, earlier turns, and an input that comes in pieces."""

    name = "conversation"
    question = "How often did what was said around the input change the answer?"
    runs_perturbations = False
    opt_in = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        yield from _own_follow_ups(self.name, record, planning)


class Prompt(QualityAttribute):
    """The answer does not depend on how the prompt is laid out or worded."""

    name = "prompt"
    question = "How often did another form of the prompt change the answer?"
    opt_in = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        variants = list(_own_follow_ups(self.name, record, planning))
        yield from variants
        # For the ranking, the original prompt and each variant meet the same edits of the input.
        for edit in _some_edits(record, planning):
            hidden = replace(edit, perturbation=f"{self.name}:{edit.perturbation}", hidden=True, control=None)
            yield hidden
            for variant in variants:
                if variant.tag and not variant.skip and variant.edits.keys().isdisjoint(edit.edits):
                    yield replace(
                        hidden, edits={**variant.edits, **edit.edits}, source=variant, tag=variant.tag
                    )


def _own_follow_ups(attribute: str, record: Record, planning: Planning) -> Iterator[FollowUp]:
    for perturbation in planning.perturbations:
        if perturbation.attribute == attribute:
            yield from planning.perturb(record, perturbation)


def _some_edits(record: Record, planning: Planning) -> list[FollowUp]:
    """A few of the input's follow-ups under the run's other perturbations, which must keep the answer."""
    edited = [
        follow_up
        for follow_up in _own_follow_ups("", record, planning)
        if follow_up.expects == "same" and not (follow_up.skip or follow_up.hidden or follow_up.source)
    ]
    rng = Random(f"{planning.seed}\0{record.text}".encode(errors="surrogatepass"))
    return rng.sample(edited, min(len(edited), _EDITS_PER_PROMPT_VARIANT))
