"""Answers in JSON."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from metal.answers.citations import renumbered
from metal.answers.echoes import without_echoes
from metal.answers.replies import unread
from metal.answers.structured.json_diff import (
    Differ,
    Difference,
    Rules,
    below,
    judge_differences,
    plain,
    texts_to_judge,
)
from metal.answers.structured.json_reading import Found, canonical_json, leaves, parse_json
from metal.answers.structured.json_reply import read_json
from metal.answers.structured.remarks import amends, remarks_differ, restated
from metal.core.extension.answer import Answer, AnswerField, AnswerKind, Judgement, Judging
from metal.core.extension.backend import Reply
from metal.core.task import Task
from metal.language.english.refusals import is_refusal
from metal.support.json_schema import validator_of

BESIDE = "(beside)"
"""The path, for `[compare]`, of all that a reply has beside its JSON."""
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
        # A string inside valid JSON may look like the end of a reasoning block.
        found = parse_json(reply.text) or parse_json(text)
        if not (found and (task.schema or isinstance(found.value, dict | list))):
            found = read_json(text, lambda value: not _schema_errors(value, task))
        is_cut = reply.finish == "length"
        if found is None:
            return None if not text or is_cut or is_refusal(text) else Answer(reply, problem="invalid-json")
        errors = {path: error for each in found.values for path, error in _schema_errors(each, task).items()}
        # Records may have been to follow, as they may after a bracket that is still open.
        if is_cut and (errors or found.unclosed or found.parts > 1 or found.asides):
            return None
        if not errors:
            return Answer(reply, canonical_json(found.value), data=found, repaired=found.repaired)
        if found.unclosed:
            return Answer(reply, problem="invalid-json")
        detail = "; ".join(dict.fromkeys(errors.values()))[:_LONGEST_MESSAGE]
        broken = Judgement("violated", "schema-broken", fields=tuple(filter(None, errors)), detail=detail)
        return Answer(reply, problem=broken.reason, data=broken)

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        for value in answer.data.values:
            yield from fields_of(value, rules_of(task))
        if BESIDE in task.compare:
            yield AnswerField(BESIDE, ignored=True)

    def differences(self, original: Answer, follow_up: Answer, task: Task) -> list[Difference]:
        differ = Differ(
            rules_of(task), lambda _, a, b: without_echoes(a, b, original.fields, follow_up.fields)
        )
        first = renumbered(original.data.value, original.fields, original.fields, task)
        second = renumbered(follow_up.data.value, follow_up.fields, original.fields, task)
        if not original.data.parts == follow_up.data.parts > 1:
            return differ.differences(first, second)
        # A rule's path starts at each record.
        if differ.rules.is_set(""):
            second = differ.lined_up(first, second, lambda _: "")
        return [found for a, b in zip(first, second, strict=True) for found in differ.differences(a, b)]

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        super().prepare(compared, judging)
        remarks = (_remarks(a, b, judging.task) for a, b in compared if a.value and b.value)
        texts = list(filter(None, (restated(*both) for both in remarks)))
        if judging.judge and texts:
            judging.judge.compare(texts)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        first, second = original.data, follow_up.data
        # What is missing from a reply that breaks off is missing for that reason.
        reason = "invalid-json" if second.unclosed and not first.unclosed else "field-changed"
        judgement = judge_differences(self.differences(original, follow_up, judging.task), reason, judging)
        if judgement.verdict == "violated" and (doubt := _doubt_about_change(first, second)):
            return unread(doubt)
        if judgement.verdict == "held" and _differ_beside(original, follow_up, judging):
            return unread(f'The text beside the JSON differs. [compare] can say "{BESIDE}" = "ignore".')
        return judgement


def _doubt_about_change(first: Found, second: Found) -> str:
    """Why a difference may come from how the replies were read, if it may."""
    if first.repaired or second.repaired:
        spelt = (unicodedata.normalize("NFKC", str(each.value)) for each in (first, second))
        ours, theirs = (sorted(re.findall(r"-?\d+|[^\W\d_]+", text)) for text in spelt)
        if ours == theirs and sorted(map(str, leaves(first.value))) != sorted(map(str, leaves(second.value))):
            return "The JSON was broken, and after its repair only the punctuation differs."
    for short, long in ((first, second), (second, first)):
        # One of several values may be a draft or an echo of the schema, unless they are plainly records.
        has_more = long.asides or (long.parts > short.parts and long.remarks)
        if has_more and set(map(canonical_json, short.values)) <= _spelt(long) != _spelt(short):
            return "One reply has more JSON than the other, and it is not clear which is its answer."
    return ""


def _spelt(found: Found) -> set[str]:
    return {*map(canonical_json, found.values), *found.asides}


def _remarks(original: Answer, follow_up: Answer, task: Task) -> tuple[str, str]:
    first, second = original.data.remarks, follow_up.data.remarks
    if not (first and second) or rules_of(task).table.get(BESIDE) == "ignore":
        return "", ""
    first = renumbered(first, original.fields, original.fields, task)
    second = renumbered(second, follow_up.fields, original.fields, task)
    return first, without_echoes(first, second, original.fields, follow_up.fields)


def _differ_beside(original: Answer, follow_up: Answer, judging: Judging) -> bool:
    if rules_of(judging.task).table.get(BESIDE) == "ignore":
        return False
    ours, theirs = ("\n".join(answer.data.asides) for answer in (original, follow_up))
    if plain(ours) != plain(without_echoes(ours, theirs, original.fields, follow_up.fields)):
        return True
    sides = (original.data, follow_up.data)
    if sides[0].remarks == sides[1].remarks:
        return False
    if any(amends(each.remarks, list(map(str, leaves(each.value)))) for each in sides):
        return True
    return remarks_differ(*_remarks(original, follow_up, judging.task), judging.judge)


def fields_of(value: Any, rules: Rules, path: str = "", holder: str = "") -> Iterator[AnswerField]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from fields_of(inner, rules, below(path, key), path)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from fields_of(item, rules, below(path, index), holder)
    elif path or isinstance(value, list):
        yield AnswerField(path, holder, value, rules.at(path) == "ignore")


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
