"""From calls of a model to conversations. Each call repeats the turns before it, so the last is kept."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from metal.inputs.formats import limits
from metal.inputs.formats.grid import Table, make_table
from metal.inputs.formats.values import cell_text
from metal.inputs.messages.answers import read_answer
from metal.inputs.messages.turns import Log, Turn, as_list, parsed
from metal.inputs.nested import Malformed, Unusable, parse_cell
from metal.inputs.traces.spans import (
    CONVENTIONS,
    Convention,
    Span,
    add_event,
    as_span,
    at,
    event_role,
    parent_id,
    span_id,
    trace_id,
)

_COLUMNS = ("id", "messages", "tools", "model")
_NO_MESSAGES = "no messages, which tracing records only where content capture is switched on"


@dataclass
class _Conversation:
    position: int
    """The number of its first call in the export."""
    id: str = ""
    messages: str = ""
    tools: str = ""
    model: str = ""
    parent: tuple[str, str] = ("", "")
    agent_of: str | None = None
    """For an agent's own span, its trace. It stands in only if that has no calls of a model."""


class Collector:
    """Takes the objects of an export one by one, and holds no more than the conversations so far."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._numbers: dict[object, int] = {}
        """Each call's number, by its id. An export may list a call twice, once without its content."""
        self._names: dict[str, None] = {}
        self._kept: dict[int, _Conversation] = {}
        self._by_mark: dict[int, list[int]] = {}
        self._continued: set[int] = set()
        self._traces: set[str] = set()
        self._tools: dict[str, str] = {}
        self._agents_tools: dict[tuple[str, str], str] = {}
        self._unfinished: dict[str, Span] = {}
        self._unread: dict[int, tuple[str, str] | None] = {}
        """For each call that could not be read, its trace and the reason."""

    @property
    def found_calls(self) -> bool:
        return bool(self._numbers or self._unfinished)

    def take(self, value: Mapping[str, Any]) -> None:
        """Read a span of any kind."""
        span = as_span(value)
        limits.check_nesting(span, self._name)
        id = span_id(span)
        if event_role(span):
            ids = {"trace_id": trace_id(span), "span_id": id}
            add_event(self._unfinished.setdefault(id or trace_id(span), ids), span)
        elif "dotted_order" in span and id in self._unfinished:  # LangSmith uploads a run in two halves
            self._unfinished[id]["outputs"] = span.get("outputs")
        elif id and span.get("run_type") == "llm" and not at(span, "outputs"):
            self._unfinished[id] = span
        else:
            self._add(span)

    def table(self, most: int | None) -> Table:
        while self._unfinished:
            self._add(self._unfinished.pop(next(iter(self._unfinished))))
        kept = [each for each in self._kept.values() if each.agent_of not in self._traces]
        kept = sorted(kept, key=lambda each: each.position)[:most]
        rows = [
            [each.id, each.messages, each.tools or self._agents_tools.get(each.parent, ""), each.model]
            for each in kept
        ]
        positions = [each.position for each in kept]
        _number_ids(rows)
        table = make_table(self._name, _COLUMNS, rows, positions, "model call", self._name)
        table.layout = f"conversations from {' and '.join(self._names)} traces"
        table.is_export = True
        for number, unread in self._unread.items():
            # Frameworks wrap a call in several spans, of which one has the messages.
            if unread and not (unread[0] in self._traces and unread[1] == _NO_MESSAGES):
                table.skipped.setdefault(unread[1], []).append(number)
        return table

    def _add(self, span: Span) -> None:
        convention = next((each for each in CONVENTIONS if each.is_call(span)), None)
        is_agent = at(span, "gen_ai.operation.name") == "invoke_agent"
        if convention is None:
            return
        trace, session = trace_id(span), cell_text(at(span, *convention.session), "")
        if is_agent:
            self._agents_tools[trace, span_id(span)] = self._tools_cell(as_list(at(span, *convention.tools)))
            if not at(span, *convention.input):
                return
        self._names[convention.name] = None
        number = len(self._numbers) + 1
        number = self._numbers.setdefault((trace, span_id(span) or number), number)
        try:
            log, answer = _read_call(span, convention)
        except (Malformed, Unusable) as reason:
            because = f"an input that {reason}" if isinstance(reason, Malformed) else str(reason)
            self._unread.setdefault(number, (trace, because))
            return
        self._unread[number] = None
        if trace and not is_agent:
            self._traces.add(trace)
        seeds = hash((is_agent, "trace", trace or number)), hash((is_agent, "session", session))
        if conversation := self._place(number, log.turns, answer, *seeds):
            written = [item for turn in (*log.turns, *answer) for item in _written(turn)]
            conversation.id = session or trace or span_id(span)
            conversation.messages = cell_text(written, "")
            conversation.tools = self._tools_cell(log.tools) or conversation.tools
            conversation.model = cell_text(at(span, *convention.model), "")
            conversation.parent = trace, parent_id(span)
            conversation.agent_of = trace if is_agent else None

    def _tools_cell(self, tools: list[Any]) -> str:
        """Conversations with the same tools share one text."""
        cell = cell_text(_definitions(tools) or None, "")
        return self._tools.setdefault(cell, cell)

    def _place(
        self, number: int, turns: list[Turn], answer: list[Turn], trace: int, session: int
    ) -> _Conversation | None:
        """Drop the calls that this one goes on from, and keep it unless another goes on from it.

        A call goes on from one of its trace whose input it begins with, and from one of its session whose
        input and answer it begins with, even under another system prompt.
        """
        *earlier_in_trace, in_trace = _marks(turns, trace)
        in_session = list(_marks([turn for turn in turns if turn.role != "system"], session))
        own = [in_trace, *list(_marks(answer, in_session[-1]))[-1:]]
        conversation = _Conversation(number)
        for mark in (*earlier_in_trace, *in_session, in_trace):  # the same input again is a retry
            for earlier in self._by_mark.pop(mark, ()):
                if dropped := self._kept.pop(earlier, None):
                    conversation.position = min(conversation.position, dropped.position)
                    conversation.tools = dropped.tools
        self._continued.update(earlier_in_trace, in_session)
        if not self._continued.isdisjoint(own):
            return None
        for mark in own:
            self._by_mark.setdefault(mark, []).append(number)
        self._kept[number] = conversation
        return conversation


