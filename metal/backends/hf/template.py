"""A model's chat template, and what rendering small examples with it reveals."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from metal.backends.hf.calls import READERS, Reader, json_or_python, split_calls
from metal.backends.hf.hub import first_line
from metal.backends.hf.reasoning import closing_for, may_reason
from metal.backends.hf.turns import alternating, template_messages, template_tools, tools_as_text
from metal.core.extension.backend import CallError, Request
from metal.core.messages import Message, Tool, ToolCall
from metal.support.errors import MetalError

# Some templates write today's date into the prompt, which would change the model's replies overnight.
_DATE = date(2024, 7, 26)

CHOOSE_ANOTHER = "Choose a model that was trained to call tools, such as Qwen3, or a task without them."

_QUESTION = Message("user", "METAL's question")
_ANSWER = Message("assistant", "METAL's answer")
_ARGUMENTS = {"count": 7, "town": "12"}
_CALL = ToolCall("metal_probe", json.dumps(_ARGUMENTS))
_CALLING = Message("assistant", "", (_CALL,))
_PROPERTIES = {
    "count": {"type": "integer", "description": "How many."},
    "town": {"type": "string", "description": "Where."},
}
_TOOL = Tool(_CALL.name, "Counts.", json.dumps({"type": "object", "properties": _PROPERTIES}))


def with_fixed_date(source: str) -> str:
    """The template with a `strftime_now` of its own, since transformers passes no function to one."""
    if "strftime_now" not in source:
        return source
    directives = [f"%{letter}" for letter in "aAbBdHIjmMpSyY"]
    values = {directive: _DATE.strftime(directive) for directive in directives} | {"%-d": str(_DATE.day)}
    filters = "".join(f" | replace('{directive}', '{value}')" for directive, value in values.items())
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}" + source


class ChatTemplate:
    def __init__(self, tokenizer: Any, defuse: Callable[[str], str]) -> None:
        """`defuse` is applied to every text that the user gave."""
        self._tokenizer, self._defuse = tokenizer, defuse
        self._may_reason = may_reason(str(tokenizer.chat_template))
        # A template for images may take a turn only as a list of parts, and write nothing for a string.
        self._takes_strings = self._shows_question(in_parts=False)
        self._in_parts = not self._takes_strings and self._shows_question(in_parts=True)

    def prompt(self, request: Request, *, thinking: bool) -> str:
        """The request as it stands if the template takes it so, and otherwise with its turns merged."""
        if request.tools:
            _ = self.call_reader
        messages = list(request.messages)
        is_conversation = bool(request.history or request.continuation)
        forms = [messages]
        if any(turn.tool_calls or turn.role == "tool" for turn in messages):
            forms = [messages, tools_as_text(messages)] if self._written_call else [tools_as_text(messages)]
        problem = "it leaves out a turn"
        for form in (each for turns in forms for each in (turns, alternating(turns))):
            try:
                text = self._render(form, request.tools, add_generation_prompt=True, enable_thinking=thinking)
            except Exception as error:  # A template is a program, and can raise anything.
                problem = first_line(error)
                continue
            said = (turn.content.strip() for turn in messages if turn.role in ("system", "user"))
            trusted = self._takes_strings and not is_conversation
            if trusted or all(self._defuse(content) in text for content in said):
                return text
        message = f"The model's chat template failed: {problem}."
        raise CallError("chat-template", message, "skip" if is_conversation or request.tools else "stop")

    def prompt_for_labels(self, request: Request) -> str:
        """A label is scored as the answer's first word, so the prompt must end where the answer begins."""
        text = self.prompt(request, thinking=False)
        return text + (closing_for(text) or self._answer_opening) if self._may_reason else text

    @cached_property
    def call_reader(self) -> Reader:
        """The reader that gets back the call which the template writes."""
        if _TOOL.name not in self._example([_QUESTION], [_TOOL], add_generation_prompt=True):
            raise MetalError(f"This model's chat template has no place for tools. {CHOOSE_ANOTHER}")
        if not self._written_call and self._example([_QUESTION, _CALLING], [_TOOL]):
            return json_or_python
        for reader in READERS:
            calls = split_calls(reader, self._written_call, [_TOOL])[1]
            if calls and calls[0].name == _CALL.name and _same_json(calls[0].arguments, _ARGUMENTS):
                return reader
        raise MetalError(
            "METAL cannot read the notation in which this model calls tools. "
            "Serve it with vLLM or llama-server, and use --llm openai:MODEL --base-url URL."
        )

    @cached_property
    def _written_call(self) -> str:
        """An assistant's turn with a call; empty if the template drops calls."""
        asked = self._example([_QUESTION], [_TOOL], add_generation_prompt=True)
        called = self._example([_QUESTION, _CALLING], [_TOOL])
        if called.count(_CALL.name) <= asked.count(_CALL.name):
            return ""
        return called.rpartition(_QUESTION.content)[2]

    @cached_property
    def _answer_opening(self) -> str:
        """What a finished turn has before its answer, beyond the prompt: gpt-oss names a channel there."""
        asked = self._example([_QUESTION], add_generation_prompt=True)
        before, found, _ = self._example([_QUESTION, _ANSWER]).partition(_ANSWER.content)
        opening = before.removeprefix(asked) if found and asked and before.startswith(asked) else ""
        return opening if opening.strip() else ""

    def _shows_question(self, *, in_parts: bool) -> bool:
        turns = template_messages([_QUESTION], in_parts=in_parts)
        try:
            text = self._tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        except Exception:
            return False
        return _QUESTION.content in text

    def _example(self, messages: Sequence[Message], tools: Sequence[Tool] = (), **options: bool) -> str:
        try:
            return self._render(messages, tools, enable_thinking=False, **options)
        except Exception:
            return ""

    def _render(self, messages: Sequence[Message], tools: Sequence[Tool], **options: Any) -> str:
        if tools:
            options["tools"] = self._defused(template_tools(tools))
        turns = self._defused(template_messages(messages, in_parts=self._in_parts))
        apply = self._tokenizer.apply_chat_template
        return str(apply(turns, tokenize=False, **options))

    def _defused(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._defuse(key): self._defused(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._defused(item) for item in value]
        return self._defuse(value) if isinstance(value, str) else value


def _same_json(text: str, value: Any) -> bool:
    try:
        return bool(json.loads(text) == value)
    except ValueError:
        return False
