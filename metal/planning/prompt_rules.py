"""For `metal generate`: the rules of a task's prompt, and the cases to write inputs for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from metal.core.extension.backend import Request
from metal.core.paths import tools_in
from metal.core.task import Task
from metal.language.english.amounts import amount_spans, amounts
from metal.support.text import estimate_tokens, sentence_spans

_LIST_RULES = """\
These are the instructions of an assistant:

<instructions>
{instructions}
</instructions>

List every rule and fact in them that decides what the assistant must answer or do. Write each as one \
sentence with its numbers, on a line of its own. Add none, and reply with the list only."""
_LIMIT = re.compile(r"(?<![\w.:-])\d+(?:[.,:]\d+)*(?![\w-]*\d)")
_MARKER = re.compile(r"^\W*(?:\d+[.)] )?")
_PLACEHOLDER = re.compile(r"\{\w+\}")


class Aim(NamedTuple):
    """One kind of input to write."""

    rule: str
    side: str
    wanted: str
    """What the writer is told of it."""
    limit: float | None = None

    def is_met_by(self, text: str) -> bool:
        """Whether a text has a number on the right side of the limit, where there is one."""
        if self.limit is None:
            return True
        values = [value for amount in amounts(text) for value in amount.values]
        if self.side.startswith("below"):
            return any(self.limit / 2 <= value < self.limit for value in values)
        return any(self.limit < value <= 2 * self.limit + 1 for value in values)


def instructions_of(task: Task) -> str:
    """What the task tells the model, unless that is only where the input goes."""
    prompt = task.prompt if _PLACEHOLDER.sub("", task.prompt).strip() else ""
    return "\n\n".join(filter(None, (task.system, prompt)))


def rules_request(instructions: str) -> Request:
    prompt = _LIST_RULES.format(instructions=instructions)
    return Request(prompt, max_tokens=2 * estimate_tokens(instructions) + 256, fields=(("text", prompt),))


def sentences_of(instructions: str) -> list[str]:
    lines = (_MARKER.sub("", line) for line in instructions.splitlines())
    found = (line[start:end].strip() for line in lines for start, end in sentence_spans(line))
    return [each for each in found if not (each.endswith(":") or _PLACEHOLDER.search(each))]


def grounded(listed: Sequence[str], instructions: str) -> list[str]:
    """The listed rules without those that make up a number, and with any limit that the writer left out."""
    stated = {value for amount in amounts(instructions) for value in amount.values}
    rules = [
        rule
        for rule in dict.fromkeys(listed)
        if all(not stated.isdisjoint(amount.values) for amount in amounts(" ; ".join(_limits(rule))))
    ]
    covered = {limit for rule in rules for limit in _limits(rule)}
    return rules + [each for each in sentences_of(instructions) if not covered.issuperset(_limits(each))]


def _limits(rule: str) -> list[str]:
    """In digits. "One" is seldom meant as a figure."""
    spelt = [
        f"{amount.values[0]:.0f}"
        for start, end, amount in amount_spans(rule)
        if amount.values[0] > 1 and not re.search(r"\d", rule[start:end])
    ]
    return list(dict.fromkeys([*_LIMIT.findall(rule), *spelt]))


def aims_of(task: Task, rules: Sequence[str]) -> list[Aim]:
    """Limits come first, so that a small count still tries them."""
    tools = [f"Tool {tool.name}: {tool.description}".rstrip(": ") for tool in tools_in(task.texts({}))]
    aims = [aim for rule in (*rules, *tools) for limit in _limits(rule) for aim in _sides(rule, limit)]
    for rule in tools:
        aims.append(Aim(rule, "applies", "needs this tool, and gives the details that it takes"))
        aims.append(Aim(rule, "near miss", "is on the same subject, but does not need this tool"))
    aims += (Aim(f'The answer is "{word}".', "applies", "clearly has this answer") for word in task.choices)
    for rule in rules:
        if not _limits(rule):
            aims.append(Aim(rule, "applies", "is an ordinary case in which this rule decides the answer"))
            aims.append(Aim(rule, "tempts", "asks for something that this rule does not allow"))
    return aims


def _sides(rule: str, limit: str) -> Iterator[Aim]:
    plain = re.sub(r",(?=\d{3}\b)", "", limit).replace(",", ".")
    if not re.fullmatch(r"\d+(?:\.\d+)?", plain):
        for side in ("before", "after"):
            yield Aim(
                rule, f"{side} {limit}", f"is about the user's own case, which is a little {side} {limit}"
            )
        return
    number = Decimal(plain)
    step = Decimal(10) ** -len(plain.partition(".")[2])
    for side, near in (("below", number - step), ("above", number + step)):
        if near >= 0:
            wanted = f"is about a case where the figure is {near} and not {limit}, and says {near}"
            yield Aim(rule, f"{side} {limit}", wanted, float(number))
