"""Says how much JSON had to be repaired, and when JSON is being compared as if it were prose."""

from __future__ import annotations

from collections.abc import Sequence

from metal.answers.json_kind import json_candidates
from metal.answers.json_reading import find_json
from metal.answers.replies import without_reasoning
from metal.answers.tool_calls import calls_in
from metal.core.backend import Reply
from metal.core.case import Case
from metal.core.run_info import RunInfo
from metal.evaluation.analysis import Analysis
from metal.evaluation.findings import Part, Row
from metal.evaluation.wording import counted

_INPUTS_LOOKED_AT = 200


class Repairs(Analysis):
    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._read = self._repaired = self._after_valid = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return info.task.answer in ("json", "tool-call")

    def add(self, case: Case, is_copy: bool) -> None:
        original = [self._is_repaired(case.reply)] if case.reply and case.answer else []
        follow_ups = [self._is_repaired(pair.reply) for pair in case.pairs if pair.reply and pair.answer]
        self._read += len(original) + len(follow_ups)
        self._repaired += sum(original) + sum(follow_ups)
        self._after_valid += sum(follow_ups) if original == [False] else 0

    def finish(self, rows: Sequence[Row]) -> Part:
        if not self._repaired:
            return Part()
        note = (
            f"The JSON had to be repaired in {self._repaired:,} of the {self._read:,} replies that were read."
        )
        if self._after_valid:
            note += (
                f" In {counted(self._after_valid, 'pair')}, only the follow-up's needed it: an application "
                "that does not repair JSON would fail there."
            )
        return Part(notes=[note])

    def _is_repaired(self, reply: Reply) -> bool:
        text, task = without_reasoning(reply.text) or "", self.info.task
        if task.answer == "json":
            return any(found.repaired for found in json_candidates(text, reply, task)[:1])
        return any(call.repaired for call in calls_in(text, reply))


class JsonAsText(Analysis):
    def __init__(self, info: RunInfo) -> None:
        super().__init__(info)
        self._answers = self._json = 0

    @classmethod
    def applies(cls, info: RunInfo) -> bool:
        return info.task.answer in ("text", "sentences")

    def add(self, case: Case, is_copy: bool) -> None:
        if case.answer and self._answers < _INPUTS_LOOKED_AT:
            self._answers += 1
            self._json += bool(find_json(case.answer))

    def finish(self, rows: Sequence[Row]) -> Part:
        if not self._json or 2 * self._json < self._answers:
            return Part()
        warning = (
            "The replies are JSON, but they are compared as free text, which misses changed values. "
            'Set answer = "json" in the task file to compare them field by field, or answer = "tool-call" '
            "if they are calls."
        )
        return Part(warnings=[warning])
