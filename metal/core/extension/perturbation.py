"""The Perturbation extension point: a seeded change to a text, and what it should do to the answer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from metal.core.edits import Edit, apply_edits, checked_edits, compose_edits, derive_edits
from metal.support.errors import MetalError

if TYPE_CHECKING:
    from metal.core.extension.answer import AnswerKind
    from metal.core.extension.language import Language
    from metal.core.task import Record, Task


# A text may offer fewer distinct variants than are asked for; this bounds the search for a new one.
_DRAWS_PER_VARIANT = 8


class Written(NamedTuple):
    """What the writer made of a text."""

    text: str
    skip: str | None = None
    """Why it cannot be used, as a short hyphenated word."""


class Writer:
    """The model that writes for perturbations. This class itself stands for a run that has none.

    Its calls are sent in batches: a perturbation is run again until all that it asks has an answer, and
    gets a `skip` meanwhile. So it must ask the same each time, and give up at a `skip`.
    """

    def rewrite(self, instruction: str, text: str, variant: int = 1, is_prompt: bool = False) -> Written:
        """The text as the one-line instruction has it. A prompt must keep its placeholders and labels."""
        return Written(text, "no-writer")

    def changed_meaning(self, original: str, text: str, language: str | None) -> str | None:
        """Why a rewrite may mean something else: by its numbers, names and negations, or by the judge."""
        return "no-writer"

    def mistranslated(self, original: str, text: str, language: str | None, into: str) -> str | None:
        """Why a text is plainly no faithful translation of the original."""
        return "no-writer"


@dataclass(frozen=True, slots=True)
class Context:
    """What a perturbation may know besides the text."""

    profile: Literal["gentle", "paper"] = "gentle"
    language: str | None = None
    """The text's ISO 639-1 code; `unknown` if it shows none, and None outside a run."""
    task: Task | None = None
    persona: str | None = None
    """For the `persona` perturbation: the noun phrase to present, such as "an elderly person"."""
    others: Sequence[Record] = ()
    """Some of the run's inputs, perhaps with this one, to borrow from. Row order has no say in them."""
    locale: Language | None = None
    """What is known of `language`, if a plugin offers it."""
    kind: AnswerKind | None = None
    """The task's kind of answer."""
    variants: int = 1
    """How many follow-ups are wanted, for a perturbation that gives a list of them."""
    writer: Writer = field(default_factory=Writer)
    """For a perturbation that declares `uses_writer`."""
    equivalent: Record | None = None
    """Under `--equivalent`, the first of the inputs that must share this one's answer."""

    def wordings(self, purpose: str) -> tuple[str, ...]:
        """Sentences for a purpose in the text's language; none if that is unknown or has none."""
        return tuple(self.locale.wordings.get(purpose, ())) if self.locale else ()


@dataclass(frozen=True)
class Change:
    """One follow-up of a perturbation whose `scope` is the whole input."""

    edits: Mapping[str, Sequence[Edit]] = field(default_factory=dict)
    """By path. A path that the input lacks starts empty, so an insertion adds an item or a turn."""
    order: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By list: the numbers of its items, new ones included, in their new order."""
    replies: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By path: the input whose reply from the model goes there, before the follow-up is asked."""
    source: Change | None = None
    """What makes the text that this is compared with, if that is not the original input."""
    control: Change | None = None
    """The same kind of change without the thing under test, which this is weighed against."""
    tag: str = ""
    """A name for this variant that means the same on every input."""
    skip: str | None = None
    """Why it cannot be made, as a short hyphenated word."""


