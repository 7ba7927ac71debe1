"""Brings two answers into one spelling, and picks the comparison that suits their length."""

from __future__ import annotations

from metal.core.extension.judge import Texts
from metal.judges.alignment import align
from metal.judges.conflicts import form_of, in_two_languages
from metal.judges.long_replies import compare_long, is_long
from metal.judges.rounds import Comparison, Sentences
from metal.judges.short_replies import compare_short
from metal.judges.statements import statements
from metal.judges.units import in_units_of


def comparison_of(texts: Texts) -> Comparison:
    texts = as_compared(texts)
    if texts.markdown:
        return compare_long(texts._replace(first=texts.markdown[0], second=texts.markdown[1]))
    return compare_short(texts)


def as_compared(texts: Texts) -> Texts:
    """With numbers and units in one spelling. It keeps `markdown` only if it is a pair of long replies."""
    first, second = texts.markdown or (texts.first, texts.second)
    is_list = texts.first_items and not texts.markdown
    if in_two_languages(texts):
        # They share no words by which to find the sentences that differ.
        takes_outline = any(len(statements(reply)) > 1 for reply in (first, second))
    else:
        takes_outline = is_long(first, second) and not _is_one_passage(texts)
    if takes_outline and not is_list:
        return texts._replace(markdown=_in_one_spelling(texts, first, second))
    first, second = _in_one_spelling(texts, texts.first, texts.second)
    language = texts.languages[0]
    return texts._replace(
        first=first,
        second=second,
        question=english_numbers(texts.question, language),
        first_items=tuple(english_numbers(item, language) for item in texts.first_items),
        second_items=tuple(_in_one_spelling(texts, texts.first, item)[1] for item in texts.second_items),
        markdown=None,
    )


def _is_one_passage(texts: Texts) -> bool:
    """Whether both are one paragraph, alike but for a sentence or two. Each detail of those then counts."""
    if any("\n" in reply.strip() for reply in texts.markdown or texts[:2]):
        return False
    return form_of(texts._replace(first_items=()), align(texts)).startswith("statements")


def _in_one_spelling(texts: Texts, first: str, second: str) -> Sentences:
    first, second = map(english_numbers, (first, second), texts.languages)
    return first, in_units_of(first, second)


def english_numbers(text: str, language: str | None) -> str:
    if language == "en":
        return text
    from metal.language.numbers import with_english_numbers

    return with_english_numbers(text, language)
