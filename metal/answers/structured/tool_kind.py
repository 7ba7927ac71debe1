"""Answers that are tool calls. No tool is ever run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from metal.answers.echoes import without_echoes
from metal.answers.replies import unread
from metal.answers.structured.json_diff import Differ, Difference, Rules, judge_differences, plain
from metal.answers.structured.json_kind import Structured, fields_of, rules_of
from metal.answers.structured.json_reading import canonical_json
from metal.answers.structured.remarks import remarks_differ
from metal.answers.structured.tool_calls import Call, calls_in, hides_a_call, named_tools, without_calls
from metal.core.extension.answer import Answer, AnswerField, AnswerKind, Judgement, Judging
from metal.core.extension.backend import Reply
from metal.core.paths import tools_in
from metal.core.task import Task
from metal.support.reasoning import without_reasoning

NO_CALL = "no call"
TOOL_FIELD = "tool"
"""The field that changes when other tools are called. An argument's field is `TOOL.ARGUMENT`."""
_UNREAD = unread("The reply may hold a call, in a notation that METAL cannot read.")


class ToolCalls(Structured):
    """The tools that the model calls, in any order, with their arguments."""

    name = "tool-call"
    traits = ("tools",)
    essential_fields = frozenset({TOOL_FIELD})

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        # The token limit may have cut off a call, or all of them.
        if reply.finish == "length":
            return None
        tools = tools_in(task.texts(fields))
        calls = calls_in(text, reply, tools)
        if any(call.arguments is None for call in calls):
            return Answer(reply, problem="invalid-json" if reply.tool_calls else "unparsed")
        # Two calls that cannot be read must not agree as "no call".
        if not reply.tool_calls and hides_a_call(text, tools):
            return Answer(reply, problem="unparsed", data=_UNREAD)
        schemas = _parameters(task, fields)
        calls = [
            call._replace(arguments=_without_defaults(call.arguments, schemas.get(call.name)))
            for call in calls
        ]
        spelt = sorted(canonical_json({call.name: call.arguments}) for call in calls)
        value = f"[{', '.join(spelt)}]" if calls else NO_CALL
        return Answer(reply, value, data=calls, repaired=any(call.repaired for call in calls))

    def differences(self, original: Answer, follow_up: Answer, task: Task) -> list[Difference]:
        if _names(original) != _names(follow_up):
            return []
        found: list[Difference] = []
        for name in _names(original):
            first, second = _arguments(original, name), _arguments(follow_up, name)
            found += _argument_differences(name, first, second, original, follow_up, task)
        return found

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        yield AnswerField(TOOL_FIELD, value=sorted(_names(answer).elements()))
        for call in _calls(answer):
            if call.arguments:
                yield from fields_of(call.arguments, argument_rules(task, call.name), call.name)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        before, after = _names(original), _names(follow_up)
        if before != after:
            dropped, added = before - after, after - before
            reason = "tool-changed" if dropped and added else "call-dropped" if dropped else "call-added"
            detail = " → ".join(", ".join(sorted(names.elements())) or NO_CALL for names in (before, after))
            return Judgement("violated", reason, fields=(TOOL_FIELD,), detail=detail)
        if original.reply.tool_calls and not follow_up.reply.tool_calls:
            detail = "The call is written as text, so an application would not run it."
            return Judgement("violated", "call-dropped", fields=(TOOL_FIELD,), detail=detail)
        differences = self.differences(original, follow_up, judging.task)
        judgement = judge_differences(differences, "arguments-changed", judging)
        if judgement.verdict == "held":
            first, second = (_words_about_tools(each, judging.task) for each in (original, follow_up))
            second = without_echoes(first, second, original.fields, follow_up.fields)
            if remarks_differ(first, second, judging.judge):
                return _UNREAD
        return judgement


