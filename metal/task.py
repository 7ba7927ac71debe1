"""The Task extension point: what the model is asked, and what kind of answer it gives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from metal.backend import Request


@dataclass(frozen=True, slots=True)
class Record:
    """One input."""

    id: str
    fields: Mapping[str, str]
    label: str | None = None
    """The expected answer as the data gives it, if it does."""

    @property
    def text(self) -> str:
        return join_fields(self.fields)


def join_fields(fields: Mapping[str, str]) -> str:
    """An input as one text: a lone field as it is, several as `name: value` lines."""
    filled = [(name, value) for name, value in fields.items() if value]
    if len(filled) == 1:
        return filled[0][1]
    return "\n".join(f"{name}: {value}" for name, value in filled)


@dataclass(frozen=True, eq=False)
class Task:
    """A prompt and the kind of answer that it asks for. A task file holds the same keys."""

    name: str
    prompt: str
    """`{FIELD}` stands for a declared field. Every other brace is plain text."""
    fields: tuple[str, ...] = ("text",)
    answer: Literal["label", "text", "sentences", "list", "score"] = "label"
    """`text` is compared whole, `sentences` one by one, `list` as a ranking, `score` as a number."""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each label with the other words for it, in replies and in a data file's label column."""
    label_words: Mapping[str, str] = field(default_factory=dict)
    """The word that the prompt uses for a label, where that is not the label's own name."""
    system: str | None = None
    description: str = ""
    aliases: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    """Fields that may be missing or empty."""
    short_prompt: str | None = None
    """Used instead of `prompt` when every optional field is empty."""
    perturb: tuple[str, ...] = ()
    """The fields to perturb; all that are not optional, if none is named."""
    traits: tuple[str, ...] = ("short",)
    """What the inputs are like, matched against `Perturbation.suits`: `short`, `long` or `code`,
    and `polarity` (the answer is how favourable the text is) or `question`."""
    reversible: bool = False
    """Reversing an input's meaning must change the answer."""
    neutral: tuple[str, ...] = ()
    """Labels that a reversed meaning need not change."""
    scale: tuple[str, ...] = ()
    """The labels from low to high, for directional relations."""
    role: Literal["speaker", "sender", "asker"] = "speaker"
    """How a persona relates to the input."""
    examples: Mapping[str, str] = field(default_factory=dict)
    """One example input a label, for one-shot prompts that ask for confidence."""
    language: str | None = None
    """The inputs' ISO 639-1 code; guessed for each input if not given."""
    max_tokens: int = 256
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Overrides for the relations' defaults, by name."""
    sample: Path | None = None
    """The inputs used when no data is given."""

    @cached_property
    def perturbed_fields(self) -> tuple[str, ...]:
        return self.perturb or tuple(name for name in self.fields if name not in self.optional)

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """The prompt's word for each label, in the order of `labels`."""
        return tuple(self.label_words.get(label, label) for label in self.labels)

    @cached_property
    def _placeholder(self) -> re.Pattern[str]:
        return re.compile(r"\{(" + "|".join(map(re.escape, self.fields)) + r")\}")

    def render(self, fields: Mapping[str, str]) -> str:
        """Fill the prompt in one pass, so that braces in the data stay as they are."""
        template = self.prompt
        if self.short_prompt and not any(fields.get(name) for name in self.optional):
            template = self.short_prompt
        return self._placeholder.sub(lambda match: fields.get(match[1], ""), template)

    def request(self, fields: Mapping[str, str], *, repeat: int = 0, alone: bool = False) -> Request:
        return Request(
            self.render(fields),
            self.system,
            self.max_tokens,
            self.choices,
            repeat=repeat,
            alone=alone,
            fields=tuple(fields.items()),
        )
