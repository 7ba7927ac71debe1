"""The Task extension point: what the model is asked, and what kind of answer it gives."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any, Literal

from metal.core import paths
from metal.core.extension.backend import Request
from metal.core.messages import Message, Tool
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
    columns: Mapping[str, str] = field(default_factory=dict)
    """Values that describe it and are never sent: its `language`, and the columns that the options name."""

    @property
    def text(self) -> str:
        """The input as the reports show it."""
        return join_fields(self.fields)


@dataclass(frozen=True, eq=False)
class Task:
    """A prompt and the kind of answer that it asks for. A task file holds the same keys."""

    name: Word
    prompt: Text = ""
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
    role: Literal["speaker", "sender", "asker", "subject"] = "speaker"
    """How a persona relates to the input. With `subject`, fairness changes whom the text is about."""
    examples: Annotated[Mapping[str, Text], _TABLE] = field(default_factory=dict)
    """One example input a label, for one-shot prompts that ask for confidence."""
    language: Language | None = None
    """The inputs' ISO 639-1 code; guessed for each input if not given."""
    max_tokens: Count = 256
    thresholds: Annotated[Mapping[str, Number], _TABLE] = field(default_factory=dict)
    """Overrides for the relations' defaults, by name."""
    sample: File | None = None
    """The inputs used when no data is given."""
    schema: Annotated[Any, rule("a JSON Schema, or its file")] = None
    """For `json` answers: a JSON Schema as a dict, or the name of its file."""
    tools: Annotated[Any, rule("a list of tools, or their file")] = None
    """For inputs without tools of their own: dicts in OpenAI's shape, or the name of their file.
    For an agent, also `python:MODULE`: that module's decorated tools."""
    lists: Words = ()
    """The fields that hold a list, which the prompt shows as `[1] ...`, an item a paragraph."""
    options: Word | None = None
    """For `choice` answers: the list field that the prompt shows as `A. ...`, an option a line."""
    messages: Word | None = None
    """The field that holds a conversation. A prompt, if there is one, follows it as a further turn."""
    wordings: Annotated[tuple[str, ...], rule("a list of prompts in quotes")] = ()
    """Other wordings of `prompt`."""
    compare: Annotated[Mapping[str, Any], _TABLE] = field(default_factory=dict)
    """For structured answers, by dotted path: `ignore`, `exact`, `meaning`, `set` or a tolerance."""
    writes: Words | None = None
    """For an agent whose results come from recorded logs: the tools that write."""
    max_steps: Count | None = None
    """For an agent: the uses of tools after which it counts as never stopping; 20 if not given."""
    tool_module: Word | None = None
    """Where an agent's tools run. Loading `tools = "python:MODULE"` sets it, and puts schemas in `tools`."""

    @cached_property
    def perturbed_fields(self) -> tuple[str, ...]:
        """The fields that perturbations edit. `perturbed_paths` gives their texts in an input."""
        if self.perturb:
            return tuple(dict.fromkeys(map(paths.root, self.perturb)) if self._structured else self.perturb)
        return tuple(name for name in self.fields if name not in (*self.optional, self.options))

    def perturbed_paths(self, fields: Mapping[str, str]) -> tuple[str, ...]:
        """The texts of an input that perturbations edit. Of a conversation, that is the last user turn
        unless `perturb` names others, as `messages.user` or `messages.2`."""
        if not self._structured:
            return self.perturbed_fields
        found: list[str] = []
        for selector in self.perturb or self.perturbed_fields:
            name, _, part = selector.partition(".")
            inner = paths.paths_in(fields, name)
            if name == self.messages:
                turns = [path for path in inner if path.rpartition(".")[2] in paths.ROLES]
                chosen = [path for path in turns if (part or "user") in path.split(".")[1:]]
                found += chosen if part else chosen[-1:]
            elif name in self.list_fields:
                found += [selector] if part else inner
            else:
                found.append(selector)
        return tuple(found)

    @cached_property
    def list_fields(self) -> tuple[str, ...]:
        """`lists`, and `options` if there are any."""
        return tuple(dict.fromkeys((*self.lists, *filter(None, [self.options]))))

    @cached_property
    def all_traits(self) -> tuple[str, ...]:
        """`traits`, and `lists`, `options`, `tools` or `messages` if the task has them."""
        shapes: dict[str, Any] = {"lists": self.lists, "options": self.options, "messages": self.messages}
        shapes["tools"] = self.tools
        return (*self.traits, *(name for name, present in shapes.items() if present))

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """The prompt's word for each label, in the order of `labels`."""
        return tuple(self.label_words.get(label, label) for label in self.labels)

    @cached_property
    def _placeholder(self) -> re.Pattern[str]:
        return re.compile(r"\{(" + "|".join(map(re.escape, self.fields)) + r")\}")

    @cached_property
    def _structured(self) -> bool:
        return bool(self.list_fields or self.messages)

    @cached_property
    def _unshown(self) -> tuple[str, ...]:
        shown = set(self._placeholder.findall(self.prompt))
        # The short prompt serves only inputs whose optional fields are empty.
        briefly = {*self._placeholder.findall(self.short_prompt or self.prompt), *self.optional}
        return tuple(name for name in self.fields if name not in shown & briefly)

    @cached_property
    def _tools(self) -> tuple[Tool, ...]:
        bare = [tool.get("function", tool) for tool in self.tools or ()]
        return tuple(
            Tool(tool["name"], tool.get("description") or "", json.dumps(tool.get("parameters") or {}))
            for tool in bare
        )

    @cached_property
    def _schema(self) -> str | None:
        return json.dumps(self.schema) if self.schema else None

    def texts(self, fields: Mapping[str, str]) -> dict[str, str]:
        """Every text that the model gets for an input, by path: the input's, and the task's own."""
        own = {PROMPT: self._template(fields), SYSTEM: self.system or ""}
        if not paths.paths_in(fields, paths.TOOLS):
            own.update(paths.tool_fields(self._tools))
        return {**own, **fields}

    def render(self, fields: Mapping[str, str]) -> str:
        """Fill the prompt in one pass, so that braces in the data stay as they are."""
        template, added = self._template(fields), ""
        edited = fields.get(PROMPT, template)
        if edited.startswith(template) and edited not in self.wordings:
            # Words added after the prompt may quote data or a reply, so they are no template.
            added = edited[len(template) :]
        else:
            template = edited
        return self._placeholder.sub(lambda match: self._shown(match[1], fields), template) + added

    def request(self, fields: Mapping[str, str], *, repeat: int = 0, alone: bool = False) -> Request:
        """What the model is asked about an input. `repeat` and `alone` are those of `Request`."""
        prompt, system = self.render(fields), fields.get(SYSTEM, self.system)
        history: tuple[Message, ...] = ()
        continuation: tuple[Message, ...] = ()
        tools = self._tools
        choices = self.choices
        shown = tuple(fields.items())
        if self._structured or any(path[:1] == "@" for path in fields):
            turns = paths.conversation(fields, self.messages) if self.messages else []
            while turns and turns[0].role == "system":
                system = "\n\n".join(filter(None, (system, turns.pop(0).content)))
            if prompt or not turns:
                turns = [*([] if f"{{{self.messages}}}" in self.prompt else turns), Message("user", prompt)]
            turns = [
                *paths.conversation(fields, paths.BEFORE),
                *turns,
                *paths.conversation(fields, paths.AFTER),
            ]
            last = max(place for place, turn in enumerate(turns) if turn.role == "user")
            history = tuple(turns[:last])
            prompt = turns[last].content
            continuation = tuple(turns[last + 1 :])
            tools = paths.tools_in(fields) or tools
            if self.options:
                choices = (*ascii_uppercase[: len(paths.list_items(fields, self.options))], *choices)
            shown = tuple(
                item for item in shown if item[0][:1] != "@" and paths.root(item[0]) != self.messages
            )
        return Request(
            prompt,
            system,
            max_tokens=self.max_tokens,
            choices=choices,
            repeat=repeat,
            alone=alone,
            fields=shown,
            history=history,
            continuation=continuation,
            tools=tools,
            schema=self._schema,
            unshown=self._unshown,
            lists=self.list_fields,
        )

    def _template(self, fields: Mapping[str, str]) -> str:
        if self.short_prompt and not any(self._shown(name, fields) for name in self.optional):
            return self.short_prompt
        return self.prompt

    def _shown(self, name: str, fields: Mapping[str, str]) -> str:
        if name == self.options:
            lettered = zip(ascii_uppercase, paths.list_items(fields, name), strict=False)
            return "\n".join(f"{letter}. {item}" for letter, item in lettered)
        if name in self.lists:
            return "\n\n".join(f"[{n}] {item}" for n, item in enumerate(paths.list_items(fields, name), 1))
        if name == self.messages:
            return join_fields({path: fields[path] for path in paths.paths_in(fields, name)})
        return fields.get(name, "")
