"""What a function and a URL share: they take the values that they name, and may return any value."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, Literal
from uuid import UUID

from metal.backends.chat_format import (
    chat_messages,
    chat_tools,
    with_schema_in_prompt,
)
from metal.core.extension.backend import Backend, CallError, Reply, Request
from metal.core.messages import Message, ToolCall
from metal.core.paths import PROMPT, SYSTEM, TOOLS
from metal.core.task import Task
from metal.inputs.messages.answers import read_answer
from metal.inputs.nested import Malformed, Unusable
from metal.support.json_schema import split_options

OWN_NAMES = ("prompt", "system", "messages", "history", "tools", "schema")


class Application(Backend):
    """The user's own program, which may have a prompt and tools of its own."""

    supports = frozenset({"history", "tools", "schema"})
    task: Task | None = None
    """Set by whoever opens it, since a name such as `text` may or may not be a field's."""
    answer_traits: Collection[str] = ()
    """Those of the task's kind of answer."""

    def names_taken(self, task: Task) -> Collection[str]:
        """Which of `offered_values` it takes."""
        raise NotImplementedError

    @property
    def target(self) -> Literal["application"]:
        return "application"

    @property
    def ignores(self) -> frozenset[str]:  # type: ignore[override]
        if self.task is None:
            return frozenset()
        names = self.names_taken(self.task)
        taken = {"messages" if name == self.task.messages else name for name in names}
        taken -= set(self.task.fields) - {self.task.messages, "tools", "messages"}
        carriers = {PROMPT: {"prompt", "messages", "last"}, SYSTEM: {"system", "messages"}, TOOLS: {"tools"}}
        ignored = {path for path, names in carriers.items() if taken.isdisjoint(names)}
        if PROMPT in ignored:
            ignored |= set(self.task.fields) - {*names, self.task.messages}
        return frozenset(ignored)


def conversation_field(request: Request) -> str | None:
    """The name of the task's conversation, which is the one field that a request holds as turns."""
    values = request.values
    return next((name for name in request.unshown if name not in values and name != "tools"), None)


def offered_values(request: Request, taken: Collection[str]) -> dict[str, Any]:
    """All that an application may ask for by name, with turns only if taken. Nothing comes twice."""
    if "schema" not in taken:
        request = with_schema_in_prompt(request)
    values, conversation = request.values, conversation_field(request) or "messages"
    # Turns are costly to build, and most applications take a text alone.
    messages = history = None
    if "messages" in taken or "history" in taken or conversation in taken:
        apart = bool(request.system) and "system" in taken
        messages, history = chat_messages(request.messages[apart:]), chat_messages(request.history)
    return {
        "prompt": request.prompt,
        "messages": messages,
        conversation: messages,
        "history": history,
        "tools": chat_tools(request.tools),
        "schema": request.schema and split_options(request.schema)[0],
        **values,
        "system": request.system,
    }


def loses_turns(request: Request, taken: Collection[str]) -> bool:
    """Whether an application that takes these names would miss a part of the conversation."""
    if not (request.history or request.continuation):
        return False
    names = set(taken) - request.values.keys()
    if names & {"messages", conversation_field(request)}:
        return False
    return bool(request.continuation) or not {"history", "prompt"} <= names


def as_reply(result: object, request: Request, answer_traits: Collection[str], source: str) -> Reply:
    """A message or tool calls in any usual shape, else JSON for data, else the value as text.

    What may hold calls or an answer that METAL cannot see stops the run, since it would read as no call.
    """
    if isinstance(result, str):
        return Reply(result)
    value = _plain(result)
    if reply := read_message(value, request, answer_traits):
        return reply
    expects_calls = bool(request.tools) or "tools" in answer_traits
    has_own_text = type(result).__str__ is not object.__str__ and not hasattr(result, "model_dump")
    if not expects_calls:
        if has_own_text or isinstance(result, Number):
            return Reply(str(result))
        with suppress(TypeError):
            return Reply(json.dumps(value, ensure_ascii=False, default=_scalar_text))
    wanted = 'its text, or its calls as [{"name": ..., "arguments": {...}}]' if expects_calls else "its text"
    message = (
        f"METAL cannot read the {type(result).__name__} that {source} returned. "
        f"Take the answer out of it, and return {wanted}."
    )
    raise CallError("reply-shape", message, "stop")


def _scalar_text(value: object) -> object:
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, date | time | timedelta | Number | Enum | UUID | PurePath):
        return str(value)
    raise TypeError(type(value).__name__)


def _plain(value: Any) -> Any:
    """Objects of SDKs, pydantic and dataclasses as dicts and lists."""
    if isinstance(value, ToolCall):
        return {"type": "function", **value._asdict()}
    if isinstance(value, Message):
        value = value._asdict()
    elif hasattr(type(value), "model_dump"):
        value = value.model_dump()
    elif isinstance(value, SimpleNamespace):
        value = vars(value)
    elif dataclasses.is_dataclass(type(value)):
        names = [field.name for field in dataclasses.fields(value)]
        # With private state it is a framework's object, and no record of data.
        if not any(name.startswith("_") for name in names):
            value = {name: getattr(value, name) for name in names}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def read_message(value: Any, request: Request, answer_traits: Collection[str] = ()) -> Reply | None:
    """The message or calls in a value, or None if it is data. One that is not read wholly is not judged."""
    expects_calls = bool(request.tools) or "tools" in answer_traits
    try:
        turns = read_answer(value, expects_calls, bool(request.schema) or "json" in answer_traits)
    except (Malformed, Unusable) as problem:
        raise CallError("reply-shape", f"METAL cannot read a part of the reply: {problem}") from None
    if turns is None:
        return None
    # A whole run of an agent says its answer after the last result, and repeats the calls that it was given.
    start = max((place + 1 for place, turn in enumerate(turns) if turn.results), default=0)
    text = "".join(part for turn in turns[start:] for part in turn.texts)
    calls = [call for turn in turns[start:] for call in turn.calls]
    if expects_calls:
        given = {call[:2] for turn in request.continuation for call in turn.tool_calls}
        calls[:0] = [call for turn in turns[:start] for call in turn.calls if call[:2] not in given]
    return Reply(text, tool_calls=tuple(calls))
