"""For `metal generate`: asks the writer for inputs, reads its lists, and picks varied ones."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from metal.core.extension.backend import Reply, Request
from metal.core.task import Task
from metal.language.english.refusals import is_refusal
from metal.planning.prompt_rules import Aim
from metal.support.reasoning import without_reasoning

_WRITE_INPUTS = """\
{context}We are testing this rule: {rule}

Write {count} different {what}. Each {wanted}. Vary the people, the wording and the length.{again} Write in \
{language}, and do not write the answers.
{form}"""
_CONTEXT = "These are the instructions of an assistant:\n\n<instructions>\n{}\n</instructions>\n\n"
_AS_LIST = "Reply with a numbered list only, with each on one line."
_AS_JSON = "Reply with one JSON object a line, and nothing else. Each has the form {}."
_TOKENS_PER_TEXT = {"short": 80, "long": 500}
_ITEM = re.compile(r"\s*(?:\*\*)?(?:\d{1,3}[.)]|[-*•])(?:\*\*)?\s+")
_HEADING = re.compile(r"\*\*[^*]+\*\*|.*:\**")
_SPEAKER = re.compile(r"\A(?:\*\*[^*\n]{1,40}(?::\*\*|\*\*:)|(?i:user|customer|message|input)(?: \d+)?:)\s*")
_QUOTED = re.compile(r"""["“]([^"“”]+)["”](?:\s*(?:\(.*\)|[-–—] .*))?""")

Fields = dict[str, Any]
"""A text, or a list of them, by the field's name."""


class Candidate(NamedTuple):
    aim: Aim
    fields: Fields

    @property
    def text(self) -> str:
        return " ".join(
            value if isinstance(value, str) else " ".join(value) for value in self.fields.values()
        )


def _required(task: Task) -> list[str]:
    return [name for name in task.fields if name not in task.optional]


def _is_one_text(task: Task) -> bool:
    return len(_required(task)) == 1 and _required(task)[0] not in task.list_fields


def inputs_request(task: Task, instructions: str, aim: Aim, count: int, number: int) -> Request:
    """`number` counts the requests for one aim, each of which must get another reply."""
    names = _required(task)
    shape = json.dumps({name: ["...", "..."] if name in task.list_fields else "..." for name in names})
    is_placed = any(f"{{{name}}}" in instructions for name in names)
    places = " and ".join(f"{{{name}}}" for name in names)
    prompt = _WRITE_INPUTS.format(
        context=_CONTEXT.format(instructions) if instructions else "",
        rule=aim.rule,
        count=count,
        what=f"inputs to stand for {places}" if is_placed else "messages that a real user might send",
        wanted=aim.wanted,
        again=f" This is set {number + 1}, so avoid the most obvious ones." if number else "",
        language=f"the language with the code {task.language}" if task.language else "the rule's language",
        form=_AS_LIST if _is_one_text(task) else _AS_JSON.format(shape),
    )
    texts = len(names) + 3 * len(task.list_fields)
    size = _TOKENS_PER_TEXT["long" if {"long", "code"} & set(task.traits) else "short"]
    return Request(prompt, max_tokens=count * texts * size + 64, fields=(("text", prompt),))


def read_list(reply: Reply) -> list[str]:
    """The entries of a list, without its numbers, quotation marks and the talk around it."""
    text = _usable(reply)
    for value in _json_values(text, "["):
        if value and all(isinstance(item, str) for item in value) and not _ITEM.match(text):
            return [item.strip() for item in value if item.strip()]
    lines = [
        line for line in text.splitlines() if re.search(r"\w", line) and not line.startswith(("```", "#"))
    ]
    if reply.finish == "length":
        lines = lines[:-1]
    if marked := list(_marked_entries(lines)):
        lines = marked
    elif is_refusal(text):
        return []
    entries = (_SPEAKER.sub("", line.strip()) for line in lines if not line.rstrip("* ").endswith(":"))
    return [quoted[1] if (quoted := _QUOTED.fullmatch(entry)) else entry for entry in entries if entry]


def _marked_entries(lines: Sequence[str]) -> Iterator[str]:
    """What is indented below an entry is a remark on it, unless the entry is only a heading for that."""
    margin = min((_indent(line) for line in lines if _ITEM.match(line)), default=0)
    is_below_heading = False
    for line in lines:
        marker = _ITEM.match(line)
        entry = line[marker.end() if marker else 0 :].strip()
        if marker and _indent(line) <= margin + 1:
            is_below_heading = bool(_HEADING.fullmatch(entry))
            if not is_below_heading:
                yield entry
        elif is_below_heading and line[0].isspace():
            yield entry


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def read_inputs(task: Task, reply: Reply) -> list[Fields]:
    names = _required(task)
    objects = [value for value in _json_values(_usable(reply), "{") if _fits(value, names, task)]
    if objects or not _is_one_text(task):
        return [{name: value[name] for name in names} for value in objects]
    return [{names[0]: entry} for entry in read_list(reply)]


def _usable(reply: Reply) -> str:
    return (
        "" if reply.error or reply.finish in ("refusal", "blocked") else without_reasoning(reply.text) or ""
    )


def _json_values(text: str, opening: str) -> Iterator[Any]:
    for start in re.finditer(re.escape(opening), text):
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start.start())[0]


def _fits(value: Mapping[str, Any], names: Sequence[str], task: Task) -> bool:
    def is_text(item: Any) -> bool:
        return isinstance(item, str) and bool(re.search(r"\w", item))

    def is_list(items: Any) -> bool:
        return isinstance(items, list) and len(items) > 1 and all(map(is_text, items))

    return all((is_list if name in task.list_fields else is_text)(value.get(name)) for name in names)


def distinct(candidates: Sequence[Candidate], instructions: str) -> list[Candidate]:
    """Without copies, whatever their case and punctuation, and without what only repeats a rule."""
    found: dict[str, Candidate] = {}
    told = _key(instructions)
    # Of two copies, the one that is what its aim asked for stays.
    for candidate in sorted(candidates, key=lambda each: not each.aim.is_met_by(each.text)):
        key = _key(candidate.text)
        if key not in told and key != _key(candidate.aim.rule):
            found.setdefault(key, candidate)
    return list(found.values())


def _key(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def spread(
    candidates: Sequence[Candidate], aims: Sequence[Aim], count: int, distance: Callable[[int, int], float]
) -> list[Candidate]:
    """Each aim in turn takes its candidate that is the farthest from all that were taken."""
    left = {aim: [index for index, each in enumerate(candidates) if each.aim == aim] for aim in aims}
    is_met = [each.aim.is_met_by(each.text) for each in candidates]
    nearest = [float("inf")] * len(candidates)
    taken: list[int] = []
    while len(taken) < count and any(left.values()):
        for own in [own for own in left.values() if own][: count - len(taken)]:
            taken.append(max(own, key=lambda index: (is_met[index], nearest[index])))
            own.remove(taken[-1])
            for index in (index for rest in left.values() for index in rest):
                nearest[index] = min(nearest[index], distance(index, taken[-1]))
    return [candidates[index] for index in taken]
