"""Whether a task's keys fit together."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from metal.core.paths import ROLES
from metal.core.task import Task
from metal.core.thresholds import THRESHOLDS
from metal.support.errors import suggest
from metal.support.schema import annotations_of

_KEYS = annotations_of(Task)
_BUILT_IN_ANSWERS = ("label", "choice", "score", "text", "sentences", "list", "json", "tool-call", "agent")
_ANSWERS_FOR_KEY = {
    "options": ["choice"],
    "schema": ["json"],
    "compare": ["json", "tool-call", "agent"],
    "writes": ["agent"],
    "max_steps": ["agent"],
}
_COMPARISONS = ("ignore", "exact", "meaning", "set")


class TaskError(Exception):
    """What is wrong with a task, without the place where it was written."""


def check_consistency(task: Task) -> None:
    """What every task must satisfy."""
    _check_fields(task)
    _check_labels(task)
    _check_answer(task)
    _check_agent(task)
    _check_wordings(task)


def check_slips(task: Task) -> None:
    """What is allowed in a task from Python, but in a typed one is surely a mistake."""
    _check_prompts(task)
    if task.labels and task.answer in _BUILT_IN_ANSWERS[2:]:
        raise TaskError(f"answer is '{task.answer}', with labels. Did you mean answer = \"label\"?")
    _check_spelling([task.answer], _BUILT_IN_ANSWERS, "kind of answer")
    _check_spelling(task.traits, ("short", "long", "code", "polarity", "question"), "trait")
    _check_spelling(task.thresholds, THRESHOLDS, "threshold")


def placeholders(prompt: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"\{([^\W\d]\w*)\}", prompt)))


def misplaced(key: str, table: str) -> TaskError:
    return TaskError(f"'{key}' stands below [{table}], which makes it part of that table. Move it above.")


def _check_fields(task: Task) -> None:
    if len(set(task.fields)) < len(task.fields):
        raise TaskError("'fields' has a name twice.")
    for key in ("optional", "lists"):
        _check_among(getattr(task, key), task.fields, key, "field")
    for key in ("options", "messages"):
        _check_among(filter(None, [getattr(task, key)]), task.fields, key, "field")
    for name in filter(None, (*task.list_fields, task.messages)):
        if "." in name or name.startswith("@"):
            raise TaskError(f"the name of a list or conversation has no '.' or '@', but '{name}' does.")
    if task.messages in task.list_fields:
        raise TaskError(f"'{task.messages}' cannot be both a conversation and a list.")
    for selector in task.perturb:
        _check_selector(task, selector)
    if set(task.fields) <= set(task.optional):
        raise TaskError("every field is optional, but an input needs one that is not.")


def _check_selector(task: Task, selector: str) -> None:
    name, dot, part = selector.partition(".")
    if not dot or name not in (*task.list_fields, task.messages):
        _check_among([selector], task.fields, "perturb", "field")
    elif not re.fullmatch(r"[1-9][0-9]*", part) and not (name == task.messages and part in ROLES):
        role = f" or a role ({', '.join(ROLES)})" if name == task.messages else ""
        raise TaskError(f"'perturb' names '{selector}', but after '{name}.' comes a number from 1{role}.")


def _check_answer(task: Task) -> None:
    if task.answer == "choice" and not task.options:
        raise TaskError('a choice needs the field that holds its options, such as: options = "options"')
    for key, answers in _ANSWERS_FOR_KEY.items():
        chat_calls = key == "compare" and task.messages
        if (
            getattr(task, key)
            and task.answer in _BUILT_IN_ANSWERS
            and task.answer not in answers
            and not chat_calls
        ):
            raise TaskError(f"'{key}' needs answer = \"{answers[0]}\", but the answer is '{task.answer}'.")
    for path, rule in task.compare.items():
        is_tolerance = isinstance(rule, int | float) and not isinstance(rule, bool) and 0 <= rule < math.inf
        if not is_tolerance and rule not in _COMPARISONS:
            if path in _KEYS:
                raise misplaced(path, "compare")
            raise TaskError(
                f"'compare' gives '{path}' the rule {rule!r:.40}. A rule is a tolerance of 0 or more, "
                f"or one of {', '.join(_COMPARISONS)}."
            )


def _check_agent(task: Task) -> None:
    if task.tool_module and task.answer in _BUILT_IN_ANSWERS and task.answer not in ("agent", "tool-call"):
        raise TaskError(f"tools from Python need answer = \"agent\", but the answer is '{task.answer}'.")
    if task.tools and task.writes and not task.tool_module:
        _check_among(
            task.writes, [tool.get("function", tool)["name"] for tool in task.tools], "writes", "tool"
        )


def _check_wordings(task: Task) -> None:
    if task.wordings and not (task.prompt or task.system):
        raise TaskError("'wordings' are other wordings of 'prompt' or else 'system', but there is neither.")
    for number, wording in enumerate(task.wordings, 1):
        for name in dict.fromkeys((*task.fields, *placeholders(wording))):
            if (f"{{{name}}}" in wording) != (f"{{{name}}}" in task.prompt):
                problem = "has {%s}, which 'prompt' lacks" if f"{{{name}}}" in wording else "lacks {%s}"
                raise TaskError(f"wording {number} {problem % name}. Each needs the prompt's placeholders.")


def _check_prompts(task: Task) -> None:
    doubled = re.search(r"\{\{\s*(\w+)\s*\}\}", task.prompt)
    if doubled and (not task.fields or doubled[1] in task.fields):
        raise TaskError(f"the prompt has {doubled[0]}. Write {{{doubled[1]}}}, with single braces.")
    if not task.fields:
        raise TaskError("the prompt has no place for the input. Put {text} where it belongs.")
    if not task.prompt.strip() and (unseen := [name for name in task.fields if name != task.messages]):
        raise TaskError(f"there is no prompt, so the model would never see '{unseen[0]}'.")
    required = [name for name in task.fields if name not in task.optional]
    for key, prompt, names in (
        ("prompt", task.prompt, task.fields),
        ("short_prompt", task.short_prompt, required),
    ):
        for name in names:
            if prompt and name != task.messages and f"{{{name}}}" not in prompt:
                stray = [f"{{{other}}}" for other in placeholders(prompt) if other not in task.fields]
                hint = f" Did you mean it where you wrote {stray[0]}?" if stray else ""
                raise TaskError(f"'{key}' has no {{{name}}}, so the model would never see that field.{hint}")
    for name in task.fields:
        if task.system and f"{{{name}}}" in task.system:
            raise TaskError(f"'system' is sent as it stands, so {{{name}}} belongs in 'prompt'.")


def _check_spelling(names: Iterable[str], built_in: Iterable[str], kind: str) -> None:
    """A plugin may bring names of its own, so only near misses are mistakes."""
    for name in names:
        if name not in built_in and (hint := suggest(name, built_in, list_all=False)):
            raise TaskError(f"unknown {kind} '{name}'. {hint}")


def _check_labels(task: Task) -> None:
    if task.answer == "label" and len(task.labels) < 2:
        raise TaskError('a task that answers with a label needs two or more, such as: labels = ["yes", "no"]')
    for key in ("label_words", "neutral", "scale", "examples"):
        _check_among(getattr(task, key), task.labels, key, "label")
    owners: dict[str, str] = {}
    for label, aliases in task.labels.items():
        for word in (label, task.label_words.get(label, label), *aliases):
            owner = owners.setdefault(" ".join(re.split(r"(?<=\w)[\s_-]+(?=\w)", word.casefold())), label)
            if owner != label:
                raise TaskError(f"'{word}' would mean both '{owner}' and '{label}'. Keep it for one of them.")


def _check_among(names: Iterable[str], known: Iterable[str], key: str, kind: str) -> None:
    for name in names:
        if name not in known:
            if name in _KEYS and key in ("label_words", "examples"):
                raise misplaced(name, key)
            raise TaskError(f"'{key}' names '{name}', which is not a {kind}. {suggest(name, known)}")
