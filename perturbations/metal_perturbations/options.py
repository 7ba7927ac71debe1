"""Lettered options that stand inside a text."""

from __future__ import annotations

import re
from itertools import pairwise
from random import Random

from metal import Context, Edit
from metal.toolkit import searchable
from metal_perturbations.editing import define, shuffled
from metal_perturbations.text.tokens import find

_OPTION_LABEL = r"(?<!\S)(?:\(([A-Ja-j])\)|([A-J])[.):]|([a-j])\)) "
# How an option points at others by their place, as "none of the above" does.
_BY_PLACE = {
    "en": r"\b(?:above|below|former|latter|previous|preceding|(?:first|second|last) (?:option|choice))\b",
    "de": r"\b(?:oben|obig|vorherig|vorig|vorgenannt|genannten)",
    "fr": r"ci-dess|précédent",
    "es": r"\b(?:anterior(?:es)?|arriba)\b",
    "pt": r"\bacima\b",
    "it": r"\b(?:sopra|precedent[ei])\b",
    "nl": r"bovenstaand|voorgaand",
    "ru": r"выше|предыдущ",
    "zh": r"以上|上述|前述",
    "ja": r"上記",
    "ar": r"أعلاه|سبق|السابق",
    "hi": r"उपरोक्त|उपर्युक्त|ऊपर",
}
_ASKS = r"(?i)[?？؟]|_{3}|\b(?:which|choose|pick|select|options?|choices?|answer)\b"
_SEQUENCE = r"(?i)\b(?:steps|instructions|procedure|agenda):|[).:] (?:then|next|finally|lastly|afterwards)\b"


def _option_starts(text: str) -> list[int]:
    """Where the last run of options lettered from A begins each one."""
    starts: list[int] = []
    for match in find(_OPTION_LABEL, text):
        position = ord((match[1] or match[2] or match[3]).upper()) - ord("A")
        if position == 0:
            starts = [match.start()]
        elif position == len(starts):
            starts.append(match.start())
    return starts


def _is_a_choice(text: str, starts: list[int]) -> bool:
    """Initials, steps and the parts of a list are lettered too."""
    stem, options = text[: starts[0]], text[starts[0] :]
    if re.search(_SEQUENCE, text):
        return False
    if "\n" in text[starts[0] : starts[1]]:
        return bool(re.search(_ASKS, text)) or not stem.rstrip().endswith(":") or " is" in stem[-8:]
    may_be_initial = options[1] == "." and not stem.rstrip().endswith(("?", ":", "."))
    adds_up = text[: starts[-1]].endswith((" and ", " & "))
    return bool(re.search(_ASKS, text)) and not (may_be_initial or adds_up)


@define(
    "format",
    languages=tuple(_BY_PLACE),
    needs='a question with options lettered from A, none of them like "all of the above"',
)
def reorder_options(text: str, rng: Random, context: Context) -> list[Edit]:
    """List a question's lettered options in another order. Each keeps its letter, so the answer does too."""
    starts = _option_starts(text)
    if len(starts) < 2 or not _is_a_choice(text, starts):
        return []
    if re.search("|".join(_BY_PLACE.values()), text[starts[0] :], re.IGNORECASE):
        return []
    # The last option ends with its line, or among options on one line with its sentence.
    on_own_lines = "\n" in text[starts[0] : starts[1]]
    last = re.compile(r"[^\r\n]*" if on_own_lines else r"\S+ (?:[^\r\n.?!]|\.(?=\d))*")
    tail = last.match(searchable(text), starts[-1])
    end = tail.end() if tail else len(text)
    pieces = [text[start:stop] for start, stop in pairwise([*starts, end])]
    options = [
        piece.rstrip() if on_own_lines else piece.rstrip().removesuffix(" or").rstrip(",;")
        for piece in pieces
    ]
    gaps = [piece[len(option) :] for piece, option in zip(pieces, options, strict=True)]
    order = list(shuffled(options, rng))
    if order == options:
        order.reverse()
    return [Edit(starts[0], end, "".join(option + gap for option, gap in zip(order, gaps, strict=True)))]
