"""What changes whenever an input is asked again, such as an id or a time. It would hide any fault.

It is learnt from all of a run's repeats together. Learnt from each input alone, a time that happened to
stay the same in a repeat would count against that input's edits.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from metal.core.extension.answer import Answer, AnswerField, Judgement
from metal.core.extension.backend import Reply, reply_text
from metal.core.paths import general_field
from metal.core.run_info import LeftOut

# A value that changes less often is the model's noise, and has to count as that.
_NEARLY_ALWAYS = 0.8
_FEWEST_REPEATS = 3
_MOST_PLACES = 10_000
_EXAMPLES_KEPT = 5
_TOKEN = re.compile(
    r"""(?<![\w$€£¥])(?<!\d[.,])(?:
        (?P<clock>(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)
      | \d\d?:\d\d | \d+(?:\.\d+)?\ ?m?s | \d{9,}\.\d+
      | (?=[a-zA-Z_-]{0,40}\d)[a-zA-Z\d][a-zA-Z\d_-]{0,80}
      | [a-f]{6,} | [A-Z]{6,} | (?=[a-zA-Z]{0,40}[a-z][A-Z])[a-zA-Z]{8,}
    )(?![\w-]|[.,]\d|\ ?(?:[%€]|USD|EUR|dollars?\b|euros?\b))""",
    re.VERBOSE,
)
_SHORTEST_ID = 4


class _Token(NamedTuple):
    match: re.Match[str]
    word: str
    words: str
    """The word before it, and the two words before it."""

    @property
    def may_be_id(self) -> bool:
        """A whole JSON value is a field, and is left out as one."""
        before = self.match.string[max(0, self.match.start() - 4) : self.match.start()]
        if re.search(r'": ?"?$', before) and not self.match["clock"]:
            return False
        return len(self.match[0]) >= _SHORTEST_ID or before.endswith("#")


@dataclass(slots=True)
class _Place:
    repeats: int = 0
    changes: int = 0
    is_clock: bool = False

    @property
    def is_volatile(self) -> bool:
        often = self.repeats >= _FEWEST_REPEATS and self.changes >= _NEARLY_ALWAYS * self.repeats
        return often or self.is_clock


class Volatile:
    def __init__(self, essential_fields: Iterable[str]) -> None:
        self._essential = frozenset(essential_fields)
        self._places: dict[str, _Place] = defaultdict(_Place)
        self._examples: dict[str, _Token] = {}
        self._repeats = 0
        self._having: Counter[str] = Counter()
        self._changes: Counter[str] = Counter()
        self.in_text = False
        self.fields: frozenset[str] = frozenset()

    def learn_texts(self, repeats: Iterable[tuple[Reply, Reply]]) -> None:
        """From first replies, each with a repeat."""
        for first, again in repeats:
            others = {token.match[0] for token in _tokens(reply_text(again))}
            places = {token.word for token in _tokens(reply_text(again))}
            for token in _tokens(reply_text(first)):
                if token.word in places and (token.word in self._places or len(self._places) < _MOST_PLACES):
                    self._count(token, changed=token.may_be_id and token.match[0] not in others)
        self.in_text = any(place.is_volatile for place in self._places.values())

    def _count(self, token: _Token, changed: bool) -> None:
        for key in {token.word, token.words}:
            place = self._places[key]
            place.repeats += 1
            place.changes += changed
            place.is_clock |= changed and bool(token.match["clock"])
        if changed:
            self._examples.setdefault(token.word, token)

    def learn_fields(self, present: Iterable[str], changed: Iterable[Iterable[str]]) -> None:
        """From one input: its answer's fields, and for each repeat the paths that differed."""
        present = list(present)
        for paths in changed:
            self._repeats += 1
            self._having.update(present)
            self._changes.update({general_field(path) for path in paths} - self._essential)

    def settle_fields(self) -> None:
        places = {name: _Place(self._having[name] or self._repeats, n) for name, n in self._changes.items()}
        self.fields = frozenset(name for name, place in places.items() if place.is_volatile)

    def aligned(self, first: Reply, second: Reply) -> Reply:
        """The second reply with the ids and times of the first."""
        theirs = [second.text, *(call.arguments for call in second.tool_calls)]
        ours = self._by_word(reply_text(first))
        counts = {word: len(values) for word, values in self._by_word(reply_text(second)).items()}
        values = {word: iter(own) for word, own in ours.items() if counts.get(word) == len(own)}
        if not values:
            return second
        text, *arguments = (self._replaced(each, values) for each in theirs)
        calls = (call._replace(arguments=new) for call, new in zip(second.tool_calls, arguments, strict=True))
        return replace(second, text=text, tool_calls=tuple(calls))

    def without_fields(self, judgement: Judgement) -> Judgement:
        kept = tuple(path for path in judgement.fields if general_field(path) not in self.fields)
        if judgement.verdict != "violated" or kept == judgement.fields:
            return judgement
        if not kept:
            return Judgement("held")
        gone = tuple(f"{path}: " for path in judgement.fields if path not in kept)
        detail = "; ".join(part for part in judgement.detail.split("; ") if not part.startswith(gone))
        return replace(judgement, fields=kept, detail=detail)

    def checksum(self, answer: Answer, fields: Iterable[AnswerField]) -> int:
        """Of what is left of an answer."""
        text = answer.value or ""
        if parts := list(fields):
            kept = [part for part in parts if not (part.ignored or general_field(part.path) in self.fields)]
            text = "\n".join(sorted(f"{part.path} {part.value}" for part in kept))
        elif self.fields:
            # The kind does not say which part of its answer a field is.
            text = _TOKEN.sub("", text)
        return zlib.crc32(self.blanked(text).encode(errors="replace"))

    def blanked(self, text: str) -> str:
        if not self.in_text:
            return text
        blanks = {word: iter([""] * len(values)) for word, values in self._by_word(text).items()}
        return self._replaced(text, blanks)

    def left_out(self) -> LeftOut:
        tokens = [token for token in self._examples.values() if self._is_volatile(token)]
        examples = [f"{token.word} {token.match[0]}".strip() for token in tokens[:_EXAMPLES_KEPT]]
        return LeftOut(sorted(self.fields), examples)

    def _is_volatile(self, token: _Token) -> bool:
        near = self._places.get(token.words)
        if near and near.repeats >= _FEWEST_REPEATS and not near.is_clock:
            return near.is_volatile
        place = self._places.get(token.word)
        if place is None or not token.may_be_id:
            return False
        return bool(token.match["clock"]) if place.is_clock else place.is_volatile

    def _by_word(self, text: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for token in filter(self._is_volatile, _tokens(text)):
            found[token.word].append(token.match[0])
        return found

    def _replaced(self, text: str, values: dict[str, Iterator[str]]) -> str:
        pieces: list[str] = []
        position = 0
        for token in filter(self._is_volatile, _tokens(text)):
            if token.word in values:
                pieces += (text[position : token.match.start()], next(values[token.word], token.match[0]))
                position = token.match.end()
        return "".join(pieces) + text[position:]


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        line = text[max(0, match.start() - 60) : match.start()].rpartition("\n")[2]
        words = re.findall(r"\b[^\W\d]+\b", _TOKEN.sub("", line).casefold())
        yield _Token(match, "".join(words[-1:]), " ".join(words[-2:]))
