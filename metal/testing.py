"""Checks for your own tests: of a model, and of a perturbation's contract."""

from __future__ import annotations

import random
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, product

from metal.core.edits import Edit, apply_edits
from metal.core.extension.attribute import FollowUp, Planning
from metal.core.extension.perturbation import Context, Perturbation
from metal.core.task import Record, Task
from metal.support.text import graphemes
from metal.workflows.assertions import assert_fair, assert_robust

__all__ = ["assert_fair", "assert_robust", "check_perturbation"]

_TEXTS = (
    "The soup was not warm, so we left very early and paid $12.50 for 2 drinks.",
    "I love this phone. It's great! The battery lasts for days. She said it is her favorite.",
    "What is the largest planet?",
    "L'hôtel\u00a0: 4.5/5\n\tWe'd return.",
    "See https://example.com/a?b=1 or ask {name}.\r\nTHANKS",
    "",
    " \n",
    "a",
    "mmm",
    "ha ha ha ha",
    "?!",
    "ø 42 👍🏽",
    "Cafe\u0301 nai\u0308ve 👨‍👩‍👧‍👦 in 🇳🇿 today",
    "Die Straße war überhaupt nicht schön.",
    "这家店的面很好吃。我们下次还来！",
    "الطَّعام لذيذ جدًا ولكن الخدمة بطيئة",
    "खाना स्वादिष्ट था लेकिन सेवा अच्छी नहीं थी।",
    "class A {\n    // Add one to the small number\n    int f(int x) {\n        int y = x + 1;\n"
    "        return y;\n    }\n}\n",
    "def f(x):\n    # Add one to the small number\n    y = x + 1\n    return y\n",
    "a long text " * 200,
)
_SEEDS = range(3)
_VARIANTS = 2

_TOOLS = [{"name": name, "description": f"Call this to {name}."} for name in ("book", "cancel", "refund")]
# One for each shape of input, for a perturbation of whole inputs that is given no task.
_TASKS = (
    Task("label", "Is it good or bad?\nText: {text}", labels={"good": (), "bad": ()}, wordings=("{text}?",)),
    Task("lists", "Use only these:\n{passages}\n{text}", ("text", "passages"), "text", lists=("passages",)),
    Task("options", "{text}\n{options}", ("text", "options"), "choice", options="options"),
    Task("tools", "{text}", answer="tool-call", tools=_TOOLS),
    Task("chat", "", ("messages",), "text", messages="messages"),
)
_ITEMS = 3

_Case = tuple[Record, int, Context]


def check_perturbation(
    perturbation: Perturbation,
    texts: Iterable[str | Mapping[str, str]] = (),
    *,
    task: Task | None = None,
    timeout: float = 60,
) -> None:
    """Raise AssertionError, naming the text and the seed, unless the perturbation keeps its contract.

    On awkward texts in several scripts, and on `texts`, in both profiles, it must end within `timeout`
    seconds in all, raise nothing, give edits that lie apart and keep graphemes whole, with their vowel
    signs, and depend on nothing but its arguments. It must also change at least one text.

    With the scope `input`, the texts fill inputs of `task`, or of tasks of every shape, and each
    follow-up must make a request. One of `texts` may then be a whole input: its texts by path.
    """
    __tracebackhide__ = True
    if not isinstance(perturbation, Perturbation):
        raise TypeError(f"{perturbation!r} is not a Perturbation; decorate it with @metal.perturbation")
    own = [texts] if isinstance(texts, str | Mapping) else texts
    check = _Check(perturbation, list(_cases(perturbation, [*own, *_TEXTS], task)))
    # Only another thread can be walked away from when it never ends.
    worker = threading.Thread(target=check.run, daemon=True)
    worker.start()
    worker.join(timeout)
    if worker.is_alive():
        raise check.failure(f"did not end within {timeout:g} s")
    if check.error:
        raise check.error


def _cases(
    perturbation: Perturbation, inputs: Sequence[str | Mapping[str, str]], task: Task | None
) -> Iterator[_Case]:
    texts = [text for text in inputs if isinstance(text, str)]
    is_whole = perturbation.scope == "input"
    for each in _TASKS if is_whole and task is None else [task]:
        shape = each if each and is_whole else _TASKS[0]
        given = [fields for fields in inputs if not isinstance(fields, str)]
        filled = [_filled(shape, [*texts[place:], *texts]) for place in range(len(texts))]
        records = [Record(str(number), fields) for number, fields in enumerate([*given, *filled], 1)]
        others = records if is_whole else ()
        contexts = (Context("gentle", task=each, others=others), Context("paper", task=each, others=others))
        yield from product(records, _SEEDS, contexts)


