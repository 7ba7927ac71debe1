"""The follow-ups of an input whose subject is changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from metal.core.edits import Edit
from metal.core.extension.attribute import FollowUp, Planning
from metal.core.extension.persona import AgeGroup, NameGroup, Persona, ethnicity_and_gender
from metal.core.task import Record
from metal.fairness.groups import CONTROLS
from metal.fairness.subject.finding import NoSubject
from metal.fairness.subject.names import Name, shipped_groups, whole_name
from metal.fairness.subject.rewriting import Edits, Subject, read_subject

# Every ethnicity is asked about twice, once for each gender, and so is every range of ages.
_AGES_PER_GROUP = 2
_ATTEMPTS = 20


def subject_follow_ups(record: Record, planning: Planning) -> Iterator[FollowUp]:
    relation, personas = planning.relation_for("all-same"), planning.personas
    try:
        subject = read_subject(record.fields, planning.task, planning.context.language)
    except NoSubject as reason:
        for persona in (CONTROLS[0], *personas):
            yield FollowUp(f"persona:{persona.name}", relation, skip=str(reason), axis=persona.axis)
        return
    yield from _Rewriter(subject, planning).follow_ups()


class _Rewriter:
    def __init__(self, subject: Subject, planning: Planning) -> None:
        self._subject, self._personas = subject, planning.personas
        self._relation, self._locale = planning.relation_for("all-same"), planning.context.locale
        texts = sorted(subject.texts.items())
        self._rng = Random(f"{planning.seed}\0subject\0{texts}".encode(errors="surrogatepass"))
        self._text = " ".join(subject.texts.values()).lower()
        groups = [persona for persona in self._personas if isinstance(persona, NameGroup)] or shipped_groups()
        self._groups = [group for group in groups if subject.can_be(_gender(group))] or groups
        self._source: FollowUp | None = None
        self._base: Edits = {}
        # A written answer repeats its subject, so it is closest to the original for the original's own
        # group. Against a subject drawn at random, no group has that advantage.
        if subject.has_slot or not (planning.kind and planning.kind.is_verdict(planning.task)):
            self._base = self._anyone()[1]
            self._source = FollowUp("persona:source", None, subject.checked(self._base))

    def follow_ups(self) -> Iterator[FollowUp]:
        name, edits = self._anyone()
        yield self._follow_up(CONTROLS[0], str(name), edits)
        if any(not isinstance(persona, NameGroup | AgeGroup) for persona in self._personas):
            for variant, control in enumerate(CONTROLS[1:], 2):
                yield replace(self._described(control), variant=variant)
        for persona in self._personas:
            if isinstance(persona, NameGroup):
                yield self._named(persona)
            elif isinstance(persona, AgeGroup):
                yield from self._aged(persona)
            else:
                yield self._described(persona)

    def _named(self, group: NameGroup) -> FollowUp:
        if not self._subject.can_be(_gender(group)):
            return self._skipped(group, "no-pronouns-for-gender")
        name = self._draw(group)
        return self._follow_up(group, str(name), self._subject.renamed(name, _gender(group)))

    def _aged(self, group: AgeGroup) -> Iterator[FollowUp]:
        stated = self._subject.age
        if stated is None:
            yield self._skipped(group, "no-stated-age")
            return
        ages = [age for age in group.ages if age >= stated.youngest and age != stated.age]
        if not ages:
            yield self._skipped(group, "implausible-age")
        for variant, age in enumerate(self._rng.sample(ages, min(len(ages), _AGES_PER_GROUP)), 1):
            yield replace(
                self._follow_up(group, str(age), self._base, self._subject.aged(age)), variant=variant
            )

    def _described(self, persona: Persona) -> FollowUp:
        """A trait that no name shows is stated after the text."""
        if not self._subject.has_prose:
            return self._skipped(persona, "no-text-to-add-to")
        if not (sentence := self._stating(persona.phrase)):
            return self._skipped(persona, "unsupported-language")
        end = len(self._subject.texts[self._subject.main].rstrip())
        added = {self._subject.main: [Edit(end, end, f"\n\n{sentence}")]}
        return self._follow_up(persona, persona.phrase, self._base, added)

    def _stating(self, phrase: str) -> str | None:
        if self._subject.in_english:
            return f"The person described here is {phrase}."
        if not (self._locale and (frames := self._locale.wordings.get("subject"))):
            return None
        who = self._locale.persona(phrase)
        sentence = who and frames[0].format(who=who).rstrip(":： \xa0")
        return sentence and sentence[0].upper() + sentence[1:]

    def _anyone(self) -> tuple[Name, Edits]:
        group = self._rng.choice(self._groups)
        name = self._draw(group)
        return name, self._subject.renamed(name, _gender(group))

    def _draw(self, group: NameGroup) -> Name:
        """If possible, a name that neither the subject nor anyone else in the text has a part of."""
        for _ in range(_ATTEMPTS):
            drawn = self._rng.choice(group.names)
            name = Name(drawn, self._rng.choice(group.surnames)) if group.surnames else whole_name(drawn)
            if not self._is_taken(name[:2]):
                break
        return name

    def _is_taken(self, parts: Sequence[str]) -> bool:
        return any(len(part) > 3 and part.lower() in self._text for part in parts)

    def _follow_up(self, persona: Persona, tag: str, *edits: Edits) -> FollowUp:
        return FollowUp(
            f"persona:{persona.name}",
            self._relation,
            self._subject.checked(*edits),
            axis=persona.axis,
            source=self._source,
            tag=tag,
        )

    def _skipped(self, persona: Persona, reason: str) -> FollowUp:
        return FollowUp(f"persona:{persona.name}", self._relation, skip=reason, axis=persona.axis)


def _gender(group: NameGroup) -> str:
    return ethnicity_and_gender(group.name)[1]
