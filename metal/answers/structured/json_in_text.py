"""Free text that turns out to be JSON. A judge of prose would miss its changed values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from metal.answers.structured.json_kind import Json
from metal.answers.structured.json_reading import Found, parse_json
from metal.answers.structured.json_reply import read_json
from metal.core.extension.answer import Answer, AnswerField, AnswerKind, Judgement, Judging
from metal.core.extension.backend import Reply
from metal.core.task import Task

_JSON = Json()


class OrJson(AnswerKind):
    """Goes before a kind of text, and compares two replies field by field if each is nothing but JSON."""

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        answer = super().read(text, reply, task, fields)
        bare = re.sub(r"\A```\w*\s|\s```\Z", "", text)
        found = parse_json(bare)
        if not found and re.match(r"\{.*\}\s*\n\{", bare):
            records = read_json(bare)
            found = records if records and not (records.remarks or records.asides) else None
        # Among passages, [1] is a citation.
        is_structured = found is not None and isinstance(found.values[0], dict if task.lists else dict | list)
        return replace(answer, data=found) if answer and is_structured else answer

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        return _JSON.fields(answer, task) if _are_json(answer) else ()

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        _JSON.prepare([pair for pair in compared if _are_json(*pair)], judging)
        super().prepare([pair for pair in compared if not _are_json(*pair)], judging)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        if _are_json(original, follow_up):
            return _JSON.compare(original, follow_up, judging)
        return super().compare(original, follow_up, judging)


def _are_json(*answers: Answer) -> bool:
    return all(isinstance(answer.data, Found) for answer in answers)
