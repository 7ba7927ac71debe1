"""Answers in JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from metal.answers.citations import renumbered
from metal.answers.echoes import without_echoes
from metal.answers.structured.json_diff import (
    Differ,
    Difference,
    Rules,
    below,
    judge_differences,
    texts_to_judge,
)
from metal.answers.structured.json_reading import Found, canonical_json, find_json, parse_json
from metal.core.extension.answer import Answer, AnswerField, AnswerKind, Judgement, Judging
from metal.core.extension.backend import Reply
from metal.core.task import Task
from metal.language.english.refusals import is_refusal
from metal.support.json_schema import validator_of

_LONGEST_MESSAGE = 200


class Structured(AnswerKind):
    """A kind whose answers are compared field by field. Subclasses write `differences`."""

    def differences(self, original: Answer, follow_up: Answer, task: Task) -> list[Difference]:
        raise NotImplementedError

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        texts = {
            texts: None
            for first, second in compared
            if first.value and second.value and first.value != second.value
            for texts in texts_to_judge(self.differences(first, second, judging.task))
        }
        if texts and judging.judge:
            judging.judge.compare(list(texts))

    def contrast(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        # After a reversal, the edit's words are the very difference, so they are no echo.
        return super().contrast(original, replace(follow_up, fields=original.fields), judging)


class Json(Structured):
    """A JSON object or array, compared field by field."""

    name = "json"
    traits = ("json",)
    reads_input = False

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        candidates = json_candidates(text, reply, task)
        if not candidates:
            is_other_problem = not text or reply.finish == "length" or is_refusal(text)
            return None if is_other_problem else Answer(reply, problem="invalid-json")
        for found in candidates:
            if not _schema_errors(found.value, task):
                return Answer(reply, canonical_json(found.value), data=found, repaired=found.repaired)
        if reply.finish == "length":
            return None
        if candidates[0].unclosed:
            return Answer(reply, problem="invalid-json")
        errors = _schema_errors(candidates[0].value, task)
        detail = "; ".join(dict.fromkeys(errors.values()))[:_LONGEST_MESSAGE]
        broken = Judgement("violated", "schema-broken", fields=tuple(filter(None, errors)), detail=detail)
        return Answer(reply, problem=broken.reason, data=broken)

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        return fields_of(answer.data.value, rules_of(task))

    def differences(self, original: Answer, follow_up: Answer, task: Task) -> list[Difference]:
        differ = Differ(
            rules_of(task), lambda _, a, b: without_echoes(a, b, original.fields, follow_up.fields)
        )
        first = renumbered(original.data.value, original.fields, original.fields, task)
        second = renumbered(follow_up.data.value, follow_up.fields, original.fields, task)
        return differ.differences(first, second)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        # What is missing from a reply that breaks off is missing for that reason.
        broke_off = follow_up.data.unclosed and not original.data.unclosed
        reason = "invalid-json" if broke_off else "field-changed"
        return judge_differences(self.differences(original, follow_up, judging.task), reason, judging)


def fields_of(value: Any, rules: Rules, path: str = "", holder: str = "") -> Iterator[AnswerField]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from fields_of(inner, rules, below(path, key), path)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from fields_of(item, rules, below(path, index), holder)
    elif path or isinstance(value, list):
        yield AnswerField(path, holder, value, rules.at(path) == "ignore")


def json_candidates(text: str, reply: Reply, task: Task) -> list[Found]:
    """The JSON values in a reply, the likeliest first. `text` is the reply without its reasoning."""
    # A string inside valid JSON may look like the end of a reasoning block.
    whole = parse_json(reply.text) or parse_json(text)
    if whole and (task.schema or isinstance(whole.value, dict | list)):
        return [whole]
    return [found for found in find_json(text) if not (found.unclosed and reply.finish == "length")]


@lru_cache(maxsize=16)
def rules_of(task: Task) -> Rules:
    return Rules(task.compare)


def _schema_errors(value: Any, task: Task) -> dict[str, str]:
    """What is wrong, by dotted path."""
    errors = {}
    for error in _validator(task).iter_errors(value) if task.schema else ():
        path = ".".join(map(str, error.absolute_path))
        # These two are reported at the object, and name the key only in their message.
        keys = {"required": error.validator_value, "additionalProperties": error.instance}
        named = [below(path, key) for key in keys.get(error.validator, ()) if repr(key) in error.message]
        for field in named or [path]:
            errors[field] = f"{path}: {error.message}" if path else error.message
    return errors


@lru_cache(maxsize=16)
def _validator(task: Task) -> Any:
    return validator_of(task.schema)
