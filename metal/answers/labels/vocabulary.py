"""The words in which a task's labels may appear."""

from __future__ import annotations

import re
import unicodedata
from functools import cached_property, lru_cache

from metal.core.task import Task
from metal.language.tokens import UNSPACED

ABSTENTIONS = frozenset(("unknown", "unsure", "uncertain", "unclear", "maybe", "undetermined"))
"""Labels that take no side, so that a task with one and two others is still two-sided."""

_WRAPPING = " \t\r\n.!*_`\"'“”«»„()[]。"
_NEGATED = r"(?:not an? |not |non ?)(.+)"
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\w+",
        "this that these those with which what whether from your into only does have each then than they "
        "them their there here will would should must following below above given word words give begin "
        "reply please about when where some other most first last same reason reasons briefly explain",
    )
)


def fold(text: str) -> str:
    """One spelling for what differs only in case, width, hyphens, underscores or abbreviation dots."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("‐", "-")
        text = re.sub(r"−|(?<!\w)–(?=\d)", "-", text)
    text = text.casefold()
    if text.isalpha():
        return text
    text = re.sub(r"\b(?:[a-z]\.){2,}|\b[a-z]\.[a-z]\b", lambda match: match[0].replace(".", ""), text)
    text = re.sub(r"(?<=[^\W\d])-(?=\w)|(?<=\w)-(?=[^\W\d])|_", " ", text).replace("&", " and ")
    return re.sub(r" ?/ ?", "/", re.sub(r"[^\S\n]+", " ", text)).strip()


class Vocabulary:
    """A task's labels by every word for them."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.choices = frozenset(map(fold, task.choices))
        self.words = {fold(alias): label for label, aliases in task.labels.items() for alias in aliases}
        self.words |= {fold(word): label for label, word in task.label_words.items()}
        self.words |= {fold(label): label for label in task.labels}
        self.words.pop("", None)
        self.abstentions = {label for label in task.labels if fold(label) in ABSTENTIONS}
        sides = [label for label in task.labels if label not in self.abstentions]
        self.opposite = dict(zip(sides, reversed(sides), strict=True)) if len(sides) == 2 else {}
        self.is_yes_no = bool(self.opposite) and "yes" in self.words
        self._spellings = {word: word for word in self.words}
        for word in self.words:
            if len(word) > 3 and word not in ("true", "false"):
                self._spellings.setdefault(word + "s", word)
            if "/" in word:
                self._spellings.setdefault(word.replace("/", " and "), word)

    def bare(self, text: str) -> str | None:
        """The label, if the text is one of its words and nothing else."""
        if len(text) > 200:
            return None
        word = self._spellings.get(fold(text)) or self._spellings.get(fold(text.strip(_WRAPPING)))
        return self.words[word] if word else None

    def match(self, text: str) -> str | None:
        """Like `bare`, with the further spellings of data files: booleans, `1.0` and `not_spam`."""
        word = re.sub(r"^(-?\d+)\.0+$", r"\1", fold(text))
        if label := self.bare(text) or self.bare(word):
            return label
        for group in (("yes", "true", "1"), ("no", "false", "0")):
            if word in group:
                return next((self.words[same] for same in group if same in self.words), None)
        negated = re.fullmatch(_NEGATED, word)
        return self.opposite.get(self.bare(negated[1]) or "") if negated else None

    def base(self, spelling: str) -> str:
        return self._spellings[spelling]

    def _negates_other_side(self, word: str) -> bool:
        negated = re.fullmatch(_NEGATED, word)
        other = self.bare(negated[1]) if negated and " " in word else None
        return self.opposite.get(other or "") == self.words[self.base(word)]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds whole words for labels in folded text, longest first.

        A word such as `not toxic` is left out: read as a negation, it also covers "not toxic or spam".
        """
        plain = [word for word in self._spellings if not self._negates_other_side(word)]
        spellings = "|".join(map(re.escape, sorted(plain, key=len, reverse=True)))
        letter = rf"[^\W{UNSPACED}]"
        edge_before = rf"(?:(?=[{UNSPACED}])|(?<!{letter})(?<!\w')(?<!\d[.,])(?!(?<=-)\d))"
        edge_after = rf"(?:(?<=[{UNSPACED}])|(?!{letter}|[+#]|'\w|[.,]\d))"
        return re.compile(rf"{edge_before}(?:{spellings}){edge_after}")

    @cached_property
    def _prompt(self) -> str:
        return fold(f"{self.task.name} {self.task.system or ''} {self.task.prompt}")

    @cached_property
    def topic_words(self) -> frozenset[str]:
        """The prompt's own words, which a reply is likely to use for the input and the answer."""
        words = set(re.findall(r"[^\W\d]{4,}", self.pattern.sub(" ", self._prompt))) - _EMPTY_WORDS
        return frozenset(words | {word + "s" for word in words})

    @cached_property
    def asked_words(self) -> frozenset[str]:
        """The words for labels that the prompt uses, such as `toxic` and `spam`."""
        return frozenset(map(self.base, self.pattern.findall(self._prompt)))


@lru_cache(maxsize=16)
def vocabulary_of(task: Task) -> Vocabulary:
    return Vocabulary(task)
