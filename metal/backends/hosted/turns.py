"""A conversation in the order and with the ids that every service takes."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from metal.backends.chat_format import with_call_ids
from metal.core.extension.backend import Reply, Request
from metal.core.messages import Message

_NO_RESULT = "No result was recorded."


class Turn(NamedTuple):
    message: Message
    signed: Any = None
    """The turn as the service itself wrote it, which is sent in its place."""


def sign(reply: Reply, protocol: str, turn: Any) -> None:
    """Keep a turn whose reasoning must go back, unchanged, with the results of its calls."""
    if reply.tool_calls:
        ids = [call.id for call in reply.tool_calls]
        reply.signed_turn = json.dumps({"protocol": protocol, "ids": ids, "turn": turn})


def turns_of(request: Request, protocol: str) -> list[Turn]:
    """Each call has a new id and is followed by its one result. A log's ids may repeat, or be too long."""
    messages = with_call_ids(request.messages)
    start = len(messages) - len(request.continuation)
    kept = {start + index: json.loads(text) for index, text in request.signed_turns}
    signed = {place: turn for place, turn in kept.items() if turn["protocol"] == protocol}
    turns: list[Turn] = []
    claimed: set[int] = set()
    for place, message in enumerate(messages):
        if message.tool_calls:
            # Nine letters and digits, as Mistral demands.
            fresh = [f"call{place:03}{number:02}" for number in range(len(message.tool_calls))]
            own = signed.get(place, {"ids": fresh, "turn": None})
            renewed = list(zip(message.tool_calls, own["ids"], strict=True))
            calls = tuple(call._replace(id=id_) for call, id_ in renewed)
            turns.append(Turn(message._replace(tool_calls=calls), own["turn"]))
            for call, id_ in renewed:
                result = _claim_result(messages, place, call.id, claimed)
                turns.append(Turn(Message("tool", result, tool_call_id=id_)))
        elif message.role != "tool":
            turns.append(Turn(message))
        elif place not in claimed:
            turns.append(Turn(Message("user", message.content)))
    return turns


def _claim_result(messages: list[Message], called_at: int, call_id: str, claimed: set[int]) -> str:
    for place in range(called_at + 1, len(messages)):
        message = messages[place]
        if message.tool_call_id == call_id and place not in claimed:
            claimed.add(place)
            return message.content
        if any(call.id == call_id for call in message.tool_calls):
            break
    return _NO_RESULT


def system_and_turns(request: Request, protocol: str) -> tuple[str | None, list[Turn]]:
    """For a service that has one place for the system prompt: later system turns join it."""
    turns = turns_of(request, protocol)
    system = "\n\n".join(turn.message.content for turn in turns if turn.message.role == "system")
    return system or None, [turn for turn in turns if turn.message.role != "system"]
