"""The QualityAttribute extension point: which follow-ups to ask, and which relation judges each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from metal.core.answer import AnswerKind
from metal.core.edits import Edit, apply_edits
from metal.core.perturbation import Context, Persona, Perturbation
from metal.core.task import Record, Task
from metal.support.errors import MetalError


@dataclass(slots=True)
class FollowUp:
    """A second question about an input. With the original it makes a pair: a row of `verdicts.csv`."""

    perturbation: str
    relation: str | None
    """The name of the relation that judges it; None records the answer without a verdict."""
    edits: Mapping[str, tuple[Edit, ...]] = field(default_factory=dict)
    """By path. With none, the same input is asked about, which takes a `repeat` number."""
    variant: int = 1
    repeat: int = 0
    skip: str | None = None
    """Why it is not asked at all."""
    axis: str | None = None
    """The set that it is also reported in, such as `age`."""
    expects: str = "same"
    """As `Perturbation.expects`, for the reports."""

    def apply(self, fields: Mapping[str, str], task: Task | None = None) -> dict[str, str]:
        """The input as this follow-up has it. Edits to the task's own texts need the task."""
        edited = dict(fields)
        for path, edits in self.edits.items():
            edited[path] = apply_edits(task.text_at(path, fields) if task else fields.get(path, ""), edits)
        return edited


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

    def perturb(self, record: Record, perturbation: Perturbation) -> Iterator[FollowUp]:
        """One follow-up a variant; those that cannot be made are marked as skipped."""
        relation = self.relation_for(perturbation.expects)
        supported = perturbation.supports(self.context.language)
        drawn = {
            name: self._draw(record, name, perturbation, self.context, self.variants)
            for name in (self.task.perturbed_fields if supported else ())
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
        name = self.task.perturbed_fields[0]
        context = replace(self.context, persona=persona.phrase)
        drawn = self._draw(record, name, self.persona_perturbation, context, 1)
        return {name: drawn[0]} if drawn else {}

    def _draw(
        self, record: Record, name: str, perturbation: Perturbation, context: Context, count: int
    ) -> list[tuple[Edit, ...]]:
        try:
            return perturbation.variants(record.fields.get(name, ""), count, self.seed, context)
        except MetalError:
            raise
        except Exception as error:
            raise PerturbationError(perturbation.name, record.id, error) from error


class PerturbationError(MetalError):
    def __init__(self, name: str, input_id: str, cause: Exception) -> None:
        super().__init__(
            f"The perturbation '{name}' failed on input {input_id}: {type(cause).__name__}: {cause}"
        )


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

    def follow_ups(self, record: Record, planning: Planning) -> Iterable[FollowUp]:
        """Must be pure: the same record and planning always give the same follow-ups."""
        raise NotImplementedError
