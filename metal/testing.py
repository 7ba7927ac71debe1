"""Checks for your own tests: of a model, and of a perturbation's contract."""

from __future__ import annotations

import random
import threading
import unicodedata
from collections.abc import Iterable
from itertools import accumulate, product

from metal.core.edits import Edit, apply_edits
from metal.core.perturbation import Context, Perturbation
from metal.core.task import Task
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

_Case = tuple[str, int, Context]


def check_perturbation(
    perturbation: Perturbation, texts: Iterable[str] = (), *, task: Task | None = None, timeout: float = 60
) -> None:
    """Raise AssertionError, naming the text and the seed, unless the perturbation keeps its contract.

    On awkward texts in several scripts, and on `texts`, in both profiles, it must end within `timeout`
    seconds in all, raise nothing, give edits that lie apart and keep graphemes whole, and depend on
    nothing but its arguments. It must also change at least one text.
    """
    __tracebackhide__ = True
    if not isinstance(perturbation, Perturbation):
        raise TypeError(f"{perturbation!r} is not a Perturbation; decorate it with @metal.perturbation")
    own = [texts] if isinstance(texts, str) else texts
    contexts = (Context("gentle", task=task), Context("paper", task=task))
    check = _Check(perturbation, list(product((*own, *_TEXTS), _SEEDS, contexts)))
    # Only another thread can be walked away from when it never ends.
    worker = threading.Thread(target=check.run, daemon=True)
    worker.start()
    worker.join(timeout)
    if worker.is_alive():
        raise check.failure(f"did not end within {timeout:g} s")
    if check.error:
        raise check.error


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

    def draw(self, case: _Case) -> list[tuple[Edit, ...]]:
        self.case = text, seed, context = case
        state = random.getstate()
        try:
            variants = self.perturbation.variants(text, _VARIANTS, seed, context)
        except Exception as error:
            raise self.failure(f"raised {type(error).__name__}: {error}") from error
        if random.getstate() != state:
            raise self.failure("used the global random generator; draw only from its rng argument")
        for edits in variants:
            if _cuts_grapheme(text, edits):
                raise self.failure(
                    f"split a grapheme in {apply_edits(text, edits)[:200]!r}; see metal.toolkit.graphemes"
                )
        return variants

    def failure(self, problem: str) -> AssertionError:
        text, seed, context = self.case
        where = f"text: {text[:200]!r}\n  seed: {seed}, profile: {context.profile}"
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
    return any(
        (not new[0].isalnum() and any(unicodedata.combining(part) for part in new))
        or not emoji_parts.isdisjoint(new)
        for new in set(graphemes(apply_edits(text, edits))) - set(before)
    )
