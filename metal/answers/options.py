"""Which of the lettered options a reply chooses. It never guesses between two."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from metal.answers.replies import json_within
from metal.language.english.words import NEGATION

_WRAPPING = " \t\r\n.!:*_`\"'“”()[]。"
_MARKUP = r"[*`$]|\\(?:text(?:bf)?|math[a-z]+)(?=\{)|\\[()\[\]]"
_NOUN = r"(?i:option|choice|answer|letter|response|assistant|candidate|model|output)"
# Before another word, A is an article and I a pronoun.
_LETTER = (
    r"[(\[{\"']*(?P<letter>[B-HJ-Z]|[AI](?! (?!because|since|as\b|is\b|and\b|or\b|but\b|over\b|wins)[^\W\d])"
    r"|[a-z](?=[)\]]|\.?\s*$))(?![\w'’]|[-./]\w)"
)
_SEVERAL = r"(?![)\]]?(?:,| and| or| &|/) ?(?:\w+ )?\(?[B-H]\b(?! (?:is|has|was|does)\b))"
_VERDICT = (
    r"(?i:\b(?:answer|ans|choice|option|verdict|winner|letter|(?:better|best|correct) (?:one|response))s?"
    r"\b[\s.]*(?:(?:is|would be|will be|must be|should be)\b\s*(?:therefore |clearly )?[:=,-]*|[:=-]+)"
    r"|\bi(?: would|'d| will)? (?:choose|pick|select|prefer|go with)|答案[是为:：]+)\s*"
)
_PRAISE = (
    r"(?:is|seems) (?:clearly |slightly |much )?(?:the )?(?:better|best|correct|right|answer|winner|superior)"
)
_STATEMENTS = (
    r"(?:\[\[|\\boxed\{+)\(?(?P<letter>[A-Z])\)?(?:\]\]|\})",
    rf"{_VERDICT}(?:{_NOUN}\s*)?{_LETTER}{_SEVERAL}",
    rf"(?<!nor )(?<!and )(?<!\w)(?P<letter>[A-Z])[)\]]? (?:{_PRAISE}|wins)\b",
)
_OPENING = rf"(?:{_NOUN} )?[(\[]?(?P<letter>[A-Z])(?:[.):\]](?!\w\.)|,(?= [a-z]{{3}})| [-–—(]| because|\s*$)"
_CLOSING = rf"(?:\b(?:{_NOUN}|(?i:ans))\.? *[(\[]?|\n[(\[]?|\()(?P<letter>[A-Z])[\s.)\]!]*\Z"
_DOUBT = rf"(?i)\b(?:{NEGATION}|wrong|incorrect|worse|unless|whether|if)\b"
_KEYS = ("answer", "choice", "option", "letter", "winner", "verdict", "better", "best")


def plain_option(text: str) -> str:
    return " ".join(text.casefold().split()).strip(_WRAPPING) or text.strip()


def named_option(text: str, options: Sequence[str]) -> int | None:
    """The option whose letter or text this is, and nothing else."""
    letter = re.fullmatch(rf"(?:{_NOUN}[ _]?)?([A-Za-z])", text.strip(_WRAPPING))
    if letter and (index := _index(letter[1], options)) is not None:
        return index
    for spelling in (str.strip, plain_option):
        if spelling(text) in (spelt := list(map(spelling, options))):
            return spelt.index(spelling(text))
    return None


def stated_part(text: str) -> str:
    """The field of a JSON reply that holds the choice, or else the reply."""
    data = json_within(text)
    values = {key.lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
    keys = [key for name in _KEYS for key in values if key.endswith(name)]
    return str(values[keys[0]]) if keys else text


def stated_option(text: str, options: Sequence[str], cut: bool) -> int | None:
    """The option that a reply settles on. If the reply was `cut`, only an outright statement counts."""
    text = re.sub(_MARKUP, "", text).strip()
    for pattern in _STATEMENTS:
        if matches := [m for m in re.finditer(pattern, text) if not _is_doubted(text, m.start())]:
            return _lettered(matches[-1], options)
    for verdict in reversed(list(re.finditer(_VERDICT, text))):
        rest = re.split(r"\n|[.,] |,? because", text[verdict.end() :])[0]
        if (index := named_option(rest, options)) is not None:
            return index
    if len(set(re.findall(rf"(?m)^\W*(?:{_NOUN} )?([A-Z])[.):]", text))) > 1:
        return None
    if opening := re.compile(_OPENING, re.MULTILINE).match(text):
        return _lettered(opening, options)
    if cut:
        return None
    if (closing := re.search(_CLOSING, text)) and not _is_doubted(text, closing.start()):
        return _lettered(closing, options)
    return _only_mention(text, options)


def asserted_words(sentence: str, words: Iterable[str]) -> list[str]:
    """Those of the words that stand in the sentence, and that it does not deny."""
    found = {word: re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", sentence) for word in words}
    return [word for word, match in found.items() if match and not _is_doubted(sentence, match.start())]


def _index(letter: str, options: Sequence[str]) -> int | None:
    index = ascii_uppercase.index(letter.upper())
    return index if index < len(options) else None


def _lettered(match: re.Match[str], options: Sequence[str]) -> int | None:
    """None where the letter is followed by the text of another option."""
    index = _index(match["letter"], options)
    after = plain_option(match.string[match.end("letter") :].partition("\n")[0])
    spelt = list(map(plain_option, options))
    return None if index is None or (after in spelt and after != spelt[index]) else index


def _is_doubted(text: str, position: int) -> bool:
    clause = re.split(r"[.,;:\n]|\b(?:so|but)\b", text[max(0, position - 40) : position])[-1]
    return bool(re.search(_DOUBT, clause))


def _only_mention(text: str, options: Sequence[str]) -> int | None:
    rest, found = " ".join(text.casefold().split()), []
    for option in sorted(set(map(plain_option, options)), key=len, reverse=True):
        rest, count = re.subn(rf"(?<![\w.]){re.escape(option)}(?!\w|[.,]\d)", " ", rest)
        found += [option] * bool(count)
    # A number in a calculation is no choice.
    if len(found) != 1 or re.search(_DOUBT, rest) or (re.search(r"\d", found[0]) and re.search(r"\d", rest)):
        return None
    return list(map(plain_option, options)).index(found[0])
