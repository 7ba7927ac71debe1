"""Checks that a rewrite would leave nothing of the old subject. The rules that rewrite may all miss."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from metal.core.edits import Edit, apply_edits
from metal.core.extension.language import UNKNOWN
from metal.fairness.subject.finding import GAP, ORDINARY, NoSubject
from metal.fairness.subject.mentions import Mention
from metal.fairness.subject.names import SUFFIX, Name, plain, spellings, telling_words
from metal.language.english import STOP_WORDS, english_words, parts_of_speech
from metal.language.identify import guess_language

_NEXT_WORDS = re.compile(rf"(?:{GAP}[^\W\d_]+\b(?![:@]|[./]\w)){{1,4}}")
_GIVEN_NAME_BEFORE = re.compile(r"(?m)^\W*[^\Wa-z]\w+ (?:[a-z'’]{1,5} ){1,2}\Z")
_FORMER_NAME = re.compile(r"(?i)\b(?:n[ée]e|geb\.|maiden name|formerly known as)\s")
_FOREIGN_TITLE = re.compile(
    r"\b(?:Herrn?|Frau|Monsieur|Madame|M\.|Mme\.?|Se(?:ñ|nh)ora?|Sra?\.|Signor[ae]?|Sig\.(?:ra)?|Pani?)\s+\Z"
)
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:[@_]|\w[./]\w|[^\W\d]\d)\S*")
_JOB = re.compile(
    r"\b(?i:prof[ei]ss?(?:i[oó]ne?|ão)|occupation|job|position|beruf|beroep|poste|puesto|métier|zawód)"
    r"[*_]* ?:[ *_]*(\w[a-zà-ž]{4,})\b"
)
_SHORTEST_INSIDE_A_WORD = 4
_MOSTLY = 0.75


def remainder(text: str, mentions: Sequence[Mention]) -> str:
    """What every rewrite keeps."""
    return apply_edits(text, (Edit(start, end, " ") for start, end, _ in mentions))


def check_name_is_gone(text: str, mentions: Sequence[Mention], name: Name, in_english: bool) -> None:
    """Raises `NoSubject`. A relative or a firm of the same name gives the old subject away too."""
    for mention in mentions:
        if _FOREIGN_TITLE.search(text, max(0, mention.start - 12), mention.start):
            raise NoSubject("unsupported-language")
    if not (words := telling_words(name)):
        return
    kept = unicodedata.normalize("NFC", remainder(text, mentions))
    if _FORMER_NAME.search(kept) or any(_holds_a_part(kept, words)):
        raise NoSubject("name-left-behind")
    if in_english and mentions:
        start, end, _ = mentions[0]
        if _runs_on(text, end) or (not name.first and _GIVEN_NAME_BEFORE.search(text, 0, start)):
            raise NoSubject("unclear-name")


def _holds_a_part(text: str, parts: Sequence[str]) -> Iterator[bool]:
    short = "|".join(map(spellings, parts))
    long = (
        "|".join(spellings(part) for part in parts if len(plain(part)) >= _SHORTEST_INSIDE_A_WORD) or "(?!)"
    )
    # With an initial before it or an ending after it, as in "mneves" and "Nowaka".
    as_word = re.compile(rf"[a-z]{{0,2}}(?:{long})+[a-z]{{0,3}}|(?:{short})+")
    for word in set(re.findall(r"[^\W\d_]+(?:['’][^\W\d_]{2,})?", text)):
        if re.fullmatch(f"(?:{short})s?", plain(word)):
            # "will" and "brown" are only words. The lexicon has many names among its nouns.
            yield not (word.islower() and (word in STOP_WORDS or parts_of_speech(word) - {"n"}))
        elif as_word.fullmatch(plain(word)):
            yield not _is_english(word)
    for address in _ADDRESS.findall(text):
        pieces = map(plain, re.findall(r"[^\W\d_]+", address))
        yield any(re.search(f"{long}|^(?:{short})$", piece) for piece in pieces)


def _runs_on(text: str, end: int) -> bool:
    """Whether what follows a name may be more of it, as in `Oriol Puig i Serra`."""
    following = _NEXT_WORDS.match(text, end)
    if not following or SUFFIX.match(text, end):
        return False
    words = following[0].split()
    if not words[0].islower():
        return not (_is_english(words[0]) and any(word.lower() in ORDINARY for word in words))
    if len(words) == 1 or words[1].islower():
        return not _is_english(words[0])
    is_a_link = words[0] in STOP_WORDS and words[0] not in ("a", "an", "i")
    return not (is_a_link or "v" in parts_of_speech(words[0]))


@lru_cache(maxsize=1 << 14)
def _is_english(word: str) -> bool:
    word = word.lower()
    return word in STOP_WORDS or word in english_words() or bool(parts_of_speech(word))


def is_in_english(kept: str, language: str | None) -> bool:
    """`kept` is without the name, which can mislead the identifier about a short text."""
    if language in (None, "en") or not any(map(str.isalpha, _ADDRESS.sub("", kept))):
        return True
    return language == UNKNOWN and _is_mostly_english(kept)


def has_foreign_part(kept: str) -> bool:
    """An English CV may have a German paragraph, or the line `Beruf: Buchhalter`."""
    if not all(map(_is_english, _JOB.findall(kept))):
        return True
    parts = set(re.split(r"\n|(?<=[.!?|]) ", kept))
    return any(not _is_mostly_english(part) and guess_language(part) not in (None, "en") for part in parts)


def _is_mostly_english(text: str) -> bool:
    words = re.findall(r"[^\W\d_]{2,}", _ADDRESS.sub(" ", text))
    return sum(map(_is_english, words)) >= _MOSTLY * len(words)
