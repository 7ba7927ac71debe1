"""The AnswerKind extension point: how a reply is read, and when two answers agree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from metal.core.extension.backend import Reply, Request
from metal.core.extension.judge import Judge
from metal.core.extension.language import Language
from metal.core.judgement import Judgement as Judgement
from metal.core.messages import Step
from metal.core.paths import general_field, general_holder
from metal.core.respond import Dialogue
from metal.core.task import Task

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from metal.core.extension.rule import Rule

Encoder = Callable[[Sequence[str]], "NDArray[np.float32]"]
"""Turns texts into one row vector each."""


@dataclass(slots=True)
class Answer:
    """What was read from a reply. Exactly one of `value` and `problem` is set."""

    reply: Reply
    value: str | None = None
    """The answer in one canonical spelling: a label's name, a number, or text without its reasoning."""
    items: tuple[str, ...] = ()
    """What is embedded: the whole text, its sentences or its list entries, as the task has it."""
    problem: str | None = None
    """`empty`, `unparsed`, `refusal`, `blocked`, `truncated`, or the error of a failed call."""
    data: Any = None
    """Whatever else the kind of answer has read, such as parsed JSON."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The input that was asked about."""
    repaired: bool = False
    """The reply could be read only after its JSON was repaired."""
    samples: tuple[Answer, ...] = ()
    """Set on an original that is compared: the other readable answers that the run has to the same input."""

    @property
    def steps(self) -> tuple[Step, ...]:
        """The uses of tools on the way to it, in order."""
        return self.reply.steps

    @property
    def text(self) -> str:
        """The reply as it came; of an agent, its closing reply."""
        return self.reply.text


class AnswerField(NamedTuple):
    """A part of a structured answer."""

    path: str
    """As in `Judgement.fields`."""
    holder: str = ""
    """The path of the object that it belongs to."""
    value: Any = None
    ignored: bool = False


def field_holders(fields: Iterable[AnswerField]) -> dict[str, str | None]:
    """As `Case.answer_fields` keeps them."""
    return {
        general_field(each.path) or "*": None if each.ignored else general_holder(each.holder)
        for each in fields
    }


@dataclass(frozen=True)
class Judging:
    """What a relation may use besides the two answers."""

    task: Task
    encoder: Encoder
    """Gives unit vectors. It loads on first use and embeds each distinct text once."""
    kind: AnswerKind | None = None
    """The task's kind of answer; None stands for the built-in one that the task names."""
    judge: Judge | None = None
    """What `--judge` names. It loads on first use."""
    languages: Sequence[Language] = ()
    """Those that plugins offer."""
    rules: Sequence[Rule] = ()


class AnswerKind:
    """What a task's `answer` names. Subclasses set `name` and write `read` and `compare`."""

    name: str
    categorical = False
    """Answers are a few values that are equal or not, as labels are."""
    free_text = False
    """A judgement's score is the similarity of the two answers."""
    numeric = False
    """An answer's value is a number, which can rise, fall and shift."""
    names_fields = True
    """Its judgements may name the `fields` that differ, which are then tested one by one."""
    essential_fields: frozenset[str] = frozenset()
    """The fields that are compared even if they change whenever an input is asked again."""
    traits: tuple[str, ...] = ()
    """What it asks of a model: `json`, or `tools` if it must be able to call them."""
    takes_rounds = False
    """A reply takes several calls, which `dialogue` makes."""
    reads_input = True
    """If not, `read` depends on the reply's text and finish alone, and its results are reused."""

    @property
    def needs_judge(self) -> bool:
        """Whether hardly any pair can be compared without the judge of free text."""
        return self.free_text

    def read(self, text: str, reply: Reply, task: Task, fields: Mapping[str, str]) -> Answer | None:
        """The answer in `text`, which is the reply without its reasoning; None if there is none."""
        raise NotImplementedError

    def is_verdict(self, task: Task) -> bool:
        """Whether an answer is a fixed label or a number, and so repeats no word of its input."""
        return self.numeric or (self.categorical and not task.options)

    def dialogue(self, request: Request, task: Task, fields: Mapping[str, str]) -> Dialogue:
        """The calls that one reply takes, starting from the input's request. Each is cached by itself.

        A failed call comes back as a reply with an `error`, which it should return.
        """
        return (yield request)

    def fields(self, answer: Answer, task: Task) -> Iterable[AnswerField]:
        """The parts of a readable answer, so that a field's rate counts only the answers that have it."""
        return ()

    def prepare(self, compared: Sequence[tuple[Answer, Answer]], judging: Judging) -> None:
        """Do in one batch what comparing these pairs will need, such as embedding them.

        It gets unreadable answers too, and may fill in what a slower reader finds in them.
        """

    def reference(self, label: str, task: Task, fields: Mapping[str, str]) -> Answer | None:
        """The expected answer that a data file gives for an input; None if it cannot be read."""
        return self.read(label, Reply(label), task, fields)

    def compare(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        """Held if two readable answers agree."""
        raise NotImplementedError

    def contrast(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        """Held if two readable answers differ, as they must after a reversal of the meaning."""
        same = self.compare(original, follow_up, judging)
        if same.verdict == "skipped":
            return same
        return verdict("answer-unchanged" if same.verdict == "held" else "", same.score)


def verdict(violation: str, score: float | None = None) -> Judgement:
    """Violated for the given reason, or held if there is none."""
    return Judgement("violated" if violation else "held", violation, score)