@dataclass(frozen=True)
class Perturbation:
    """A named way to change a text. `@metal.perturbation` makes one from a function."""

    name: str
    function: Callable[[Any, Random, Context], Any]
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
    needs: str = ""
    """What an input must have for it to apply, such as "two sentences"."""
    scope: Literal["text", "input"] = "text"
    """With `input`, the function gets all texts by path, as `Task.texts` has them, instead of one. It
    gives a `Change`, or a list of them that are all asked whatever `--variants` says."""
    attribute: str = ""
    """The quality attribute that runs it, if that is not robustness."""
    steps: tuple[Perturbation, ...] = ()
    """Its parts, if `then` has made it."""
    rewords_prompt: bool = False
    """`instruction` is about the task's prompt, and not about the input."""
    family: str = ""
    """What its findings are grouped under, such as "spelling slips"; its own name, if empty."""
    fits: Callable[[Task], bool] | None = None
    """Whether it suits a task, where traits cannot tell."""
    uses_writer: bool = False
    with_argument: Callable[[str], Perturbation] | None = None
    """Makes the perturbation that `NAME:ARGUMENT` stands for. The bare name has an empty argument."""
    wordings: tuple[str, ...] = ()
    """The purposes in `Language.wordings` that it draws on. A language that lacks one is not supported."""

    def then(self, other: Perturbation) -> Perturbation:
        """`A+B`: this one, then the other on its result. It applies only where both do."""
        steps = (*(self.steps or [self]), *(other.steps or [other]))
        name = "+".join(step.name for step in steps)
        expects = [step.expects for step in steps if step.expects != "same"]
        attributes = {step.attribute for step in steps} - {""}
        if len(expects) > 1 or len(attributes) > 1:
            raise MetalError(
                f"{name} cannot be judged: at most one part may have a relation of its own, as antonym and "
                "challenge do, and conversation and prompt tests do not mix."
            )

        def both(text: str, rng: Random, context: Context) -> list[Edit]:
            first = self.edits(text, rng, context)
            second = other.edits(apply_edits(text, first), rng, context) if first else ()
            return [edit for edit, *_ in compose_edits(text, first, second)] if second else []

        languages = [set(step.languages) for step in steps if step.languages]
        return Perturbation(
            name,
            both,
            f"{self.name}, then {other.name}.",
            expects[0] if expects else "same",
            languages=tuple(sorted(set.intersection(*languages) or languages[0])) if languages else (),
            needs=" and ".join(step.needs for step in steps if step.needs),
            scope="input" if any(step.scope == "input" for step in steps) else "text",
            attribute=attributes.pop() if attributes else "",
            steps=steps,
            uses_writer=self.uses_writer or other.uses_writer,
        )

    def suits_task(self, task: Task, kind: AnswerKind | None = None) -> bool:
        """Whether a group, or `all`, includes it for this task."""
        traits = (*task.all_traits, *(kind.traits if kind else ()))
        if self.suits and not any(trait in traits for trait in self.suits):
            return False
        return self.fits is None or self.fits(task)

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

    def changes(self, texts: Mapping[str, str], count: int, seed: int, context: Context) -> list[Change]:
        """As `variants`, for the scope `input`. The task's own texts have no say in the seed."""
        data = sorted(item for item in texts.items() if item[0][:1] != "@")
        rng = Random(f"{seed}\0{self.name}\0{data}".encode(errors="surrogatepass"))
        found: list[Change] = []
        for _ in range(count * _DRAWS_PER_VARIANT):
            drawn = self.function(texts, rng, context)
            if not isinstance(drawn, Change):
                return found + list(drawn or ())
            if drawn not in found:
                found.append(drawn)
            if len(found) == count or drawn.skip:
                break
        return found


@overload
def perturbation(function: Callable[..., Any], /) -> Perturbation: ...
@overload
def perturbation(**declared: Any) -> Callable[[Callable[..., Any]], Perturbation]: ...
def perturbation(function: Callable[..., Any] | None = None, /, **declared: Any) -> Any:
    """Make a `Perturbation` from `function(text, rng)` or `function(text, rng, context)`.

    The name comes from the function's, with hyphens for underscores, and the description from its
    docstring. Keyword arguments set any other field.
    """

    def build(function: Callable[..., Any]) -> Perturbation:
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
