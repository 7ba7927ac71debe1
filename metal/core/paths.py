"""Every text of an input has a path, and an input is a mapping from paths to texts.

question           a field
passages.2         an item of a list field, counted from 1
@prompt, @system   the task's own texts, present only where a follow-up has edited them
"""

from __future__ import annotations

from collections.abc import Mapping

PROMPT, SYSTEM = "@prompt", "@system"


def root(path: str) -> str:
    """The field that a path lies in."""
    return path.partition(".")[0]


def join_fields(fields: Mapping[str, str]) -> str:
    """An input as one text: a lone field as it is, several as `name: value` lines."""
    filled = [(name, value) for name, value in fields.items() if value]
    if len(filled) == 1:
        return filled[0][1]
    return "\n".join(f"{name}: {value}" for name, value in filled)