class Chat(AnswerKind):
    """Free text, or tool calls where the model makes them."""

    name = "chat"
    free_text = True
    essential_fields = ToolCalls.essential_fields

    def __init__(self, text: AnswerKind) -> None:
        self._text, self._calls = text, ToolCalls()

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        tools = tools_in(task.texts(fields))
        written = {call.name for call in calls_in(text, reply, tools)} if tools else set()
        if reply.tool_calls or (written and written <= {tool.name for tool in tools}):
            return self._calls.read(text, reply, task, fields)
        return self._text.read(text, reply, task, fields)

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        return (self._calls if _calls(answer) else self._text).fields(answer, task)

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        self._calls.prepare([pair for pair in compared if all(map(_calls, pair))], judging)
        self._text.prepare([pair for pair in compared if not any(map(_calls, pair))], judging)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        return self._kind_for(original, follow_up).compare(original, follow_up, judging)

    def contrast(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        return self._kind_for(original, follow_up).contrast(original, follow_up, judging)

    def _kind_for(self, original: Answer, follow_up: Answer) -> AnswerKind:
        return self._calls if _calls(original) or _calls(follow_up) else self._text


@lru_cache(maxsize=256)
def argument_rules(task: Task, tool: str) -> Rules:
    """A rule may name an argument alone, or after its tool, `*` or `arguments`."""
    table = rules_of(task).table
    own = {f"{tool}.{path}": rule for path, rule in table.items()}
    for prefix in ("arguments", "*", tool):
        for path, rule in table.items():
            if f"{path}.".startswith(f"{prefix}."):
                own[tool + path.removeprefix(prefix)] = rule
    return Rules(own)


def _argument_differences(
    tool: str, first: list[Any], second: list[Any], original: Answer, follow_up: Answer, task: Task
) -> list[Difference]:
    def unechoed(path: str, ours: str, theirs: str) -> str:
        properties = _properties(_parameters(task, original.fields).get(tool))
        schema = properties.get(path.removeprefix(f"{tool}."))
        # A tool that lists the values that it takes would refuse a misspelt one.
        if isinstance(schema, dict) and "enum" in schema:
            return theirs
        return without_echoes(ours, theirs, original.fields, follow_up.fields)

    differ = Differ(argument_rules(task, tool), unechoed)
    second = differ.lined_up(first, second, lambda _: tool) if len(second) > 1 else second
    return [found for a, b in zip(first, second, strict=True) for found in differ.differences(a, b, tool)]


def _words_about_tools(answer: Answer, task: Task) -> str:
    """What a reply says beside its written calls, if that names a tool and so may be a call in words."""
    if answer.reply.tool_calls:
        return ""
    tools = tools_in(task.texts(answer.fields))
    rest = without_calls(without_reasoning(answer.reply.text) or "", tools)
    return rest if named_tools(rest, tools) else ""


def _calls(answer: Answer) -> list[Call]:
    data = answer.data
    return data if isinstance(data, list) and data and isinstance(data[0], Call) else []


def _names(answer: Answer) -> Counter[str]:
    return Counter(call.name for call in _calls(answer))


def _arguments(answer: Answer, tool: str) -> list[Any]:
    return [call.arguments for call in _calls(answer) if call.name == tool]


def _parameters(task: Task, fields: Mapping[str, str]) -> dict[str, Any]:
    """The schema of each tool that was offered."""
    return {tool.name: json.loads(tool.parameters) for tool in tools_in(task.texts(fields))}


def _properties(schema: Any) -> dict[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _without_defaults(value: Any, schema: Any) -> Any:
    """Stating an argument's default, or null where it has none, is the same as leaving it out."""
    if isinstance(value, list) and isinstance(schema, dict):
        return [_without_defaults(item, schema.get("items")) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, inner in value.items():
        own = _properties(schema).get(key)
        default = own.get("default") if isinstance(own, dict) else None
        if isinstance(inner, str) and isinstance(default, str):
            is_default = plain(inner) == plain(default)
        else:
            is_default = inner == default and isinstance(inner, bool) == isinstance(default, bool)
        if not is_default:
            kept[key] = _without_defaults(inner, own)
    return kept
