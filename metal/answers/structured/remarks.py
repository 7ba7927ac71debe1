"""The words beside JSON or a call. Their wording is free, but a value that they state is compared."""

from __future__ import annotations

import re
from collections.abc import Sequence

from metal.core.extension.judge import Judge, Texts
from metal.support.text import sentence_spans

_WORD = r"\w+(?:[.,'’-]\w+)*|[:=/\n\"“`]"
_CORRECTS = r"(?i)\b(?:correction|actually|wait|oops|should (?:be|read|have been)|i meant?|ignore th\w+)\b"
_ALIKE = 0.5


def remarks_differ(first: str, second: str, judge: Judge | None) -> bool:
    if first == second:
        return False
    if _replaces_a_value(first, second):
        return True
    texts = restated(first, second)
    return texts is not None and not (judge and judge.compare([texts])[0].verdict == "held")


def amends(remarks: str, words: Sequence[str]) -> bool:
    """Whether remarks take back the data that has these keys and values, or give a key another value."""
    known = set(re.findall(_WORD, " ".join(words).casefold()))
    stated = re.findall(r"""(?m)^\W*+(\w++)\W{0,2}[:=] ?\W{0,2}(\w[\w.,]*?)\W*$""", remarks.casefold())
    is_restated = any(key in known and value not in known for key, value in stated)
    return is_restated or any(re.search(_CORRECTS, sentence) for sentence in _statements(remarks))


def _replaces_a_value(first: str, second: str) -> bool:
    """Whether two remarks have a number, a name or a stated value in one place, and not the same one."""
    ours, theirs = _values(first), _values(second)
    said_first, said_second = (set(re.findall(_WORD, text.casefold())) for text in (first, second))
    return any(ours[place] - said_second and theirs[place] - said_first for place in ours.keys() & theirs)


def restated(first: str, second: str) -> Texts | None:
    """The sentences in which two remarks differ, if one is a variant of the other and no other remark."""
    ours, theirs = _statements(first), _statements(second)
    one, other = (" ".join(s for s in a if s not in b) for a, b in ((ours, theirs), (theirs, ours)))
    words, other_words = (set(re.findall(r"\w+", text.casefold())) for text in (one, other))
    is_variant = len(words & other_words) >= _ALIKE * max(len(words), len(other_words)) > 0
    return Texts(one, other) if is_variant and words != other_words else None


def _values(remarks: str) -> dict[tuple[str, ...], set[str]]:
    """Numbers, names and what follows a colon or a quotation mark, by the word and sign before them."""
    tokens = ["\n", "\n", *re.findall(_WORD, re.sub(r"[.!?] ", "\n", remarks))]
    found: dict[tuple[str, ...], set[str]] = {}
    for earlier, before, word in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_stated = before in ':=/"“`'
        is_name = word[0].isupper() and before != "\n" and word.upper() != "JSON" and word[:2] not in "I'"
        if word[0].isalnum() and (is_stated or is_name or re.search(r"\d", word)):
            place = (earlier.casefold(), before) if is_stated else (before.casefold(),)
            found.setdefault(place, set()).add(word.casefold())
    return found


def _statements(remarks: str) -> dict[str, None]:
    """Its sentences, less those that only lead up to the JSON."""
    lines = (line for line in remarks.splitlines() if not line.endswith((":", "：")))
    return {line[start:end]: None for line in lines for start, end in sentence_spans(line)}
