"""Moves the contents of a multiple choice under fixed letters."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from random import Random
from string import ascii_uppercase

import metal
from metal import Change, Context
from metal.toolkit import list_items
from metal_perturbations.structure.arranging import moved, request_of

_LONGEST_POINTER = 12
_OTHERS = (
    r"(?i)\b(?:all|none|both|neither|any|either|one|two) (?:of )?(?:the )?(?:\w+ )?"
    r"(?:above|below|these|them|preceding|foregoing|previous|following|options|answers|choices)\b"
    r"|^\W*(?:both|neither|all|none|other)\W*$|以上|上述"
)
_LETTERS = (
    r"(?i)\W*(?:(?:both|either|neither|only) )?(?:(?:options?|answers?|choices?) )?\(?[a-h]\)?"
    r"(?:(?:, ?|,? and |,? n?or | ?& ?|,? but not )\(?[a-h]\)?)+(?: only| both)?(?: (?:is|are) \w+)?\W*"
)
_NAMES_A_LETTER = r"\b(?i:option|choice|answer|response|assistant)s? \(?[A-H]\b(?!['’]| [a-z]+ing\b)"
_DEGREE = (
    r"\b(?:very|strongly|somewhat|slightly|extremely|moderately|completely|mostly|highly|quite|fairly"
    r"|almost|not|at all|much|too|neither|nor|or|a little)\b"
)
_SCALES = tuple(
    frozenset(words.split())
    for words in (
        "agree disagree neutral undecided",
        "never rarely seldom sometimes occasionally often frequently usually always",
        "none low medium moderate high critical mild severe",
        "terrible poor bad fair average ok okay good great excellent",
        "satisfied dissatisfied unsatisfied neutral",
        "likely unlikely possible certain impossible neutral",
        "important unimportant neutral",
        "positive negative neutral",
    )
)


@metal.perturbation(
    scope="input", groups=("default", "paper"), suits=("options",), needs="two options that may move"
)
def shuffle_options(texts: Mapping[str, str], rng: Random, context: Context) -> Change | None:
    """Move the options' contents under fixed letters; with two, swap them."""
    task = context.task
    if not (task and task.options) or len(options := list_items(texts, task.options)) < 2:
        return None
    request = request_of(texts, task)
    if _is_scale(options, request):
        return Change(skip="ordered-options")
    if re.search(_NAMES_A_LETTER, request):
        return Change(skip="names-a-position")
    order = list(range(1, len(options) + 1))
    for group in _movable(options):
        for place, number in zip(group, moved(group, rng), strict=True):
            order[place - 1] = number
    return Change(order={task.options: order}) if order != sorted(order) else Change(skip="fixed-options")


def _movable(options: Sequence[str]) -> list[list[int]]:
    """The groups of options that may change places among themselves.

    "None of the above" stays, and so does what stands above it. "A and B" stays, and so do A and B.
    """
    groups: list[list[int]] = [[]]
    named: set[int] = set()
    for number, option in enumerate(options, 1):
        is_short = len(option.split()) <= _LONGEST_POINTER
        if is_short and re.search(_OTHERS, option):
            groups.append([])
        elif is_short and re.fullmatch(_LETTERS, option):
            named.update(
                ascii_uppercase.index(letter) + 1 for letter in re.findall(r"\b[A-H]\b", option.upper())
            )
        else:
            groups[-1].append(number)
    return [[number for number in group if number not in named] for group in groups]


def _is_scale(options: Sequence[str], request: str) -> bool:
    if len(options) < 3:
        return False
    if all(re.match(r"\d+\b", option) for option in options):
        is_rating = re.search(r"(?i)\bscale (?:of|from)\b|\brate (?:the|this|your|how)\b|\bstars\b", request)
        return bool(is_rating)
    words = [set(re.findall(r"\w+", re.sub(_DEGREE, " ", option.casefold()))) for option in options]
    return any(sum(own <= scale for own in words) >= max(3, len(options) - 1) for scale in _SCALES)
