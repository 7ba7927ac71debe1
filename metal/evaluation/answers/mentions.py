"""Each place where a reply names a label, and how firmly it gives that label as its answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from metal.evaluation.answers import phrases
from metal.evaluation.answers.vocabulary import UNSPACED, Vocabulary, fold

_NEARBY = 300
_CUT_SHORT = re.compile(r"[ ,/]*(?:(?:or|and|but) ?)?\w*$")


class Force(IntEnum):
    ASIDE = 1
    """Said of a part of the input: "the last word is positive"."""
    DESCRIBED = 2
    """Said of the input: "it contains spam"."""
    STATED = 3
    """Given as the answer: "Category: Business"."""
    FINAL = 4
    """Given in place of earlier answers: "Final answer: no"."""


@dataclass(frozen=True, slots=True)
class Claim:
    labels: frozenset[str]
    words: frozenset[str]
    denied: bool
    force: Force
    start: int
    lead: str
    """Its sentence, up to the label."""


def plain_words(text: str, vocabulary: Vocabulary) -> str:
    """Fold a reply and drop its markup, its list markers and what it quotes of the input."""

    def unquote(match: re.Match[str]) -> str:
        inner = match[0][1:-1]
        rest = vocabulary.pattern.sub("", fold(inner))
        is_label_or_key = len(re.findall(r"\w+", rest)) <= 1 or text.startswith(":", match.end())
        return inner if is_label_or_key or len(match[0]) >= len(text) - 1 else "quoted"

    text = text.replace("’", "'").replace("‘", "'")
    text = re.sub(r"\"[^\"\n]*\"|“[^“”\n]*”|(?<!\w)'(?:[^'\n]|(?<=\w)'(?=\w)){1,300}'(?!\w)", unquote, text)
    text = re.sub(r"\\boxed\{(?:\\text\w*\{)?([^{}]*)\}+", r"\nfinal answer: \1\n", text)
    text = re.sub(r"```\w*\n|</?[a-zA-Z]\w*>|[*`\"“”«»„$]|(?<!\w)'|'(?!\w)", "", text)
    numbering = "" if any(len(word) == 1 for word in vocabulary.words) else r"|\(?(?:\d\d?|[a-zA-Z])[.)]"
    text = re.sub(rf"(?m)^[ \t]*(?:[-•>#]+{numbering})[ \t]+", "", text)
    text = re.sub(r" ?\n\s*", "\n", fold(text))
    return re.sub(r"(?m)(?:(?<=:)|(?<=^answer)|(?<=^category)|(?<=^sentiment))\n", ": ", text).replace(
        "::", ":"
    )


def find_claims(text: str, vocabulary: Vocabulary, cut: bool) -> Iterator[Claim]:
    for group in _groups(text, vocabulary):
        start, end = group[0].start(), group[-1].end()
        words = [vocabulary.base(match[0]) for match in group]
        labels = frozenset(vocabulary.words[word] for word in words)
        after = text[end : end + _NEARBY]
        lists_options = len(labels) >= min(3, len(vocabulary.task.labels))
        if lists_options or (cut and _CUT_SHORT.match(after)):
            continue
        lead = phrases.SENTENCE_END.split(text[max(0, start - _NEARBY) : start])[-1].lstrip()
        reading = _weigh(lead, after, words[-1], vocabulary, opens=start <= len(lead))
        if reading is None:
            continue
        force, denied = reading
        # "non toxic" says as much as "not toxic", and so no more than that about spam.
        if len(labels) == 1 and all(bases := [vocabulary.denied_word(word) for word in words]):
            if denied:
                continue
            words = [base for base in bases if base]
            labels, denied = frozenset([vocabulary.words[words[0]]]), True
        yield Claim(labels, frozenset(words), denied, force, start, lead)


def _groups(text: str, vocabulary: Vocabulary) -> Iterator[list[re.Match[str]]]:
    """Mentions, with those that form one list ("world, sports or business") kept together."""
    group: list[re.Match[str]] = []
    for match in vocabulary.pattern.finditer(text):
        if match[0] in ("no", "a", "i") and not phrases.NO_AS_ANSWER.match(text, match.end()):
            if not phrases.NAMED_AS_ANSWER.match(text, match.end()) or match[0] == "no":
                continue
        if group and not _continues(group, match, text, vocabulary):
            yield group
            group = []
        group.append(match)
    if group:
        yield group


def _continues(group: list[re.Match[str]], match: re.Match[str], text: str, vocabulary: Vocabulary) -> bool:
    gap = text[group[-1].end() : match.start()]
    if len(gap) > 40 or (
        gap == ", " and group[-1][0] in ("yes", "no") and match[0] not in vocabulary.choices
    ):
        return False
    if len(group) >= 2:
        seen = {vocabulary.words[vocabulary.base(earlier[0])] for earlier in group}
        if len(seen) == len(vocabulary.task.labels) and match[0] in (earlier[0] for earlier in group):
            return False
    if gap == "\n":
        return text[match.end() : match.end() + 1] in ("", "\n")
    return gap == " " or bool(phrases.LIST_SEPARATOR.fullmatch(gap))


def _weigh(
    lead: str, after: str, word: str, vocabulary: Vocabulary, opens: bool
) -> tuple[Force, bool] | None:
    """How firmly the label is put forward, and whether it is denied; None if it is only mentioned."""
    if word not in ("yes", "no"):
        if phrases.KEYED_YES.match(after) and not phrases.LIST_SEPARATOR.match(after.partition("yes")[2]):
            return Force.STATED, False
        if phrases.KEYED_NO.match(after) and not re.match(r" ?[:-] ?not? \w", after):
            return Force.DESCRIBED, True
    clause = phrases.CLAUSE_START.split(phrases.FALSE_NEGATION.sub("", lead))[-1].lstrip(" ,")
    ending = phrases.SENTENCE_END.search(after)
    if (ending and "?" in ending[0]) or phrases.CONDITION.match(lead) or phrases.UNASSERTED.search(clause):
        return None
    if re.match(f"[{UNSPACED}]", word):
        return None if phrases.UNSPACED_NEGATION.search(lead + after[:8]) else (Force.DESCRIBED, False)
    negations = (
        len(phrases.NEGATION.findall(re.sub(r"\b(?:nor|or (?:not|no))\b", "", clause))) or "nor " in clause
    )
    if phrases.ABSENT.match(after):
        return None if negations else (Force.DESCRIBED, True)
    if not _stands_alone(after, word, vocabulary):
        return None
    if negations:
        force = Force.ASIDE if phrases.PART.search(clause) else Force.DESCRIBED
        return (force, True) if negations == 1 and word not in ("yes", "no") else None
    affirmed = _force(lead, clause, after, vocabulary, opens)
    if affirmed is None:
        return None
    return (Force.FINAL if affirmed >= Force.DESCRIBED and phrases.FINAL.search(lead) else affirmed), False


def _stands_alone(after: str, word: str, vocabulary: Vocabulary) -> bool:
    """Whether the label ends its phrase, as in "business news" but not in "World Cup"."""
    if word in ("yes", "no") or phrases.HARD_END.match(after) or phrases.NAMED_AS_ANSWER.match(after):
        return True
    following = after.split(None, 1)[0].strip(".,;:!)") if after.strip() else ""
    return (
        bool(phrases.SOFT_END.match(after) or phrases.PRESENT.match(after))
        or following in vocabulary.topic_words
    )


def _force(lead: str, clause: str, after: str, vocabulary: Vocabulary, opens: bool) -> Force | None:
    cue = _without_fillers(clause)
    if phrases.INTERJECTION.fullmatch(_without_fillers(lead).lstrip("([{")):
        return _force_at_start(after, opens, vocabulary)
    about_a_part = bool(phrases.PART.search(clause))
    if key := phrases.KEY.search(_without_fillers(lead)):
        if phrases.ANSWER_SUBJECT.search(lead) or key[1] in vocabulary.topic_words:
            return Force.ASIDE if about_a_part else Force.STATED
        if opens and phrases.HARD_END.match(after) and not about_a_part:
            return Force.DESCRIBED
    if phrases.CLASSIFYING.search(clause):
        return Force.ASIDE if about_a_part else Force.STATED
    if phrases.COPULA.search(cue) or phrases.DESCRIBING.search(cue):
        if about_a_part:
            return Force.ASIDE
        if phrases.ANSWER_SUBJECT.search(clause) or phrases.NAMED_AS_ANSWER.match(after):
            return Force.STATED
        unnamed = phrases.COPULA.match(cue) or phrases.DESCRIBING.match(cue)
        if (
            unnamed
            or phrases.INPUT_SUBJECT.search(clause)
            or vocabulary.topic_words.intersection(cue.split())
        ):
            return Force.DESCRIBED
        return Force.ASIDE
    if phrases.FOREIGN_COPULA.search(cue) or phrases.PRESENT.match(after):
        return Force.DESCRIBED
    if phrases.INTERJECTION.fullmatch(cue) or cue in ("but", "but rather"):
        return (
            Force.DESCRIBED if re.match(r"[.!)\n]|$", after) or phrases.NAMED_AS_ANSWER.match(after) else None
        )
    return None


def _force_at_start(after: str, opens: bool, vocabulary: Vocabulary) -> Force | None:
    """A label that opens a sentence is the answer, unless the sentence goes on about something else."""
    rest = phrases.SENTENCE_END.split(after, 1)[0].strip()
    if re.match(r"[:=] ?[\d.]", rest):
        return None
    if rest.startswith(":"):
        heads_a_list = re.search(rf"\n(?:{vocabulary.pattern.pattern}) ?:", after)
        return None if heads_a_list or not opens else Force.STATED
    if phrases.NAMED_AS_ANSWER.match(after) or not re.match(r"\w", rest):
        return Force.STATED if opens or len(rest) < 2 or rest[0].isalpha() else Force.DESCRIBED
    if (
        phrases.CLAUSE_START.match(rest)
        or phrases.NO_AS_ANSWER.match(rest)
        or phrases.HARD_END.match(rest.partition(" ")[2])
    ):
        is_subject = re.match(r"(?:and|or) \w+ \w+ \w|\w+, ", rest)
        return None if is_subject else Force.STATED if opens else Force.DESCRIBED
    return (
        Force.DESCRIBED
        if phrases.PRESENT.match(after) or re.match(r"(?:with|whether|if|based|out of)\b", rest)
        else None
    )


def _without_fillers(text: str) -> str:
    return phrases.FILLERS.sub("", text, count=1).rstrip()
