"""The fairness attribute."""

from __future__ import annotations

from collections.abc import Iterator

from metal.core.attribute import FollowUp, Planning, QualityAttribute
from metal.core.persona import Persona
from metal.core.task import Record

CONTROL = Persona("control", "control", "a person")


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
