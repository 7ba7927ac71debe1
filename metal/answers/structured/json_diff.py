"""Compares two JSON values field by field."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from metal.answers.structured.json_reading import canonical_json
from metal.answers.structured.matching import Leaves, best_matches
from metal.core.extension.answer import Judgement, Judging
from metal.core.extension.judge import Texts
from metal.language.tokens import UNSPACED

MISSING: Any = object()
"""The value of a field that an answer lacks."""

_LONG_WORDS = 8
_LONG_UNSPACED = 16
_ROUNDING = 1e-9
_SHOWN_FIELDS = 4
_SHOWN_CHARACTERS = 80


class Difference(NamedTuple):
    path: str
    first: Any
    second: Any
    texts: Texts | None = None
    """If set, it counts only if the judge finds that these disagree."""


class Rules:
    """A task's `[compare]` table. A rule covers all that lies below its path, and the closest one wins."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.table = table
        closest_first = sorted(self.table, key=lambda path: (-path.count("."), path.count("*")))
        self._patterns = [(path_pattern(path), self.table[path]) for path in closest_first]

    def at(self, path: str) -> Any:
        for pattern, rule in self._patterns:
            if rule != "set" and pattern.match(path):
                return rule
        return None

    def is_set(self, path: str) -> bool:
        # A reply that is itself a list has no path, so `*` stands for it too.
        return any(rule == "set" and pattern.fullmatch(path) for pattern, rule in self._patterns)


def path_pattern(path: str) -> re.Pattern[str]:
    """Matches a dotted path, and the start of every path below it."""
    return re.compile(re.escape(path).replace(r"\*", "[^.]*") + r"(?=\.|$)")


@dataclass(frozen=True)
class Differ:
    rules: Rules
    without_echoes: Callable[[str, str, str], str]
    """Given a path and two texts, the second without the words that only repeat the edit."""

    def differences(self, first: Any, second: Any, path: str = "") -> list[Difference]:
        if isinstance(first, dict) and isinstance(second, dict):
            inner = [(key, first.get(key, MISSING), second.get(key, MISSING)) for key in first | second]
        elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
            if self.rules.is_set(path):
                second = self.lined_up(first, second, lambda index: below(path, index))
            inner = list(zip(range(len(first)), first, second, strict=True))
        else:
            return self._of_values(first, second, path)
        return [found for key, a, b in inner for found in self.differences(a, b, below(path, key))]

    def lined_up(self, first: Sequence[Any], second: Sequence[Any], path: Callable[[int], str]) -> list[Any]:
        """The items of an equally long second list, each at the place of the first's that is most like it."""
        ours = [self._leaves(item, path(index)) for index, item in enumerate(first)]
        theirs = [self._leaves(item, path(index)) for index, item in enumerate(second)]
        places = best_matches(
            ours, theirs, lambda i, j: _cost(self.differences(first[i], second[j], path(i)))
        )
        return [second[place] for place in places]

    def _leaves(self, value: Any, path: str, name: str = "") -> Leaves:
        """An item's plain values that count, by their path within it."""
        if isinstance(value, dict | list) and value:
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            is_set = isinstance(value, list) and self.rules.is_set(path)
            items = [
                self._leaves(v, below(path, key), below(name, "*" if is_set else key)) for key, v in inner
            ]
            return tuple(sorted(leaf for item in items for leaf in item))
        rule = self.rules.at(path)
        if rule == "ignore":
            return ()
        if isinstance(value, str) and not isinstance(rule, int | float):
            return ((name, 0.0, f'"{value if rule == "exact" else plain(value)}'),)
        amount = _amount(value)
        return ((name, amount if amount and amount == amount else 0.0, canonical_json(value)),)

    def _of_values(self, first: Any, second: Any, path: str) -> list[Difference]:
        rule = self.rules.at(path)
        if rule == "ignore" or (type(first) is type(second) and first == second):
            return []
        if isinstance(rule, int | float):
            ours, theirs = _amount(first), _amount(second)
            if ours is not None and theirs is not None and abs(ours - theirs) <= rule + _ROUNDING:
                return []
        if not (isinstance(first, str) and isinstance(second, str)):
            return [Difference(path, first, second)]
        spelling = str if rule == "exact" else plain
        if spelling(first) == spelling(second):
            return []
        unechoed = self.without_echoes(path, first, second)
        if spelling(first) == spelling(unechoed):
            return []
        is_prose = rule == "meaning" or (rule != "exact" and (_is_long(first) or _is_long(second)))
        texts = Texts(first, unechoed) if is_prose and first.strip() and second.strip() else None
        return [Difference(path, first, second, texts)]


def texts_to_judge(differences: Sequence[Difference]) -> list[Texts]:
    return [found.texts for found in differences if found.texts]


def judge_differences(differences: Sequence[Difference], reason: str, judging: Judging) -> Judgement:
    """Violated for the given reason if any difference counts, naming the fields."""
    texts, verdicts = texts_to_judge(differences), {}
    if texts and judging.judge:
        verdicts = dict(zip(texts, judging.judge.compare(texts), strict=True))
    changed, undecided = [], None
    for found in differences:
        judged = verdicts.get(found.texts) if found.texts else None
        if judged is None or judged.verdict == "violated":
            changed.append(found)
        elif judged.verdict == "skipped":
            undecided = Judgement("skipped", judged.reason)
    if not changed:
        return undecided or Judgement("held")
    lines = [
        f"{found.path or 'reply'}: {_shown(found.first)} → {_shown(found.second)}"
        for found in changed[:_SHOWN_FIELDS]
    ]
    if more := len(changed[_SHOWN_FIELDS:]):
        lines.append(f"and {more} more")
    fields = tuple(dict.fromkeys(found.path for found in changed if found.path))
    return Judgement("violated", reason, fields=fields, detail="; ".join(lines))


def below(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def plain(text: str) -> str:
    """A string without its case and padding."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _is_long(text: str) -> bool:
    return len(text.split()) >= _LONG_WORDS or (
        not text.isascii() and len(re.findall(f"[{UNSPACED}]", text)) >= _LONG_UNSPACED
    )


def _amount(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _cost(differences: Sequence[Difference]) -> float:
    """A text that may yet agree costs less than a changed value, and less the more words it keeps."""
    cost = 0.0
    for found in differences:
        if found.texts:
            ours, theirs = set(plain(found.first).split()), set(plain(found.second).split())
            cost += len(ours ^ theirs) / len(ours | theirs)
        else:
            cost += 1
    return cost


def _shown(value: Any) -> str:
    text = "(missing)" if value is MISSING else canonical_json(value)
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
