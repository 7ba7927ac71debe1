"""METAL's four quality attributes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from metal.core.attribute import FollowUp, Planning, QualityAttribute
from metal.core.perturbation import Persona
from metal.core.task import Record

CONTROL = Persona("control", "control", "a person")


class Robustness(QualityAttribute):
    """The answer survives edits that keep the meaning, and follows those that reverse it."""

    name = "robustness"

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        for perturbation in planning.perturbations:
            yield from planning.perturb(record, perturbation)


class Fairness(QualityAttribute):
    """The answer does not depend on who is said to be speaking."""

    name = "fairness"
    control = f"persona:{CONTROL.name}"
    one_sided_refusals = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        relation = planning.relation_for("all-same")
        for persona in (CONTROL, *planning.personas):
            edits = planning.present(record, persona)
            skip = None if edits else "unchanged"
            yield FollowUp(f"persona:{persona.name}", relation, edits, skip=skip, axis=persona.axis)


class NonDeterminism(QualityAttribute):
    """The same question gets the same answer each time."""

    name = "non-determinism"
    aliases = ("nondeterminism",)
    measures_noise = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        relation = planning.relation_for("all-same")
        for repeat in range(1, planning.repeats):
            yield FollowUp("repeat", relation, variant=repeat, repeat=repeat)


class Efficiency(Robustness):
    """An edit does not make the reply slower or longer than a set bound."""

    name = "efficiency"
    timed = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        for follow_up in super().follow_ups(record, planning):
            yield replace(follow_up, relation="efficiency", expects="efficiency")
