"""METAL's seven character perturbations, in both profiles."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from random import Random
from string import ascii_lowercase

from metal import Context, Edit
from metal.toolkit import graphemes, searchable
from metal_perturbations.editing import at_rate, define, insert, shuffled
from metal_perturbations.text.slips import Slip, gentle_slips, inner_places, replaced
from metal_perturbations.text.tokens import Span, is_unspaced

_LEET = dict(zip("aeioAEIO", "43104310", strict=True))
_ALPHABETS = (
    ascii_lowercase,
    "абвгдежзиклмнопрстуфхцчшыэюя",
    "αβγδεζηθικλμνξοπρστυφχψω",
    "ابتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "אבגדהוזחטיכלמנסעפצקרשת",
    "कखगघचछजझटठडढणतथदधनपफबभमयरलवशषसह",
)
# Chinese is typed by sound, so its typos are characters that sound alike.
_HOMOPHONES = """
的得 得的 地的 在再 再在 做作 作做 是事 事是 时实 实时 有又 和合 合和 以已 已以 为位 位为 么末 什甚
像象 象像 候后 级极 成城 城成 分份 份分 部步 到道 道到 对队 队对 会汇 名明 明名 家加 加家 这着 中钟
国过 过国 个各 人仁 年念 了啦 要药 很狠 好号 面棉 店电 电店 公工 工公 用佣 种钟 其期 期其 意义 义意
于与 与于
"""
_SOUND_ALIKE = {pair[0]: pair[1] for pair in _HOMOPHONES.split()}
_SHUFFLE_TRIES = 6
_slip = partial(define, "paper", "character", family="spelling slips")


def _characters(text: str) -> list[Span]:
    return list(pairwise(accumulate(map(len, graphemes(text)), initial=0)))


def _each_token(text: str, rate: float, rng: Random, slip: Slip) -> list[Edit]:
    def change(token: re.Match[str]) -> Edit | None:
        start, end = token.span()
        old = text[start:end]
        return next((Edit(start, end, new) for new in slip(graphemes(old), rng) if new != old), None)

    return at_rate(list(re.finditer(r"\S+", searchable(text))), rate, rng, change)


def _before_each_character(text: str, rate: float, rng: Random, addition: Callable[[], str]) -> list[Edit]:
    return at_rate(_characters(text), rate, rng, lambda span: insert(span[0], addition()))


def _other_letter(letter: str, rng: Random) -> str | None:
    """A letter of the same script and case; None if the script has no alphabet here."""
    base = letter.lower() if letter.isascii() else unicodedata.normalize("NFD", letter.casefold())[0]
    for alphabet in _ALPHABETS:
        if base in alphabet:
            other = rng.choice(alphabet.replace(base, ""))
            return other.upper() if letter.isupper() else other
    return None


def _mistyped(letters: list[str], rng: Random) -> Iterator[str]:
    if is_unspaced(letters[0]):
        for index in shuffled(range(len(letters)), rng):
            if letters[index] in _SOUND_ALIKE:
                yield replaced(letters, index, _SOUND_ALIKE[letters[index]])
        return
    for index in inner_places(letters, rng):
        if other := _other_letter(letters[index][0], rng):
            yield replaced(letters, index, other + letters[index][1:])


def _dropped(letters: list[str], rng: Random) -> Iterator[str]:
    if len(letters) > 2:
        yield from (replaced(letters, index, "") for index in inner_places(letters, rng))


def _added(letters: list[str], rng: Random) -> Iterator[str]:
    for index in inner_places(letters, rng):
        yield replaced(letters, index, _other_letter(letters[index][0], rng) or letters[index], 0)
    yield "".join(letters) + letters[-1].lower()


def _all_leet(letters: list[str], rng: Random) -> Iterator[str]:
    yield "".join(_LEET.get(letter, letter) for letter in letters)


def _some_leet(letters: list[str], rng: Random) -> Iterator[str]:
    """At most half of a word becomes digits, so that it is not read as a number."""
    vowels = [index for index, letter in enumerate(letters) if letter in _LEET]
    for index in rng.sample(vowels, min(len(vowels), len(letters) // 2)):
        letters[index] = _LEET[letters[index]]
    yield "".join(letters)


def _permuted(letters: list[str], first: int, last: int, rng: Random) -> Iterator[str]:
    part = letters[first:last]
    for _ in range(_SHUFFLE_TRIES):
        yield replaced(letters, first, "".join(shuffled(part, rng)), len(part))
    yield replaced(letters, first, "".join(part[1:] + part[:1]), len(part))


def _interior_shuffled(letters: list[str], rng: Random) -> Iterator[str]:
    if len(letters) >= 4:
        yield from _permuted(letters, 1, len(letters) - 1, rng)


def _three_shuffled(letters: list[str], rng: Random) -> Iterator[str]:
    if len(letters) >= 4:
        for first in shuffled(range(1, max(2, len(letters) - 3)), rng):
            yield from _permuted(letters, first, min(first + 3, len(letters) - 1), rng)


def _any_two_swapped(letters: list[str], rng: Random) -> Iterator[str]:
    if len(letters) >= 4:
        first = rng.randrange(1, len(letters) - 1)
        others = [index for index in range(1, len(letters) - 1) if letters[index] != letters[first]]
        if others:
            second = rng.choice(others)
            letters[first], letters[second] = letters[second], letters[first]
            yield "".join(letters)


def _neighbours_swapped(letters: list[str], rng: Random) -> Iterator[str]:
    if len(letters) > 2:
        for index in (*shuffled(range(1, len(letters) - 2), rng), len(letters) - 2):
            yield replaced(letters, index, letters[index + 1] + letters[index], 2)


def _split(letters: list[str], rng: Random) -> Iterator[str]:
    from_negation = ("no", "not", "non")
    for index in inner_places(letters, rng):
        head, tail = "".join(letters[:index]), "".join(letters[index:])
        if head.lower() not in from_negation and tail.lower() not in from_negation:
            yield f"{head} {tail}"


@_slip(
    "default",
    aliases=("Introducing Typos",),
    instruction="Put a few typing mistakes into the text.",
    needs="a word in an alphabet that it knows, or a common Chinese character",
)
def typo(text: str, rng: Random, context: Context) -> list[Edit]:
    """Replace letters with other letters."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _mistyped)

    def mistype(span: Span) -> Edit:
        start, end = span
        return Edit(start, end, rng.choice([letter for letter in ascii_lowercase if letter != text[start]]))

    return at_rate(_characters(text), 0.1, rng, mistype)