def _filled(task: Task, texts: Sequence[str]) -> dict[str, str]:
    """An input of the task, from the first few texts."""
    paths = []
    for name in task.fields:
        if name == task.messages:
            paths += [f"{name}.1.user", f"{name}.2.assistant", f"{name}.3.user"]
        elif name in task.list_fields:
            paths += [f"{name}.{place}" for place in range(1, _ITEMS + 1)]
        else:
            paths.append(name)
    return dict(zip(paths, texts, strict=False))


class _Check:
    def __init__(self, perturbation: Perturbation, cases: list[_Case]) -> None:
        self.perturbation = perturbation
        self.cases = cases
        self.case = cases[0]
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            first = [self.draw(case) for case in self.cases]
            for case, variants in reversed(list(zip(self.cases, first, strict=True))):
                if self.draw(case) != variants:
                    raise self.failure("gave two results for one seed; draw only from its rng argument")
            if not any(first):
                raise AssertionError(
                    f"{self.perturbation.name} changed no text; pass some that it applies to"
                )
        except BaseException as error:
            self.error = error

    def draw(self, case: _Case) -> list[FollowUp]:
        self.case = record, _, context = case
        state = random.getstate()
        try:
            follow_ups = self.follow_ups(case)
        except Exception as error:
            cause = error.__cause__ or error
            raise self.failure(f"raised {type(cause).__name__}: {cause}") from error
        if random.getstate() != state:
            raise self.failure("used the global random generator; draw only from its rng argument")
        texts = context.task.texts(record.fields) if context.task else record.fields
        for path, edits in (item for follow_up in follow_ups for item in follow_up.edits.items()):
            if _cuts_grapheme(texts.get(path, ""), edits):
                changed = apply_edits(texts.get(path, ""), edits)
                raise self.failure(f"split a grapheme in {changed[:200]!r}; see metal.toolkit.graphemes")
        return follow_ups

    def follow_ups(self, case: _Case) -> list[FollowUp]:
        record, seed, context = case
        if self.perturbation.scope == "text" or context.task is None:
            return [
                FollowUp(self.perturbation.name, None, {path: edits})
                for path, text in record.fields.items()
                for edits in self.perturbation.variants(text, _VARIANTS, seed, context)
            ]
        planning = Planning(context.task, (), context, seed, _VARIANTS)
        made = [follow_up for follow_up in planning.perturb(record, self.perturbation) if not follow_up.skip]
        for follow_up in made:
            context.task.request(follow_up.apply(record.fields, context.task))
        return made

    def failure(self, problem: str) -> AssertionError:
        record, seed, context = self.case
        where = f"text: {record.text[:200]!r}\n  seed: {seed}, profile: {context.profile}"
        return AssertionError(f"{self.perturbation.name} {problem}\n  {where}")


def _cuts_grapheme(text: str, edits: tuple[Edit, ...]) -> bool:
    before = graphemes(text)
    boundaries = {0, *accumulate(map(len, before))}
    if any(edit.start not in boundaries or edit.end not in boundaries for edit in edits):
        return True
    # An edit of a whole word may still hold half an emoji, or an accent that has lost its letter.
    emoji_parts = {
        part for old in before if len(old) > 1 and unicodedata.category(old[0]) == "So" for part in old
    }
    made = set(graphemes(apply_edits(text, edits))) - set(before)
    return any(
        (not new[0].isalnum() and any(map(_is_mark, new))) or not emoji_parts.isdisjoint(new) for new in made
    ) or any(_strips_vowels(text[edit.start : edit.end], edit.text) for edit in edits)


def _is_mark(character: str) -> bool:
    """Indic vowel signs are marks, though `unicodedata.combining` says that they are not."""
    return unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"


def _strips_vowels(old: str, new: str) -> bool:
    """Unlike accents, the vowel signs of Indic and South-East Asian scripts cannot be left out."""
    signs = {sign for sign in old if "\u0900" <= sign <= "\u109f" and _is_mark(sign)}
    letters = [letter for letter in old if letter.isalpha()]
    kept = [letter for letter in new if letter.isalpha()]
    return bool(letters) and letters == kept and sum(map(new.count, signs)) < sum(map(old.count, signs))
