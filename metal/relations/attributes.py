"""The quality attributes that run perturbations or repeats."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from metal.core.attribute import FollowUp, Planning, QualityAttribute
from metal.core.task import Record


class Robustness(QualityAttribute):
    """The answer survives edits that keep the meaning, and follows those that reverse it."""

    name = "robustness"

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        for perturbation in planning.perturbations:
            if not perturbation.attribute:
                yield from planning.perturb(record, perturbation)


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
