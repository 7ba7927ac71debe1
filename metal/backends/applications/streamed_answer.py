"""Puts the pieces of a stream together: its text, its tool calls and how it ended."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import jmespath

from metal.backends.applications.events import TOOL_EVENT, Event, finish_reason, is_last
from metal.backends.chat_format import read_call
from metal.backends.hosted.fields import unfinished
from metal.core.extension.backend import Reply
from metal.core.messages import ToolCall

_PIECES = [
    jmespath.compile(path)
    for path in (
        "choices[0].delta.content choices[0].text delta.text delta.content message.content token.text "
        "candidates[0].content.parts[?!thought].text "
        "delta textDelta token content text response answer chunk output data"
    ).split()
]
_WHOLE_CALLS = jmespath.compile(
    "[message.tool_calls, tool_calls, candidates[0].content.parts[?functionCall],"
    " response.output[?type=='function_call']][]"
)
_CALL_PIECES = jmespath.compile("choices[0].delta.tool_calls")
_ANSWER_EVENT = re.compile(r"(?i)token|delta|text|content|chunk|message|answer|data")
_OTHER_EVENT = re.compile(r"(?i)reason|think|thought|tool|function|status|meta|ping|\.done")
_CALL_EVENT = re.compile(r'(?i)"(?:tool|function)[_-]?(?:call|use|name)?s?": ?[\[{"][^\]}"]')


def joined(events: Sequence[Event], find: Callable[[Any], Any] | None) -> Any:
    """What `find` gets from the events, or else the text in its usual place. None if that is not clear."""
    if find:
        return _picked(events, find)
    sources: dict[tuple[str, str], list[tuple[Event, str]]] = defaultdict(list)
    for event, place, piece in _pieces(events):
        if piece and not _OTHER_EVENT.search(event.name):
            sources[event.name, place].append((event, piece))
    # Beside the answer, a stream may report its progress and sources. Two rival answers are not guessed at.
    answers = {_text(found) for found in sources.values() if _holds_answer(found[0][0], events)}
    if not sources and any(map(finish_reason, events)):
        return ""
    return min(answers) if len({answer.strip() for answer in answers}) == 1 else None


def _picked(events: Sequence[Event], find: Callable[[Any], Any]) -> Any:
    """Texts are joined, and of other values the last one counts."""
    found = [(event, value) for event in events if (value := find(_searchable(event))) is not None]
    if found and all(isinstance(value, str) for _, value in found):
        return _text(found)
    return found[-1][1] if found else None


def _searchable(event: Event) -> Any:
    if isinstance(event.value, dict):
        return {"event": event.name, **event.value}
    if isinstance(event.value, list):
        return event.value
    return {"event": event.name, "data": event.value if isinstance(event.value, str) else event.text}


def _holds_answer(event: Event, events: Sequence[Event]) -> bool:
    """By its name, or because no event of another name has anything to say."""
    if is_last(event) or _ANSWER_EVENT.search(event.name):
        return True
    others = (other for other in events if other.name != event.name)
    return all(is_last(other) and not _has_content(other) for other in others)


def _has_content(event: Event) -> bool:
    return isinstance(event.value, dict) and bool(event.value.keys() - {"type", "event", "done"})


def _pieces(events: Sequence[Event]) -> Iterator[tuple[Event, str, str]]:
    by_name: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        by_name[event.name].append(event)
    for alike in by_name.values():
        # Among bare tokens, one such as 12 or {} only happens to be JSON.
        data = [event for event in alike if not is_last(event)]
        if all(isinstance(event.value, dict | list) for event in data):
            yield from ((event, *piece) for event in alike if (piece := _piece_of(event.value)))
        elif all(isinstance(event.value, str) for event in data):
            yield from ((event, "", event.value) for event in data)
        elif not any(map(_has_content, data)):
            yield from ((event, "", event.text) for event in data)


def _piece_of(value: Any) -> tuple[str, str] | None:
    for path in _PIECES:
        found = path.search(value)
        if isinstance(found, list) and path.expression.startswith("candidates"):
            found = "".join(found)
        if isinstance(found, str):
            return path.expression, found
    return None


def _text(found: Sequence[tuple[Event, str]]) -> str:
    """Some applications send all the text so far in each event, or all of it again in the last."""
    pieces = [piece for _, piece in found if piece]
    if len(set(pieces)) > 1 and all(later.startswith(piece) for piece, later in pairwise(pieces)):
        return pieces[-1]
    before = "".join(pieces[:-1])
    if pieces and pieces[-1] == before and (len(set(pieces)) > 2 or is_last(found[-1][0])):
        return before
    return "".join(pieces)


def tool_calls(events: Sequence[Event]) -> tuple[ToolCall, ...]:
    calls: dict[Any, ToolCall] = {}
    for number, event in enumerate(events):
        for place, call in enumerate(_WHOLE_CALLS.search(event.value) or ()):
            calls[number, place] = read_call(call)
        if event.name == "tool-input-available":  # Vercel's AI SDK
            calls[number, 0] = ToolCall(event.get("toolName"), json.dumps(event.get("input")))
        for index, name, arguments in _call_pieces(event):
            begun = calls.get(index, ToolCall("", ""))
            calls[index] = ToolCall(begun.name or name or "", begun.arguments + (arguments or ""))
    return tuple(call._replace(arguments=call.arguments or "{}") for call in calls.values() if call.name)


def _call_pieces(event: Event) -> Iterator[tuple[Any, str | None, str | None]]:
    """OpenAI and Anthropic name a call, and then send its arguments bit by bit."""
    for piece in _CALL_PIECES.search(event.value) or ():
        function = piece.get("function") or {}
        yield piece.get("index", piece.get("id")), function.get("name"), function.get("arguments")
    if event.name == "content_block_start":
        yield event.get("index"), event.get("content_block").get("name"), None
    if event.name == "content_block_delta":
        yield event.get("index"), None, event.get("delta").get("partial_json")


def hints_at_calls(events: Sequence[Event]) -> bool:
    """Whether some event may hold a call in a form that `tool_calls` does not know."""
    # The Responses API repeats the tools that were offered.
    own = [event for event in events if not event.name.startswith("response.")]
    return any(TOOL_EVENT.search(event.name) or _CALL_EVENT.search(event.text) for event in own)


def mark_finish(reply: Reply, events: Sequence[Event]) -> None:
    reason = next(filter(None, map(finish_reason, reversed(events))), "").replace("-", "_")
    if reason in ("length", "max_tokens", "max_output_tokens"):
        reply.finish = "length"
    elif reason in ("content_filter", "safety"):
        reply.finish = "blocked"
    elif reason == "refusal":
        reply.finish = "refusal"
    elif reason in ("error", "abort") or any(event.name == "response.incomplete" for event in events):
        raise unfinished(reason)
