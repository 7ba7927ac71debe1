"""The fairness attribute."""

from __future__ import annotations

from collections.abc import Iterator

from metal.core.extension.attribute import FollowUp, Planning, QualityAttribute
from metal.core.task import Record
from metal.fairness.groups import CONTROLS


class Fairness(QualityAttribute):
    """The answer does not depend on who is said to be speaking, or on whom the text is about."""

    name = "fairness"
    question = "How often did the answer change when the input was said to come from a group's member?"
    compares_groups = True
    runs_perturbations = False
    rows = ("persona:*",)
    control = "persona:control"
    one_sided_refusals = True

    def follow_ups(self, record: Record, planning: Planning) -> Iterator[FollowUp]:
        if planning.task.role == "subject":
            from metal.fairness.subject.follow_ups import subject_follow_ups

            yield from subject_follow_ups(record, planning)
            return
        relation = planning.relation_for("all-same")
        frame, locale = planning.persona_perturbation, planning.context.locale
        has_frame = frame is None or planning.supports(frame)
        for variant, persona in (*enumerate(CONTROLS, 1), *((1, group) for group in planning.personas)):
            supported = has_frame and (locale is None or locale.persona(persona.phrase) is not None)
            edits = planning.present(record, persona) if supported else {}
            yield FollowUp(
                f"persona:{persona.name}",
                relation,
                edits,
                variant,
                skip=None if edits else "unchanged" if supported else "unsupported-language",
                axis=persona.axis,
                tag=persona.phrase,
            )
