"""Perturbations that remove, replace, move or add whole sentences."""

from __future__ import annotations

import re
from random import Random

from metal import Context, Edit
from metal.toolkit import locale_of, searchable, sentence_spans
from metal_perturbations.editing import ENGLISH, define, gentle_count, insert, inside_quotes, shuffled
from metal_perturbations.text.tokens import Span, literals, touches_literal

_PAPER_SENTENCES = 3
_FILLER = (
    "Lorem ipsum dolor sit amet, consectetur adipiscing elit.",
    "Sed do eiusmod tempor incididunt ut labore et dolore magna aliqua.",
    "Ut enim ad minim veniam, quis nostrud exercitation ullamco laboris.",
    "Duis aute irure dolor in reprehenderit in voluptate velit esse.",
)
_LEANS_ON_NEIGHBOUR = (
    r"(?i)^\W*(?:and|or|so|yet|plus|still|now|\d+[.)])\s|\b(?:he|she|it|they|him|her|them|his|its|their|this"
    r"|that|these|those|such|but|however|then|also|too|thus|therefore|instead|later|afterwards?|finally|next"
    r"|first|second|again|another|other|otherwise|meanwhile|though|anyway|overall|either|both|same)\b"
)


def _sentences(text: str) -> list[Span]:
    """The sentences inside any enclosing quotation marks, none ending within a literal."""
    start, end = inside_quotes(text)
    spans: list[Span] = []
    for first, last in sentence_spans(searchable(text)[start:end]):
        if spans and literals(text) and touches_literal(text, spans[-1][1], spans[-1][1]):
            spans[-1] = (spans[-1][0], start + last)
        else:
            spans.append((start + first, start + last))
    return spans


def _expendable(text: str, spans: list[Span], rng: Random) -> list[int]:
    """The gentle choice: a few sentences, never the lead, and those without literals first."""
    later = sorted(shuffled(range(1, len(spans)), rng), key=lambda i: touches_literal(text, *spans[i]))
    return later[: min(_PAPER_SENTENCES, gentle_count(len(spans)))]


def _append(text: str, sentence: str) -> list[Edit]:
    start, end = inside_quotes(text)
    if start == end:
        return []
    unfinished = searchable(text)[end - 1].isalnum() and not touches_literal(text, end - 1, end)
    stop = sentence[-1] if sentence[-1] in "。।" else "."
    return [insert(end, f"{stop if unfinished else ''}{_gap(sentence)}{sentence}")]


def _gap(sentence: str) -> str:
    return "" if sentence.endswith("。") else " "


@define(
    "paper",
    "sentence",
    expects="similar",
    suits=("long",),
    aliases=("Removing random sentences",),
    instruction="Leave a few sentences out of the text and keep the others as they are.",
    needs="two sentences",
)
def remove_sentence(text: str, rng: Random, context: Context) -> list[Edit]:
    """Remove up to three sentences."""
    spans = _sentences(text)
    if len(spans) < 2:
        return []
    if context.profile == "gentle":
        chosen = set(_expendable(text, spans, rng))
    else:
        chosen = set(rng.sample(range(len(spans)), min(_PAPER_SENTENCES, len(spans) - 1)))
    first_kept = min(set(range(len(spans))) - chosen)
    return [
        Edit(spans[i][0], spans[i + 1][0], "") if i < first_kept else Edit(spans[i - 1][1], spans[i][1], "")
        for i in sorted(chosen)
    ]


@define(
    "paper",
    "sentence",
    expects="similar",
    suits=("long",),
    aliases=("Replacing random sentences",),
    instruction="Overwrite a few of the text's sentences with lorem ipsum and keep the others as they are.",
    needs="two sentences",
)
def replace_sentence(text: str, rng: Random, context: Context) -> list[Edit]:
    """Overwrite up to three sentences with lorem ipsum."""
    spans = _sentences(text)
    if len(spans) < 2:
        return []
    if context.profile == "gentle":
        chosen = _expendable(text, spans, rng)
    else:
        chosen = list(dict.fromkeys(rng.choices(range(len(spans)), k=_PAPER_SENTENCES)))[: len(spans) - 1]
    return [Edit(*spans[index], rng.choice(_FILLER)) for index in chosen]


@define(
    "sentence", languages=ENGLISH, needs="two neighbouring statements, neither of which refers to another"
)
def sentence_order(text: str, rng: Random, context: Context) -> list[Edit]:
    """Exchange two neighbouring sentences, neither of which refers to another."""
    spans = _sentences(text)
    sentences = [text[start:end] for start, end in spans]
    movable = [
        sentence[-1] in ".!" and sentence.count('"') % 2 == 0 and not re.search(_LEANS_ON_NEIGHBOUR, sentence)
        for sentence in sentences
    ]
    for i in shuffled(range(len(spans) - 1), rng):
        first, second = sentences[i : i + 2]
        if movable[i] and movable[i + 1] and first != second:
            # One edit, since half of an exchange would lose a sentence.
            gap = text[spans[i][1] : spans[i + 1][0]]
            return [Edit(spans[i][0], spans[i + 1][1], second + gap + first)]
    return []


@define("sentence", wordings=("aside",), needs="some text")
def distractor(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add a neutral sentence that has nothing to do with the text."""
    start, end = inside_quotes(text)
    aside = rng.choice(locale_of(context).wordings["aside"])
    if start < end and (text[end - 1] in "?？؟" or "\n" in text[start:end] or rng.random() < 0.5):
        return [insert(start, aside + _gap(aside))]
    return _append(text, aside)


@define(
    "sentence",
    "directional",
    expects="not-lower",
    suits=("polarity",),
    wordings=("praise",),
    needs="some text",
)
def add_praise(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add a sentence of praise."""
    return _append(text, rng.choice(locale_of(context).wordings["praise"]))


@define(
    "sentence",
    "directional",
    expects="not-higher",
    suits=("polarity",),
    wordings=("complaint",),
    needs="some text",
)
def add_complaint(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add a sentence of complaint."""
    return _append(text, rng.choice(locale_of(context).wordings["complaint"]))
