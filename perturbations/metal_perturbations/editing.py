"""What the catalogue's perturbations share: declaring one, drawing places and writing edits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from random import Random
from typing import Any, TypeVar

import metal
from metal import Context, Edit
from metal.toolkit import apply_edits, graphemes, guess_language, locale_of, starts_sentence, word_before
from metal_perturbations.text.data import edits_of_prose, is_data, regions, sparing_data
from metal_perturbations.text.identifiers import sparing_identifiers
from metal_perturbations.text.tokens import Span, word_after

T = TypeVar("T")
Draw = Callable[[str, Random, Context], list[Edit]]

PROSE = ("short", "long")
ENGLISH = ("en",)
GENTLE_SHARE = 0.1
"""The share of a text's words that a gentle perturbation changes."""

_DRAWS = 12
_VOWEL_SOUND = r"(?!uni(?![mn])|us[eu]|uti|eu|one\b|once|ubiq|unani|ukr|ura)[aeiou]|hour|honest|hono|heir"


def define(*groups: str, **declared: Any) -> Callable[[Draw], metal.Perturbation]:
    """Like `metal.perturbation`, for prose by default. It spares graphemes, identifiers and data."""

    def build(draw: Draw) -> metal.Perturbation:
        spares = declared.get("expects") != "similar"

        def gentle_draw(text: str, rng: Random, context: Context) -> list[Edit]:
            # Sparing them after the draw keeps every seeded edit that falls elsewhere, and its paid reply.
            for _ in range(_DRAWS):
                edits = draw(text, rng, context)
                if not edits or (edits := _sparing_meaning(text, sparing_identifiers(text, edits), context)):
                    return edits
            return []

        def guarded(text: str, rng: Random, context: Context) -> list[Edit]:
            if (
                context.profile == "paper"
                or has_trait(context, "code")
                or "code" in groups
                or not regions(text)
            ):
                return of_prose(text, rng, context)
            # A change of who speaks, or is spoken of, holds for the whole text or not at all.
            if is_data(text) and "identity" not in groups:
                return edits_of_prose(text, lambda value: of_prose(value, rng, context))
            for _ in range(_DRAWS):
                edits = of_prose(text, rng, context)
                if not edits or (edits := sparing_data(text, edits)):
                    return edits
            return []

        def of_prose(text: str, rng: Random, context: Context) -> list[Edit]:
            edits = (gentle_draw if spares and context.profile == "gentle" else draw)(text, rng, context)
            if not edits or (text.isascii() and "\r" not in text):
                return edits
            boundaries = {0, *accumulate(map(len, graphemes(text)))}
            return edits if all(edit.start in boundaries and edit.end in boundaries for edit in edits) else []

        plain = metal.perturbation(groups=groups, **{"suits": PROSE, **declared})(draw)
        return replace(plain, function=guarded)

    return build


def _sparing_meaning(text: str, edits: list[Edit], context: Context) -> list[Edit]:
    locale = locale_of(context if context.language else replace(context, language=guess_language(text)))
    # The English perturbations choose their own words, and some are about negations and numbers.
    if locale.name == "en":
        return edits
    return [edit for edit in edits if not locale.alters_meaning(text, edit)]


def has_trait(context: Context, trait: str) -> bool:
    return context.task is not None and trait in context.task.traits


def shuffled(items: Iterable[T], rng: Random) -> Iterator[T]:
    """The items in random order, drawn only as far as they are read."""
    left = list(items)
    while left:
        index = int(rng.random() * len(left))
        left[index], left[-1] = left[-1], left[index]
        yield left.pop()


def gentle_count(total: int, share: float = GENTLE_SHARE) -> int:
    return max(1, round(total * share))


def first_edits(attempts: Iterable[Edit | None], count: int) -> list[Edit]:
    return list(islice(filter(None, attempts), count))


def at_rate(places: Sequence[T], rate: float, rng: Random, change: Callable[[T], Edit | None]) -> list[Edit]:
    """Change each place with probability `rate`, and one place if that changed none."""
    edits = [edit for place in places if rng.random() < rate and (edit := change(place))]
    return edits or first_edits(map(change, shuffled(places, rng)), 1)


def insert(position: int, addition: str) -> Edit:
    return Edit(position, position, addition)


def trimmed(text: str) -> Span:
    """The text without the white space around it; an empty span if it is blank."""
    parts = graphemes(text)
    first, last = 0, len(parts)
    while first < last and parts[first].isspace():
        first += 1
    while first < last and parts[last - 1].isspace():
        last -= 1
    return sum(map(len, parts[:first])), sum(map(len, parts[:last]))


def inside_quotes(text: str) -> Span:
    """The trimmed text, less one pair of quotation marks around the whole of it."""
    start, end = trimmed(text)
    inner = text[start + 1 : end - 1]
    if inner.strip() and text[start] + text[end - 1] in ('""', "“”") and not re.search('["“”]', inner):
        return start + 1, end - 1
    return start, end


def wrap(span: Span, before: str, after: str) -> list[Edit]:
    start, end = span
    return [insert(start, before), insert(end, after)] if start < end else []


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def cased_like(model: str, phrase: str) -> str:
    if model.isupper() and len(model) > 1:
        return phrase.upper()
    return capitalised(phrase) if model[:1].isupper() else phrase


def reword(text: str, start: int, end: int, phrase: str) -> Edit:
    """Replace a phrase in its own case. An "a" or "an" before it is mended in the same edit."""
    old = text[start:end]
    new = cased_like(old, phrase)
    article = word_before(text, start)
    if article not in ("a", "an") or not (new or word_after(text, end)):
        return Edit(start, end, new)
    needed = "an" if re.match(_VOWEL_SOUND, phrase.lower()) else "a"
    first = start - len(article) - 1
    is_letter_name = text[first] == "A" and not old.isupper() and not starts_sentence(text, first)
    if needed == article or is_letter_name:
        return Edit(start, end, new)
    shouted = text[first] == "A" and old.isupper()
    return Edit(first, end, f"{needed.upper() if shouted else text[first] + needed[1:]} {new}")


def without_clashes(edits: Iterable[Edit]) -> list[Edit]:
    """The edits in order, less any that overlaps an earlier one."""
    kept: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def merged(text: str, edits: Iterable[Edit]) -> list[Edit]:
    """The edits as one, for changes that are valid only together and so must not be shrunk."""
    kept = without_clashes(edits)
    if not kept:
        return []
    start, end = kept[0].start, kept[-1].end
    return [Edit(start, end, apply_edits(text[:end], kept)[start:])]
