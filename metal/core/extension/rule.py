"""The Rule extension point: what must be true of every answer by itself."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from metal.core.case import Case
from metal.core.extension.answer import Answer, Judgement
from metal.core.extension.backend import Reply
from metal.support.errors import blaming

RULES = "rules"
"""What stands for the attribute in a rule's finding and gate."""


@dataclass(frozen=True)
class Rule:
    """It finds what no comparison can: an original and its follow-ups that are wrong alike."""

    name: str
    function: Callable[[Answer], object]
    description: str = ""

    def __call__(self, answer: Answer) -> bool:
        holds = self.function(answer)
        # A search that finds nothing gives None, but so does a rule of asserts, on every sound answer.
        if holds is None and not re.search(r"\b(?:return|lambda)\b", inspect.getsource(self.function)):
            raise TypeError("it must return True or False")
        return bool(holds)


def rule(function: Callable[[Answer], object]) -> Rule:
    """Make a `Rule` from `function(answer)`, which is true of a sound answer.

    The name comes from the function's, with hyphens for underscores, and the description from its docstring.
    """
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise TypeError(f"The rule {function.__name__} must be a plain function that returns True or False")
    description = (inspect.getdoc(function) or "").partition("\n")[0]
    return Rule(function.__name__.replace("_", "-"), function, description)


def check_rules(
    case: Case, rules: Sequence[Rule], read: Callable[[tuple[Mapping[str, str], Reply]], Answer]
) -> None:
    """Note on a case and its pairs which rules their answers break."""
    if not rules:
        return

    def broken(fields: Mapping[str, str], reply: Reply | None) -> tuple[str, ...]:
        answer = read((fields, reply)) if reply else None
        if answer is None or not _can_be_checked(answer):
            return ()
        answer = replace(answer, value=answer.value or answer.text, fields=fields)
        names = []
        for each in rules:
            with blaming(f"The rule '{each.name}' failed on input {case.record.id}"):
                if not each(answer):
                    names.append(each.name)
        return tuple(names)

    case.broken_rules = {}
    for repeat, reply in enumerate((case.reply, *case.repeats)):
        for name in broken(case.record.fields, reply):
            case.broken_rules.setdefault(name, repeat)
    for pair in (*case.pairs, *case.hidden):
        pair.broken_rules = broken(pair.fields, pair.reply)


def rules_broken(case: Case) -> frozenset[str]:
    """By any answer to an input or to its edits."""
    return frozenset(case.broken_rules).union(*(pair.broken_rules for pair in (*case.pairs, *case.hidden)))


def _can_be_checked(answer: Answer) -> bool:
    """An agent without a readable reply has still done what it did, unless a log ran out before its end."""
    is_unknown = isinstance(answer.data, Judgement) and answer.data.verdict == "skipped"
    return answer.value is not None or (bool(answer.steps) and not is_unknown)
