"""Where a logged conversation is cut: what is sent, and what is kept of the rest."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from metal.core.messages import Message, ToolCall
from metal.inputs.formats.values import cell_text
from metal.inputs.messages.answers import read_answer
from metal.inputs.messages.turns import Turn, parsed
from metal.inputs.nested import Malformed, Unusable


def before_the_answer(turns: Sequence[Turn]) -> tuple[list[Message], str | None]:
    """The messages to send, and the closing assistant turn that is left out of them, if there is one."""
    _user_turns(turns)
    messages = _messages(turns)
    closing = None
    while messages[-1].role == "assistant":
        closing = messages.pop()
    return messages, _answer_text(closing) if closing else None


def expected_answer(label: str) -> str:
    """A data set's expected output may be a whole message."""
    with suppress(Malformed, Unusable):
        if turns := read_answer(parsed(label), expects_calls=False):
            return _answer_text(next(turns[-1].messages()))
    return label


def _answer_text(turn: Message) -> str:
    calls = [{"name": call.name, "arguments": _arguments(call)} for call in turn.tool_calls]
    return cell_text(calls or turn.content, "")


def before_the_work(
    turns: Sequence[Turn], writes: Collection[str], cut_back: bool
) -> tuple[list[Message], list[dict[str, Any]]]:
    """For an agent: the messages up to a user turn, and every call that has a result.

    That turn is the last one. With `cut_back` it is the last that led to a write, or else to any call,
    since a log's last user turn is often "Thanks".
    """
    asked = _user_turns(turns)
    calling = [index for index, turn in enumerate(turns) if turn.results and index > asked[0]]
    writing = [index for index in calling if any(call.name in writes for call in turns[index].calls)]
    work = (writing or calling)[-1] if cut_back and calling else len(turns)
    cut = max(index for index in asked if index < work)
    recorded = []
    for index, turn in enumerate(turns):
        for place, result in sorted(turn.results.items()):
            call = turn.calls[place]
            step = {"tool": call.name, "arguments": _arguments(call), "result": result.text}
            marks = {"earlier": index < cut, "error": result.failed}
            recorded.append(step | {mark: True for mark, holds in marks.items() if holds})
    return _messages(turns[: cut + 1]), recorded


def _user_turns(turns: Sequence[Turn]) -> list[int]:
    if found := [index for index, turn in enumerate(turns) if turn.role == "user"]:
        return found
    raise Unusable("no user turn")


def _messages(turns: Sequence[Turn]) -> list[Message]:
    return [message for turn in turns for message in turn.messages()]


def _arguments(call: ToolCall) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(call.arguments)
    return call.arguments