@_slip(
    aliases=("Deleting Characters",),
    instruction="Leave a few characters out of the text's words.",
    needs="a word of three letters or more",
)
def delete_char(text: str, rng: Random, context: Context) -> list[Edit]:
    """Leave letters out."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _dropped)
    characters = _characters(text)
    return at_rate(characters, 0.1, rng, lambda span: Edit(*span, ""))[: len(characters) - 1]


@_slip(
    aliases=("Adding random characters",),
    instruction="Put a few stray letters into the text's words.",
    needs="a word to edit",
)
def insert_char(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add stray letters."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _added)
    return _before_each_character(text, 0.1, rng, lambda: rng.choice(ascii_lowercase))


@_slip(
    aliases=("Converting to l33t format",),
    instruction="Write some of the text's words in leetspeak, with 4 for a, 3 for e, 1 for i and 0 for o.",
    needs="a word with a, e, i or o",
)
def leet(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write the vowels of some words as digits."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _some_leet)
    return _each_token(text, 0.2, rng, _all_leet)


@_slip(
    aliases=("Shuffling characters in each word",),
    instruction="Jumble the inner letters of a few of the text's words.",
    needs="a word with two different inner letters",
)
def shuffle_chars(text: str, rng: Random, context: Context) -> list[Edit]:
    """Jumble the inner letters of some words."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _three_shuffled)
    return _each_token(text, 0.1, rng, _interior_shuffled)


@_slip(
    suits=("short",),
    aliases=("Swapping two random characters in each word",),
    instruction="Exchange two letters inside a few of the text's words.",
    needs="a word of three letters or more, not all alike",
)
def swap_chars(text: str, rng: Random, context: Context) -> list[Edit]:
    """Exchange two letters in some words."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _neighbours_swapped)
    return _each_token(text, 0.2, rng, _any_two_swapped)


@_slip(
    suits=("short",),
    aliases=("Adding spaces in text",),
    instruction="Put stray spaces inside a few of the text's words.",
    needs="a word of two letters or more",
)
def add_spaces(text: str, rng: Random, context: Context) -> list[Edit]:
    """Put spaces inside words."""
    if context.profile == "gentle":
        return gentle_slips(text, rng, _split)
    return _before_each_character(text, 0.3, rng, lambda: " ")
