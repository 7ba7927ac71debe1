"""A follow-up: what is changed in an input, and how the two answers are judged."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from metal.core.edits import Edit, Rewrite, apply_edits, compose_edits
from metal.core.paths import moves, root
from metal.core.task import Task

_CONTROL = ":control"


def control_name(perturbation: str) -> str:
    """The name of the hidden follow-ups that are this perturbation's own controls."""
    return perturbation + _CONTROL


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
    order: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """By list: the numbers of its items in their new order. It applies after the edits."""
    pending: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By path: the input whose reply goes there. It becomes an edit once the model has given it."""
    source: FollowUp | None = None
    """What makes the text that this is compared with, if that is not the original input."""
    control: str | None = None
    """The name of the follow-ups of the same input that this is weighed against, besides noise."""
    hidden: bool = False
    """It is asked and judged, but is no test of its own: it has no row in the reports."""
    tag: str = ""
    """A name for this variant that means the same on every input."""
    origins: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For `A+B`: by path, the part or parts behind each edit, and by list, those behind its order."""
    parts: tuple[FollowUp, ...] = ()
    """For `A+B`: each part alone, where their edits overlap so that dropping some cannot tell them apart."""

    @property
    def control_of(self) -> str | None:
        """The perturbation whose own control it is, if it is one."""
        name = self.perturbation.removesuffix(_CONTROL)
        return name if self.hidden and name != self.perturbation else None

    def apply(self, fields: Mapping[str, str], task: Task | None = None) -> dict[str, str]:
        """The input as this follow-up has it. Changes to the task's own texts need the task."""
        edited = self.base(fields, task)
        for path, edits in self.edits.items():
            edited[path] = apply_edits(edited.get(path, ""), edits)
        if self.order:
            edited.update({path: edited[source] for path, source in moves(edited, self.order).items()})
        return edited

    def base(self, fields: Mapping[str, str], task: Task | None) -> dict[str, str]:
        """The input, with those of the task's own texts that this follow-up changes."""
        changed = {root(path) for path in (*self.edits, *self.order) if path[:1] == "@"}
        if not (task and changed):
            return dict(fields)
        return {
            path: text for path, text in task.texts(fields).items() if path in fields or root(path) in changed
        }


def compose(texts: Mapping[str, str], earlier: FollowUp, later: FollowUp) -> FollowUp:
    """One follow-up that does both. `later` was drawn for the result of `earlier`, before its reordering."""
    edits, order, origins = dict(earlier.edits), dict(earlier.order), dict(earlier.origins)
    step = later.perturbation
    for path, second in later.edits.items():
        first, names = edits.get(path, ()), origins.get(path, ())
        composed = compose_edits(texts.get(path, ""), first, second)
        as_rewritten = isinstance(first, Rewrite) or isinstance(second, Rewrite)
        edits[path] = (Rewrite if as_rewritten else tuple)(edit for edit, *_ in composed)
        origins[path] = tuple(
            "+".join([*(names[index] for index in held), *([step] if in_later else [])])
            for _, held, in_later in composed
        )
    for name, numbers in later.order.items():
        places = dict(enumerate(order.get(name, ()), 1))
        order[name] = tuple(places.get(number, number) for number in numbers)
        origins[name] = (*origins.get(name, ()), step)
    return replace(
        later,
        edits={} if later.skip else edits,
        order={} if later.skip else order,
        origins=origins,
        pending={**earlier.pending, **later.pending},
        source=compose(texts, earlier, later.source) if later.source else earlier.source,
        control=later.control or earlier.control,
        hidden=later.hidden or earlier.hidden,
        tag=later.tag or earlier.tag,
    )
