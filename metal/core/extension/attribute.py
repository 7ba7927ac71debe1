"""The QualityAttribute extension point: which follow-ups to ask, and which relation judges each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from metal.core.edits import Edit, checked_edits
from metal.core.extension.answer import AnswerKind
from metal.core.extension.persona import Persona
from metal.core.extension.perturbation import Change, Context, Perturbation
from metal.core.follow_up import FollowUp as FollowUp
from metal.core.follow_up import compose, control_name
from metal.core.task import Record, Task
from metal.support.errors import MetalError, blaming


@dataclass(frozen=True)
class Planning:
    """The run's choices, as far as an attribute needs them."""

    task: Task
    perturbations: Sequence[Perturbation]
    context: Context
    """For the input at hand."""
    seed: int = 0
    variants: int = 1
    repeats: int = 5
    personas: Sequence[Persona] = ()
    persona_perturbation: Perturbation | None = None
    kind: AnswerKind | None = None
    """The task's kind of answer."""
    equivalents: Mapping[str, Record] = field(default_factory=dict)
    """`Context.equivalent`, by the input's id."""

    def relation_for(self, expects: str) -> str | None:
        """The relation that checks an expectation on this task's kind of answer."""
        categorical = self.kind.categorical if self.kind else bool(self.task.labels)
        if expects in ("same", "similar"):
            return "equivalence" if categorical else "distance"
        if expects == "all-same":
            return "set-equivalence" if categorical else "set-distance"
        if expects == "different":
            return "discrepancy" if self.task.reversible else None
        return expects

    def supports(self, perturbation: Perturbation) -> bool:
        """Whether it can edit the input at hand in that input's language."""
        language, locale = self.context.language, self.context.locale
        if language is None or not perturbation.wordings:
            return perturbation.supports(language)
        return locale is not None and all(map(locale.wordings.get, perturbation.wordings))

    def perturb(self, record: Record, perturbation: Perturbation) -> Iterator[FollowUp]:
        """One follow-up a variant; those that cannot be made are marked as skipped."""
        if perturbation.steps:
            yield from self._composed(record, perturbation)
            return
        relation = self.relation_for(perturbation.expects)
        supported = self.supports(perturbation)
        if supported and perturbation.scope == "input":
            yield from self._changed(record, perturbation)
            return
        drawn = {
            name: self._draw(record, name, perturbation, self.context, self.variants)
            for name in (self.task.perturbed_paths(record.fields) if supported else ())
        }
        for index in range(self.variants):
            edits = {name: found[index] for name, found in drawn.items() if index < len(found)}
            skip = None if edits else "unchanged" if supported else "unsupported-language"
            yield FollowUp(
                perturbation.name, relation, edits, index + 1, skip=skip, expects=perturbation.expects
            )

    def present(self, record: Record, persona: Persona) -> Mapping[str, tuple[Edit, ...]]:
        """The edits that attribute an input to a persona."""
        if self.persona_perturbation is None:
            raise MetalError("Fairness needs the 'persona' perturbation, which no plugin offers.")
        name = self.task.perturbed_paths(record.fields)[0]
        context = replace(self.context, persona=persona.phrase)
        drawn = self._draw(record, name, self.persona_perturbation, context, 1)
        return {name: drawn[0]} if drawn else {}

    def _draw(
        self, record: Record, name: str, perturbation: Perturbation, context: Context, count: int
    ) -> list[tuple[Edit, ...]]:
        try:
            return perturbation.variants(record.fields.get(name, ""), count, self.seed, context)
        except BaseException:
            # Entering the context manager for every draw would slow the planning of a large run.
            with _blaming(perturbation, record):
                raise

    def _composed(self, record: Record, perturbation: Perturbation) -> list[FollowUp]:
        texts = self.task.texts(record.fields)
        made = [FollowUp("", None)]
        for place, step in enumerate(perturbation.steps):
            planning = replace(self, variants=1) if place else self
            so_far = made
            made = []
            for earlier in so_far:
                if earlier.skip:
                    made.append(earlier)
                    continue
                edited = Record(record.id, replace(earlier, order={}).apply(record.fields, self.task))
                made += (
                    compose(texts, earlier, later)
                    for later in planning.perturb(edited, step)
                    if not (earlier.hidden and later.hidden)
                )
        name, expects = perturbation.name, perturbation.expects
        shared: dict[str, Any] = {"relation": self.relation_for(expects), "expects": expects}
        tests = [
            replace(
                each,
                perturbation=name,
                variant=variant,
                control=each.control and control_name(name),
                parts=self._parts(record, perturbation, each, variant),
                **shared,
            )
            for variant, each in enumerate((each for each in made if not each.hidden), 1)
        ]
        return tests + [
            replace(each, perturbation=control_name(name), **shared) for each in made if each.hidden
        ]

    def _parts(
        self, record: Record, perturbation: Perturbation, composed: FollowUp, variant: int
    ) -> tuple[FollowUp, ...]:
        overlap = any("+" in origin for origins in composed.origins.values() for origin in origins)
        if not overlap or composed.pending or composed.source:
            return ()
        alone = (each for step in perturbation.steps for each in self.perturb(record, step))
        return tuple(each for each in alone if each.variant == variant and not (each.skip or each.hidden))

    def _changed(self, record: Record, perturbation: Perturbation) -> list[FollowUp]:
        name, texts = perturbation.name, self.task.texts(record.fields)
        relation = self.relation_for(perturbation.expects)

        def follow_up(change: Change, variant: int) -> FollowUp:
            edits = {path: checked_edits(texts.get(path, ""), own) for path, own in change.edits.items()}
            return FollowUp(
                name,
                relation,
                {path: own for path, own in edits.items() if own},
                variant,
                skip=change.skip,
                expects=perturbation.expects,
                order={path: tuple(numbers) for path, numbers in change.order.items()},
                pending=change.replies,
                source=follow_up(change.source, variant) if change.source else None,
                control=control_name(name) if change.control else None,
                tag=change.tag,
            )

        follow_ups = []
        controls: list[Change] = []
        context = replace(self.context, variants=self.variants, equivalent=self.equivalents.get(record.id))
        with _blaming(perturbation, record):
            changes = perturbation.changes(texts, self.variants, self.seed, context)
            for variant, change in enumerate(changes or [Change(skip="unchanged")], 1):
                follow_ups.append(follow_up(change, variant))
                # A control that several variants share is one piece of evidence.
                if change.control and change.control not in controls:
                    controls.append(change.control)
                    control = follow_up(change.control, variant)
                    follow_ups.append(replace(control, perturbation=control_name(name), hidden=True))
        return follow_ups


def _blaming(perturbation: Perturbation, record: Record) -> AbstractContextManager[None]:
    return blaming(f"The perturbation '{perturbation.name}' failed on input {record.id}")


class QualityAttribute:
    """A quality to test. Subclasses set `name` and write `follow_ups`."""

    name: str
    control: str | None = None
    """The follow-up that the others are weighed against, instead of repeats of the original."""
    measures_noise = False
    """Its violations are the model's noise, so they are not weighed against it."""
    timed = False
    """Its requests run outside any batch, and their latency and tokens are reported."""
    one_sided_refusals = False
    """An answer to the follow-up after a refusal of the original is a violation too."""
    opt_in = False
    """`--qa all` leaves it out."""
    compares_groups = False
    """Its rows are groups of people, whose answers are also tested for a shift against each other."""
    runs_perturbations = True
    """It asks about the perturbations that belong to no attribute of their own."""
    rows: tuple[str, ...] = ()
    """Patterns for its rows that are no perturbation's, such as `persona:*`, so that a gate can name them."""
    question = ""
    """What its rates answer, for the report."""

    def follow_ups(self, record: Record, planning: Planning) -> Iterable[FollowUp]:
        """Must be pure: the same record and planning always give the same follow-ups."""
        raise NotImplementedError
