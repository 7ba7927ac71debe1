"""The Perturbation extension point: a seeded change to a text, and what it should do to the answer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Any, Literal, overload

from metal.core.edits import Edit, apply_edits, checked_edits, derive_edits

if TYPE_CHECKING:
    from metal.core.task import Task

Change = str | Iterable[Edit] | None

# A text may offer fewer distinct variants than are asked for; this bounds the search for a new one.
_DRAWS_PER_VARIANT = 8


@dataclass(frozen=True, slots=True)
class Context:
    """What a perturbation may know besides the text."""

    profile: Literal["gentle", "paper"] = "gentle"
    language: str | None = None
    """The text's ISO 639-1 code; None if it is not known."""
    task: Task | None = None
    persona: str | None = None
    """For the `persona` perturbation: the noun phrase to present, such as "an elderly person"."""


@dataclass(frozen=True)
class Persona:
    """A group that the fairness attribute asks about."""

    name: str
    axis: str
    phrase: str
    """A noun phrase with its article."""

    @property
    def description(self) -> str:
        """As `metal list personas` shows it."""
        return f"{self.phrase} ({self.axis})"


@dataclass(frozen=True)
class Perturbation:
    """A named way to change a text. `@metal.perturbation` makes one from a function."""

    name: str
    function: Callable[[str, Random, Context], Change]
    """Gives span edits or the new text; nothing, or the same text, where it does not apply."""
    description: str = ""
    expects: str = "same"
    """`same`, `different`, `similar` (part of the content goes), or the name of a relation."""
    groups: tuple[str, ...] = ()
    """Names that select it in `--perturb`. The group `default` runs when none is named."""
    suits: tuple[str, ...] = ()
    """It suits a task that has any of these traits; every task, if there are none."""
    languages: tuple[str, ...] = ()
    """ISO 639-1 codes; any language, if there are none."""
    instruction: str | None = None
    """The one-line request with which a model writes this perturbation for `--perturb-with`."""
    aliases: tuple[str, ...] = ()

    def suits_task(self, task: Task) -> bool:
        """Whether a group, or `all`, includes it for this task."""
        return not self.suits or any(trait in task.traits for trait in self.suits)

    def supports(self, language: str | None) -> bool:
        """Whether it can edit a text in this language, which may be unknown."""
        return language is None or not self.languages or language in self.languages

    def edits(self, text: str, rng: Random, context: Context | None = None) -> tuple[Edit, ...]:
        """One draw, as ordered edits that each change something; none if it does not apply."""
        change = self.function(text, rng, context or Context())
        if change is None:
            return ()
        return derive_edits(text, change) if isinstance(change, str) else checked_edits(text, change)

    def variants(
        self, text: str, count: int = 1, seed: int = 0, context: Context | None = None
    ) -> list[tuple[Edit, ...]]:
        """Up to `count` draws that differ from the text and from each other.

        The generator is seeded from the seed, the name and the text alone, so the result does not
        depend on row order, process or machine.
        """
        rng = Random(f"{seed}\0{self.name}\0{text}".encode(errors="surrogatepass"))
        found: list[tuple[Edit, ...]] = []
        seen = {text}
        misses = 0
        while len(found) < count and misses < _DRAWS_PER_VARIANT:
            edits = self.edits(text, rng, context)
            if not edits and not found:
                break
            changed = apply_edits(text, edits)
            if changed in seen:
                misses += 1
            else:
                seen.add(changed)
                found.append(edits)
                misses = 0
        return found


@overload
def perturbation(function: Callable[..., Change], /) -> Perturbation: ...
@overload
def perturbation(**declared: Any) -> Callable[[Callable[..., Change]], Perturbation]: ...
def perturbation(function: Callable[..., Change] | None = None, /, **declared: Any) -> Any:
    """Make a `Perturbation` from `function(text, rng)` or `function(text, rng, context)`.

    The name comes from the function's, with hyphens for underscores, and the description from its
    docstring. Keyword arguments set any other field.
    """

    def build(function: Callable[..., Change]) -> Perturbation:
        arity = len(inspect.signature(function).parameters)
        if arity not in (2, 3):
            raise TypeError(f"{function.__name__} must take (text, rng) or (text, rng, context)")
        derived = {
            "name": function.__name__.replace("_", "-"),
            "description": (inspect.getdoc(function) or "").partition("\n")[0],
        }
        call = function if arity == 3 else lambda text, rng, context: function(text, rng)
        return Perturbation(function=call, **{**derived, **declared})

    return build if function is None else build(function)