def _read_call(span: Span, convention: Convention) -> tuple[Log, list[Turn]]:
    log = Log(tools=as_list(at(span, *convention.tools)))
    if not (given := at(span, *convention.input)):
        raise Unusable(_NO_MESSAGES)
    log.add_request(_whole(given))
    log.add_system(at(span, *convention.system))
    if not any(turn.role == "user" for turn in log.turns):
        raise Unusable("no user turn")
    answer = None
    with suppress(Malformed, Unusable):  # it is only the expected answer
        output = _whole(at(span, *convention.output))
        answer = (
            [Turn("assistant", [output])]
            if isinstance(output, str)
            else read_answer(output, expects_calls=True)
        )
    return log, answer or []


def _whole(value: Any) -> Any:
    """Exporters cut long attributes short, and what is left of their JSON is no message."""
    return parse_cell(value) if isinstance(value, str) else value


def _marks(turns: list[Turn], mark: int) -> Iterator[int]:
    """A hash of each beginning of a conversation. Ids and the layout of arguments change between calls."""
    for turn in turns:
        for message in turn.messages():
            names = tuple(call.name for call in message.tool_calls)
            mark = hash((mark, message.role, message.content.strip(), names))
            yield mark


def _written(turn: Turn) -> Iterator[dict[str, Any]]:
    """A turn and its results in OpenAI's shape."""
    calls = [call._asdict() for call in turn.calls]
    yield {"role": turn.role, "content": turn.text, **({"tool_calls": calls} if calls else {})}
    for index, result in sorted(turn.results.items()):
        ties = {"tool_call_id": turn.calls[index].id, "name": turn.calls[index].name}
        yield {
            "role": "tool",
            "content": result.text,
            **ties,
            **({"is_error": True} if result.failed else {}),
        }


def _definitions(tools: list[Any]) -> list[Any]:
    """Each tool once. Attributes hold its schema as JSON text."""
    found = {}
    for item in tools:
        tool = at(item, "tool.json_schema") or parsed(item)
        if isinstance(tool, dict) and "parameters" in tool:
            tool = {**tool, "parameters": parsed(tool["parameters"])}
        found[json.dumps(at(tool, "function.name", "name") or tool)] = tool
    return list(found.values())


def _number_ids(rows: list[list[str]]) -> None:
    """The agents within one trace each have a conversation."""
    seen: dict[str, int] = {}
    for row in rows:
        seen[row[0]] = count = seen.get(row[0], 0) + 1
        if row[0] and count > 1:
            row[0] += f"-{count}"
