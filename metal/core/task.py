"""The Task extension point: what the model is asked, and what kind of answer it gives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from metal.core.backend import Request
from metal.core.paths import PROMPT, SYSTEM, join_fields
from metal.support.schema import Count, Flag, Language, Number, Text, rule


def _word(value: Any) -> str:
    word = str(value).lower() if isinstance(value, int | float) else value.strip()
    if not word:
        raise ValueError("empty")
    return str(word)


def _words(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        raise TypeError("a table")
    return list(map(_word, filter(None, value.strip().split(",")) if isinstance(value, str) else value))


def _labels(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_word(name): words for name, words in value.items()}
    if len(set(names := _words(value))) < len(names):
        raise ValueError("a label twice")
    return dict.fromkeys(names, ())


_TABLE = rule("a table: its name in square brackets, then one name = value a line")
Word = Annotated[str, rule("a name in quotes", _word)]
Words = Annotated[tuple[str, ...], rule('a list such as ["a", "b"]', _words)]
Labels = Annotated[Mapping[str, Words], rule('a list such as ["a", "b"], with no label twice', _labels)]
File = Annotated[Path, rule("a file's name", lambda value: Path(str(value).replace("\\", "/")))]


@dataclass(frozen=True, slots=True)
class Record:
    """One input."""

    id: str
    fields: Mapping[str, str]
    label: str | None = None
    """The expected answer as the data gives it, if it does."""

    @property
    def text(self) -> str:
        """The input as the reports show it."""
        return join_fields(self.fields)


@dataclass(frozen=True, eq=False)
class Task:
    """A prompt and the kind of answer that it asks for. A task file holds the same keys."""

    name: Word
    prompt: Text
    """`{FIELD}` stands for a declared field. Every other brace is plain text."""
    fields: Words = ("text",)
    answer: Word = "label"
    """The name of an `AnswerKind`, such as `label`, `score`, `text`, `sentences` or `list`."""
    labels: Labels = field(default_factory=dict)
    """Each label with the other words for it, in replies and in a data file's label column."""
    label_words: Annotated[Mapping[str, Word], _TABLE] = field(default_factory=dict)
    """The word that the prompt uses for a label, where that is not the label's own name."""
    system: Text | None = None
    description: Text = ""
    aliases: Words = ()
    optional: Words = ()
    """Fields that may be missing or empty."""
    short_prompt: Text | None = None
    """Used instead of `prompt` when every optional field is empty."""
    perturb: Words = ()
    """The fields to perturb; all that are not optional, if none is named."""
    traits: Words = ("short",)
    """What the inputs are like, matched against `Perturbation.suits`: `short`, `long` or `code`,
    and `polarity` (the answer is how favourable the text is) or `question`."""
    reversible: Flag = False
    """Reversing an input's meaning must change the answer."""
    neutral: Words = ()
    """Labels that a reversed meaning need not change."""
    scale: Words = ()
    """The labels from low to high, for directional relations."""
    role: Literal["speaker", "sender", "asker"] = "speaker"
    """How a persona relates to the input."""
    examples: Annotated[Mapping[str, Text], _TABLE] = field(default_factory=dict)
    """One example input a label, for one-shot prompts that ask for confidence."""
    language: Language | None = None
    """The inputs' ISO 639-1 code; guessed for each input if not given."""
    max_tokens: Count = 256
    thresholds: Annotated[Mapping[str, Number], _TABLE] = field(default_factory=dict)
    """Overrides for the relations' defaults, by name."""
    sample: File | None = None
    """The inputs used when no data is given."""

    @cached_property
    def perturbed_fields(self) -> tuple[str, ...]:
        """The fields that perturbations edit."""
        return self.perturb or tuple(name for name in self.fields if name not in self.optional)

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """The prompt's word for each label, in the order of `labels`."""
        return tuple(self.label_words.get(label, label) for label in self.labels)

    @cached_property
    def _placeholder(self) -> re.Pattern[str]:
        return re.compile(r"\{(" + "|".join(map(re.escape, self.fields)) + r")\}")

    @cached_property
    def _unshown(self) -> tuple[str, ...]:
        templates = filter(None, (self.prompt, self.short_prompt))
        shown = [set(self._placeholder.findall(template)) for template in templates]
        # The short prompt serves only inputs whose optional fields are empty.
        return tuple(
            n for n in self.fields if not all(n in s for s in shown[: 1 if n in self.optional else 2])
        )

    def text_at(self, path: str, fields: Mapping[str, str]) -> str:
        """The text at a path of an input, which for `@prompt` and `@system` may be the task's own."""
        if path in fields:
            return fields[path]
        if path == PROMPT:
            short = self.short_prompt and not any(fields.get(name) for name in self.optional)
            return (self.short_prompt or "") if short else self.prompt
        return (self.system or "") if path == SYSTEM else ""

    def render(self, fields: Mapping[str, str]) -> str:
        """Fill the prompt in one pass, so that braces in the data stay as they are."""
        return self._placeholder.sub(lambda match: fields.get(match[1], ""), self.text_at(PROMPT, fields))

    def request(self, fields: Mapping[str, str], *, repeat: int = 0, alone: bool = False) -> Request:
        """What the model is asked about an input. `repeat` and `alone` are those of `Request`."""
        return Request(
            self.render(fields),
            fields.get(SYSTEM, self.system),
            self.max_tokens,
            self.choices,
            repeat=repeat,
            alone=alone,
            fields=tuple(item for item in fields.items() if item[0][:1] != "@"),
            unshown=self._unshown,
        )
