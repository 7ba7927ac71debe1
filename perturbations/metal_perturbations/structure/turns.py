"""What the perturbations of a conversation share: adding turns, and choosing among other inputs."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from metal import Context, Edit, Record, Task

PROMPT, SYSTEM = "@prompt", "@system"
QUOTE = "\ufffc"
"""Stands in a follow-up until the model has given the reply that goes there."""

# A quoted reply may call tools, whose results become turns of their own.
_TURN_SPACING = 100
_CANDIDATES = 16

Edits = dict[str, list[Edit]]


def task_of(context: Context) -> Task:
    return context.task or Task("text", "{text}", answer="text")


def input_of(texts: Mapping[str, str], task: Task) -> dict[str, str]:
    """The input, without those of the texts that are the task's own."""
    own = task.texts({path: text for path, text in texts.items() if path[:1] != "@"})
    return {path: text for path, text in texts.items() if path[:1] != "@" or own.get(path) != text}


def turn(side: str, place: int, role: str) -> str:
    """The path of a turn that is added `before` or `after` the input."""
    return f"@{side}.{place * _TURN_SPACING}.{role}"


def new_text(text: str) -> list[Edit]:
    return [Edit(0, 0, text)]


def last_user_path(texts: Mapping[str, str], task: Task) -> str:
    """The path of the text with which the last user turn ends."""
    if texts[PROMPT]:
        return PROMPT
    spoken = [path for path in texts if path.startswith(f"{task.messages}.") and path.endswith(".user")]
    return max(spoken, key=lambda path: int(path.split(".")[1]))


def appended(texts: Mapping[str, str], path: str, addition: str) -> list[Edit]:
    return [Edit(len(texts[path]), len(texts[path]), addition)]


def others_by_likeness(
    fields: Mapping[str, str], rng: Random, context: Context
) -> list[tuple[float, Record]]:
    """Some other inputs, each with the share of words that it has in common with this one, lowest first."""
    own = _words(fields)
    others = [other for other in context.others if _data(other.fields) != _data(fields)]
    drawn = [(_words(other.fields), other) for other in rng.sample(others, min(len(others), _CANDIDATES))]
    # Words that most inputs have, such as those of a form, say nothing of the subject.
    counts = Counter(word for words, _ in drawn for word in words)
    common = {word for word, count in counts.items() if count > max(1, len(drawn) / 2)}
    scored = [
        (len((own & words) - common) / max(1, len((own | words) - common)), other) for words, other in drawn
    ]
    return sorted(scored, key=lambda item: item[0])


def digest(records: Sequence[Record]) -> str:
    """A short name for some inputs that does not depend on their ids."""
    return f"{zlib.crc32(ascii([record.text for record in records]).encode()):08x}"


def _data(fields: Mapping[str, str]) -> dict[str, str]:
    return {path: text for path, text in fields.items() if path[:1] != "@" and not path.endswith(".system")}


def _words(fields: Mapping[str, str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(_data(fields).values()).casefold()))
