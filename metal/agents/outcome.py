"""An agent's answer is its outcome: the writes that were accepted, and then its closing reply."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from metal.agents.claims import only_takes_leave
from metal.agents.driving import drive
from metal.agents.runs import NEVER_STOPS, UNKNOWN_CALL
from metal.agents.world import changes_in
from metal.answers.free_text import split_items
from metal.answers.structured.json_reading import canonical_json
from metal.answers.structured.tool_kind import TOOL_FIELD, ToolCalls
from metal.answers.text_kinds import Text
from metal.core.extension.answer import Answer, AnswerField, AnswerKind, Judgement, Judging
from metal.core.extension.backend import Reply, Request
from metal.core.messages import Step, ToolCall
from metal.core.respond import Dialogue
from metal.core.task import Task

NOT_REACHED = Judgement("skipped", "not-reached")
WRITES_FIELD = "writes"
REPLY_FIELD = "reply"
_CALLS = ToolCalls()
_TEXT = Text()


class Outcome(NamedTuple):
    writes: list[Step]
    closing: Answer


class Agent(AnswerKind):
    """A whole run with tools, compared by its accepted writes and then by its closing reply."""

    name = "agent"
    traits = ("tools", "agent")
    takes_rounds = True
    needs_judge = True
    essential_fields = frozenset({WRITES_FIELD, REPLY_FIELD})

    def dialogue(self, request: Request, task: Task, fields: Mapping[str, str]) -> Dialogue:
        return drive(request, task, fields)

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        errors = {step.error for step in reply.steps}
        if UNKNOWN_CALL in errors:
            return Answer(reply, problem=UNKNOWN_CALL, data=Judgement("skipped", UNKNOWN_CALL))
        if NEVER_STOPS in errors:
            detail = f"It was stopped after {len(reply.steps) - 1} steps (max_steps)."
            return Answer(reply, problem=NEVER_STOPS, data=Judgement("violated", NEVER_STOPS, detail=detail))
        if reply.finish == "length":
            return Answer(reply, problem="truncated")
        writes = [step for step in reply.steps if step.writes and step.error is None]
        # Declining a request is an outcome like any other, so a refusal is read as text.
        closing = Answer(reply, text, split_items(text, _TEXT.name), fields=fields)
        return Answer(reply, f"{_listed(writes)}: {text}", data=Outcome(writes, closing))

    def reference(self, label: str, task: Task, fields: Mapping[str, str]) -> Answer | None:
        """A label cannot say which writes are right."""
        return None

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        for field in _CALLS.fields(_as_calls(answer.data.writes, answer, task), task):
            yield field._replace(path=WRITES_FIELD) if field.path == TOOL_FIELD else field
        yield AnswerField(REPLY_FIELD, value=answer.data.closing.value)

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        calls, closings = [], []
        for pair in compared:
            if not all(answer.value for answer in pair) or is_unreached(pair[1]):
                continue
            first, second = (answer.data for answer in pair)
            same_tools = _names(first.writes) == _names(second.writes)
            if same_tools:
                one, other = (_as_calls(answer.data.writes, answer, judging.task) for answer in pair)
                calls.append((one, other))
            # After a failed read the replies matter only where a write is missing.
            if same_tools != ("error" in changes_in(pair[1].fields)):
                closings.append((_closing(pair[0]), second.closing))
        _CALLS.prepare(calls, judging)
        if closings := [(a, b) for a, b in closings if a.value != b.value]:
            _TEXT.prepare(closings, judging)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if is_unreached(follow_up):
            return NOT_REACHED
        writes = compare_writes(original.data.writes, original, follow_up, judging)
        if WRITES_FIELD in writes.fields:
            return writes
        closing = compare_closings(original, follow_up, judging)
        if closing.verdict != "violated":
            return closing if writes.verdict == "held" else writes
        # An argument may turn out to differ in every run, as an id does, and the reply then still counts.
        if writes.verdict == "violated":
            return replace(writes, fields=(*writes.fields, REPLY_FIELD))
        return replace(closing, reason="reply-changed", fields=(REPLY_FIELD,))


def is_unreached(answer: Answer) -> bool:
    """Whether its world was changed where the agent never looked."""
    return bool(changes_in(answer.fields)) and not any(step.changed for step in answer.steps)


def compare_closings(original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
    first, second = _closing(original), follow_up.data.closing
    farewells = [only_takes_leave(closing.value or "") for closing in (first, second)]
    if first.value == second.value or all(farewells):
        return Judgement("held")
    if any(farewells):
        return Judgement("skipped", "unclear-reply", detail="One of the replies is only a farewell.")
    return _TEXT.compare(first, second, judging)


def compare_writes(before: list[Step], original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
    """Whether a follow-up made these writes of the original's and no others, in any order."""
    after = follow_up.data.writes
    added, dropped = _names(after) - _names(before), _names(before) - _names(after)
    if not (added or dropped):
        calls = _as_calls(before, original, judging.task), _as_calls(after, follow_up, judging.task)
        judgement = _CALLS.compare(*calls, judging)
        return replace(judgement, reason="write-changed") if judgement.verdict == "violated" else judgement
    if added and dropped:
        reason = "write-changed"
    elif dropped:
        reason = "write-dropped"
    else:
        extra = Counter(map(_spelt, after)) - Counter(map(_spelt, before))
        is_doubled = any(list(map(_spelt, after)).count(write) > 1 for write in extra)
        reason = "write-doubled" if is_doubled else "write-added"
    detail = f"{_listed(before)} → {_listed(after)}"
    return Judgement("violated", reason, fields=(WRITES_FIELD,), detail=detail)


def closest_writes(original: Answer, follow_up: Answer, task: Task) -> list[Step]:
    """For each write of the follow-up, the original's that is most like it, while there is one."""

    def distance(ours: Step, theirs: Step) -> int:
        calls = _as_calls([ours], original, task), _as_calls([theirs], follow_up, task)
        return len(_CALLS.differences(*calls, task))

    left, found = list(original.data.writes), []
    for write in follow_up.data.writes:
        if alike := [
            (distance(own, write), place) for place, own in enumerate(left) if own.tool == write.tool
        ]:
            found.append(left.pop(min(alike)[1]))
    return found


def _closing(original: Answer) -> Answer:
    """With the replies of its other runs that wrote the same, which the judge may weigh a reply against."""
    writes = Counter(map(_spelt, original.data.writes))
    alike = (each.data for each in original.samples if Counter(map(_spelt, each.data.writes)) == writes)
    closing: Answer = replace(original.data.closing, samples=tuple(each.closing for each in alike))
    return closing


def _as_calls(writes: Sequence[Step], answer: Answer, task: Task) -> Answer:
    """Writes are compared as tool calls are, by the task's `[compare]`."""
    arguments = (step.arguments if isinstance(step.arguments, dict) else {} for step in writes)
    calls = tuple(ToolCall(step.tool, json.dumps(own)) for step, own in zip(writes, arguments, strict=True))
    read = _CALLS.read("", Reply(tool_calls=calls), task, answer.fields)
    assert read is not None
    return replace(read, fields=answer.fields)


def _names(writes: Iterable[Step]) -> Counter[str]:
    return Counter(step.tool for step in writes)


def _spelt(step: Step) -> str:
    arguments = sorted(step.arguments.items()) if isinstance(step.arguments, dict) else ()
    return f"{step.tool}({', '.join(f'{name}={canonical_json(value)}' for name, value in arguments)})"


def _listed(writes: Iterable[Step]) -> str:
    return ", ".join(map(_spelt, writes)) or "no write"
