"""The results that a log holds, for a model that METAL drives without any real tool."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from metal.agents.runs import UNKNOWN_CALL, Run, Stopped
from metal.agents.values import parsed
from metal.answers.structured.json_diff import Differ
from metal.answers.structured.tool_kind import argument_rules
from metal.core.extension.backend import Request
from metal.core.messages import Step, ToolCall
from metal.core.paths import NOTE
from metal.core.task import Task

RECORDED = f"{NOTE}.recorded"
"""A log's calls: a JSON list of `tool`, `arguments`, `result`, and perhaps `error` and `earlier`."""
WRITES_UNKNOWN = (
    "An agent's results come from its logs here, so the task must say which of its tools write, such as "
    'writes = ["refund"], or writes = [] if none does.'
)


class RecordedError(Exception):
    """The log shows that this call failed. The message is the result as it was logged."""


class Recording:
    def __init__(self, task: Task, fields: Mapping[str, str]) -> None:
        self._task = task
        self.writes = task.writes or ()
        calls = json.loads(fields.get(RECORDED) or "[]")
        self._later = [call for call in calls if not call.get("earlier")]
        self._earlier = [call for call in calls if call.get("earlier")]

    def answer(self, call: ToolCall, run: Run, request: Request) -> str:
        arguments, writes = parsed(call.arguments.strip() or "{}"), call.name in self.writes
        # A call that the log has twice gets its results in turn, and after those the last again.
        matches = self._matches(self._later, call.name, arguments)
        matches = matches or self._matches(self._earlier, call.name, arguments)[-1:]
        if not matches:
            run.steps.append(Step(call.name, arguments, error=UNKNOWN_CALL, writes=writes))
            raise Stopped
        with run.step(call.name, arguments, writes) as finish:
            if len(matches) > 1:
                self._later.remove(matches[0])
            if is_error(matches[0]):
                raise RecordedError(matches[0]["result"])
            return str(finish(matches[0]["result"]))

    def _matches(self, calls: list[dict[str, Any]], tool: str, arguments: Any) -> list[dict[str, Any]]:
        differ = Differ(argument_rules(self._task, tool), lambda path, first, second: second)
        return [
            call
            for call in calls
            if call["tool"] == tool and not differ.differences(call["arguments"], arguments, tool)
        ]


def is_error(call: Mapping[str, Any]) -> bool:
    """Whether a logged call failed: the log says so, or its result is an error's text or object."""
    result = parsed(call["result"])
    if isinstance(result, dict):
        return bool(call.get("error") or result.get("error"))
    return bool(call.get("error") or re.match(r"(?i)\W*\w*(?:error|exception)\b", str(result)))
