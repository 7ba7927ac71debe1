"""The Reporter extension point: what a plugin's command has found, as `metal run` would show it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metal.core.sections import Section


@dataclass(frozen=True)
class Example:
    """An input and its answer, with the answer that was expected or an edit that changed it."""

    id: str
    input: str
    answer: str
    expected: str = ""
    edited: str = ""
    edited_answer: str = ""


@dataclass(frozen=True)
class ExampleGroup:
    """Inputs that have something in common, the most telling first."""

    sentence: str
    examples: Sequence[Example] = ()


@dataclass(frozen=True)
class Report:
    """All but `details` make the first screen, which is for someone who has not read the manual."""

    title: str
    """What was run, such as `sentiment on gpt, 200 inputs`."""
    verdict: str
    groups: Sequence[ExampleGroup] = ()
    notes: Sequence[str] = ()
    next_steps: Sequence[str] = ()
    details: Sequence[Section] = ()
    """They follow on the page. `--verbose` prints their tables."""


@dataclass(frozen=True)
class Reporter:
    """Lets `metal report` open the folders of a plugin's command."""

    name: str
    """The `kind` that the command gives to `Session.folder`."""
    read: Callable[[Path, Mapping[str, Any]], Report]
    """Takes the folder and what its `run.json` holds."""
