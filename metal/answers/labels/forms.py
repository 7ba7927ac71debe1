"""Replies that go through the labels one by one, with a share, a tick or an entry for each."""

from __future__ import annotations

import math
import re

from metal.answers.labels.vocabulary import Vocabulary

_SHARE = r"(\d{1,3}(?:\.\d+)?(?!\d))"
_TICK = re.compile(r"\[x\]|\(x\)|[✓✔✅☑]\ufe0f?")
_UNTICKED = re.compile(r"\[ ?\]|\( ?\)|[✗✘❌☐]")
_LEFT_BLANK = re.compile(
    r"\W*(?:$|(?:no|not|none|n/a|na|nil|nothing|false|0|unknown|unclear|unlikely|there (?:is|are) no)\b)"
)
_ROUNDING = 0.02


def without_shares(text: str, vocabulary: Vocabulary) -> tuple[str, str | None]:
    """The text without its table of shares ("positive: 10%, negative: 90%"), and the label that leads it."""
    if not re.search(r"\d", text) or any(word.isdecimal() for word in vocabulary.words):
        return text, None
    word = f"({vocabulary.pattern.pattern})"
    layouts = (
        (rf"{word} ?[-:=(|] ?{_SHARE}(?: ?%|(?! ?\w))\)?", 1, 2),
        (rf"{word} {_SHARE} ?%", 1, 2),
        (rf"{_SHARE} ?% {word}", 2, 1),
    )
    for entry, name, number in layouts:
        found = list(re.finditer(entry, text))
        shares = {vocabulary.bare(match[name]): float(match[number]) for match in found}
        if len(shares) > 1:
            return re.sub(entry, "share", text), _largest(shares) if len(shares) == len(found) else None
    return text, None


def _largest(shares: dict[str | None, float]) -> str | None:
    """Numbers that do not make a whole may be ranks or counts, and name no winner."""
    is_whole = any(math.isclose(sum(shares.values()), whole, rel_tol=_ROUNDING) for whole in (1, 100))
    leaders = [label for label, share in shares.items() if share == max(shares.values())]
    return leaders[0] if is_whole and len(leaders) == 1 else None


def ticked(text: str, vocabulary: Vocabulary) -> str | None:
    """The label, where the reply is only a list of labels and one has a tick."""
    if len(_TICK.findall(text)) != 1:
        return None
    lines = _UNTICKED.sub("", text).split("\n")
    labels = [vocabulary.bare(_TICK.sub("", line).strip(" :-")) for line in lines]
    chosen = next(label for label, line in zip(labels, lines, strict=True) if _TICK.search(line))
    return chosen if all(labels) else None


def filled_in(text: str, vocabulary: Vocabulary) -> str | None:
    """The label, where each has a line of its own and all but one say "none" or nothing."""
    entries = (line.partition(":") for line in text.split("\n"))
    values = {label: value for key, colon, value in entries if colon and (label := vocabulary.bare(key))}
    filled = [label for label, value in values.items() if not _LEFT_BLANK.match(value)]
    is_complete = len(values) == len(vocabulary.task.labels)
    return filled[0] if is_complete and len(filled) == 1 and not re.search(r": ?0?\.\d", text) else None
