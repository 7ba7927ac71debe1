"""The MetamorphicRelation extension point: what must hold between two answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from metal.backend import Reply
from metal.task import Task

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Encoder = Callable[[Sequence[str]], "NDArray[np.float32]"]
"""Turns texts into one row vector each."""


@dataclass(slots=True)
class Answer:
    """What was read from a reply. Exactly one of `value` and `problem` is set."""

    reply: Reply
    value: str | None = None
    """A label's name, a number as text, or free text without its reasoning block."""
    items: tuple[str, ...] = ()
    """What is embedded: the whole text, its sentences or its list entries, as the task has it."""
    problem: str | None = None
    """`empty`, `unparsed`, `refusal`, `blocked`, `truncated`, or the error of a failed call."""


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Literal["held", "violated", "skipped"]
    reason: str = ""
    score: float | None = None
    """The similarity or difference behind the verdict, where there is one."""


@dataclass(frozen=True)
class Judging:
    """What a relation may use besides the two answers."""

    task: Task
    encoder: Encoder
    """Gives unit vectors. It loads on first use and embeds each distinct text once."""


class MetamorphicRelation:
    """A rule for an original answer and a follow-up's. Subclasses set `name` and write `judge`."""

    name: str
    expects_change = False
    """It holds when the answers differ, so noise hides its violations instead of causing them."""
    collective = False
    """An input's follow-ups form a set, which holds only if each of them does."""
    reads_answers = True
    """If not, `judge` also gets answers that could not be read, and looks at their replies."""

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        """Judge two readable answers. Failed calls and unreadable replies never get here."""
        raise NotImplementedError
