"""The languages of two answers: which model can read them, and whether a reply has switched."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, lru_cache

from metal.core.extension.answer import Answer, Judgement
from metal.core.extension.judge import Texts
from metal.core.paths import NOTE
from metal.language.identify import guess_language, likely_language
from metal.language.shipped import shipped_languages

_ASKED_LANGUAGE = f"{NOTE}.language"
# A name or a quoted phrase may be in any language. Counted in bytes, so that Chinese needs fewer signs.
_SHORTEST_PROSE = 24
_NOT_ENGLISH = "und"

_guess = lru_cache(maxsize=4096)(guess_language)


def language_switch(original: Answer, follow_up: Answer) -> Judgement | None:
    """The violation, if both languages are sure and the edit did not bring the new one in."""
    before, after = _language(original), _language(follow_up)
    if not before or not after or before == after:
        return None
    if asked_language(follow_up.fields) in (after, _NOT_ENGLISH):
        return None
    for path, text in follow_up.fields.items():
        source = original.fields.get(path, "")
        if text != source and guess_language(text) == after != guess_language(source):
            return None
    return Judgement(
        "violated", "language-changed", 0.0, detail=f"The reply is in '{after}', not '{before}'."
    )


def asked_language(fields: Mapping[str, str]) -> str | None:
    """The language that an edit has put the input in, without its region."""
    return fields.get(_ASKED_LANGUAGE, "").partition("-")[0] or None


def _language(answer: Answer) -> str | None:
    text = answer.value or ""
    is_quoted = any(text.rstrip(".。") in source for source in answer.fields.values())
    if is_quoted or len(text.encode(errors="replace")) < _SHORTEST_PROSE:
        return None
    return _guess(text)


def with_languages(texts: Texts, usual: str | None) -> Texts:
    """An answer that shows no language has that of the other, unless an edit has translated the input."""
    shown = _guess(texts.first), _guess(texts.second)
    asked = texts.languages[0] or _guess(texts.question) or usual
    if all(shown):
        return texts._replace(languages=shown)
    if texts.languages[0] != texts.languages[1]:
        return texts._replace(languages=(shown[0] or asked or "en", shown[1] or texts.languages[1]))
    language = shown[0] or shown[1] or asked or likely_language(" ".join(texts[:3]), {"en": 1})
    first, second = (
        sure or (_NOT_ENGLISH if language in ("en", None) and _is_other_script(text) else language or "en")
        for sure, text in zip(shown, texts[:2], strict=True)
    )
    return texts._replace(languages=(first, second))


def inference_languages(pair: tuple[str, str], usual: str | None) -> set[str]:
    """Those of a premise and its hypothesis. One foreign word, such as a label, is too short to identify."""
    return {_guess(text) or (_NOT_ENGLISH if _looks_foreign(text) else usual or "en") for text in pair}


@cache
def remark(name: str, language: str | None) -> re.Pattern[str]:
    """The plain forms of one of `Language.remarks`. In a language that is not shipped, it matches nothing."""
    known = shipped_languages().get(language or "en")
    return re.compile(known.remarks.get(name, "(?!)") if known else "(?!)", re.IGNORECASE)


def yes_against_no(sentences: tuple[str, str], languages: tuple[str | None, str | None]) -> bool:
    """Whether one opens with a bare yes and the other with a bare no."""
    clauses = (
        re.split(r"[,;:!，、。！،।]|\.(?!\s*\d)|\s[-–—]", text)[0].strip(" ¡\"'*") for text in sentences
    )
    said = [
        [word for word in ("yes", "no") if remark(word, language).fullmatch(clause)]
        for clause, language in zip(clauses, languages, strict=True)
    ]
    return sorted(said) == [["no"], ["yes"]]


def _is_other_script(text: str) -> bool:
    letters = re.findall(r"[^\W\d_]", text)
    return 2 * sum(letter >= "\u0370" for letter in letters) > len(letters)


def _looks_foreign(text: str) -> bool:
    from metal.language.english.lexicon import english_words

    words = re.findall(r"[^\W\d_]{2,}", text.lower())
    unknown = sum(word not in english_words() for word in words)
    return _is_other_script(text) or (2 * unknown > len(words) and likely_language(text, {"en": 1}) != "en")
