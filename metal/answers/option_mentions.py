"""Each place where a reply names an option, by its letter or its text, or one of the task's labels."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from metal.language.english.words import NEGATION
from metal.language.tokens import UNSPACED

NOUN = r"(?i:option|choice|answer|letter|response|assistant|candidate|model|output)"
DOUBT = (
    rf"(?i)\b(?:(?!no doubt){NEGATION}|wrong|incorrect|worse|worst|unless|whether|if|might|tempting"
    r"|initially|at first|earlier|previous)\b"
)

_WRAPPING = " \t\r\n.!:*_`\"'“”()[]。"
_MARKUP = r"[*`$\"“”「」]|\\(?:text(?:bf)?|math[a-z]+)(?=\{)|\\[()\[\]]"
_WORDLIKE = rf"[^\W{UNSPACED}]"
_LETTER = (
    rf"(?<!{_WORDLIKE})(?<!\b\w\.)(?:[A-Z]|(?<=[(\[])[a-z](?=[)\]])|(?:(?<=: )|(?<=is )|^)[a-z](?=\)|\.?$))"
    rf"(?!{_WORDLIKE}|['’](?!s\b)\w|[-.]\w)"
)
# At the start of a sentence, A may be an article. I may be a pronoun anywhere.
_ORDINARY_WORD = r" (?!(?:because|since|and|or|but|over|would|\w*[^\Ws]s|(?:\w{1,4} )?\(?[B-H])\b)[^\W\d]"
_NEARBY = 80
_LONGEST_QUOTED = 300
_CLAUSE_END = r"[.,;:!?\n。]|\b(?:so|but|therefore|thus|hence|because)\b"
_OUTDONE = rf"(?i)\b(?:than|over|unlike|beats|instead of|rule out|eliminate|except) (?:{NOUN} )?[(\[]*$"
_FOUND_WANTING = (
    r"(?i)[)\]]*(?: (?:and|or) \(?[A-Z]\)?)?(?: ?[-–:.] ?| )(?:(?:is|are|would be|seems) )?"
    r"(?:also |clearly )?(?:wrong|incorrect|false|worse|irrelevant|isn't|can(?:no|')t be"
    r"|(?:does not|doesn't) fit|not (?:the |quite )?(?:right|correct|true|answer|best|better))\b"
)


class Mention(NamedTuple):
    choice: int | str
    """An option's index, or a label."""
    is_letter: bool
    start: int
    end: int
    lead: str
    after: str
    """These two are what stands near it, before and after."""

    @property
    def is_rejected(self) -> bool:
        clause = re.split(_CLAUSE_END, self.lead.rstrip(":= "))[-1]
        is_doubted = re.search(DOUBT, clause) or re.search(_OUTDONE, clause + " " * self.lead.endswith(" "))
        return bool(is_doubted or re.match(_FOUND_WANTING, self.after))


def plain_reply(text: str) -> str:
    """Without markup, wide letters, blank lines and runs of spaces."""
    lines = re.sub(_MARKUP, "", unicodedata.normalize("NFKC", text)).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def plain_option(text: str) -> str:
    return " ".join(plain_reply(text).casefold().split()).strip(_WRAPPING) or text.strip()


def named_option(text: str, options: Sequence[str]) -> int | None:
    """The option whose letter or text this is, and nothing else."""
    letter = re.fullmatch(rf"(?:{NOUN}[ _]?)?([A-Za-z])", plain_reply(text).strip(_WRAPPING))
    if letter and (index := ascii_uppercase.index(letter[1].upper())) < len(options):
        return index
    for spelling in (str.strip, plain_option):
        if spelling(text) in (spelt := list(map(spelling, options))):
            return spelt.index(spelling(text))
    return None


def find_mentions(text: str, options: Sequence[str], labels: Mapping[str, str]) -> list[Mention]:
    """In order. A letter and the text that follows it, as in "B. Rome", are one. `labels` is by word."""
    spans: list[tuple[int | str, bool, int, int]] = []
    found = sorted((*_letters(text, options), *_texts(text, options, labels)), key=lambda s: (s[2], -s[3]))
    for choice, is_letter, start, end in found:
        if spans and start < spans[-1][3]:
            continue
        completes = spans and spans[-1][:2] == (choice, not is_letter)
        if completes and re.fullmatch(r"[ .:,()\]–-]*", text[spans[-1][3] : start]):
            is_letter, start = True, spans.pop()[2]
        spans.append((choice, is_letter, start, end))
    return [
        Mention(*span, text[max(0, span[2] - _NEARBY) : span[2]], text[span[3] : span[3] + _NEARBY])
        for span in spans
    ]


def _letters(text: str, options: Sequence[str]) -> Iterator[tuple[int, bool, int, int]]:
    for match in re.finditer(_LETTER, text):
        start, end = match.span()
        opens_sentence = re.search(r"(?:^|[.!?:\n] ?)$", text[max(0, start - 3) : start])
        may_be_word = match[0] == "I" or (match[0] == "A" and opens_sentence)
        index = ascii_uppercase.index(match[0].upper())
        if index < len(options) and not (may_be_word and re.match(_ORDINARY_WORD, text[end : end + 30])):
            yield index, True, start, end


def _texts(
    text: str, options: Sequence[str], labels: Mapping[str, str]
) -> Iterator[tuple[int | str, bool, int, int]]:
    quoted: dict[str, int | str] = {plain_option(word): label for word, label in labels.items()}
    quoted |= {plain_option(option): index for index, option in reversed(list(enumerate(options)))}
    folded = text.casefold()
    for words, choice in quoted.items():
        if words in folded and len(words) <= _LONGEST_QUOTED and not re.fullmatch("[a-z]?", words):
            pattern = rf"(?i)(?<!{_WORDLIKE})(?<!\d\.){re.escape(words)}(?!{_WORDLIKE}|[.,]\d)"
            yield from ((choice, False, *match.span()) for match in re.finditer(pattern, text))
