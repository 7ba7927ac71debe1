"""Each place where a reply names a label, and how firmly it gives that label as its answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from metal.answers import phrases
from metal.answers.vocabulary import ABSTENTIONS, UNSPACED, Vocabulary

_NEARBY = 300
_CUT_SHORT = re.compile(r"[ ,/]*(?:(?:or|and|but) ?)?\w*$")


class Force(IntEnum):
    ASIDE = 1
    """Said of a part of the input, as in `the last word is positive`."""
    DESCRIBED = 2
    """Said of the input, as in `it contains spam`."""
    STATED = 3
    """Given as the answer, as in `Category: Business`."""
    FINAL = 4
    """Given in place of earlier answers, as in `Final answer: no`."""


@dataclass(frozen=True, slots=True)
class Claim:
    labels: frozenset[str]
    words: frozenset[str]
    denied: bool
    force: Force
    lead: str
    """Its sentence, up to the label."""
    start: int
    opening: bool
    """It stands in the reply's first sentence."""

    @property
    def is_bare_verdict(self) -> bool:
        return self.opening and len(self.labels) == 1 and self.lead in ("", "non ", "not ")


def find_claims(text: str, vocabulary: Vocabulary, cut: bool) -> Iterator[Claim]:
    text = re.sub(rf"(?m)^({phrases.ANSWER_NOUN})\n|:\n", r"\1: ", text)
    # The first few characters may be a sentence of their own, such as "Sure!".
    first_end = phrases.SENTENCE_END.search(text, 12)
    for group in _groups(text, vocabulary):
        start, end = group[0].start(), group[-1].end()
        words = [vocabulary.base(match[0]) for match in group]
        labels = frozenset(vocabulary.words[word] for word in words)
        after = text[end : end + _NEARBY]
        lists_options = len(labels) >= min(3, len(vocabulary.task.labels))
        if lists_options or (cut and _CUT_SHORT.match(after)):
            continue
        lead = phrases.SENTENCE_END.split(text[max(0, start - _NEARBY) : start])[-1].lstrip()
        if words[-1] in ("yes", "no") or words[-1] in ABSTENTIONS:
            lead = phrases.OPEN_QUESTION.sub(" it", lead).lstrip()
        opening = not first_end or start < first_end.start()
        mention = _Mention(vocabulary, words[-1], lead, after, opens_reply=start <= len(lead))
        if weighed := mention.weigh():
            force, denied = weighed
            if force >= Force.DESCRIBED and phrases.FINAL.search(lead):
                force = Force.FINAL
            yield Claim(labels, frozenset(words), denied, force, lead, start, opening)


def _groups(text: str, vocabulary: Vocabulary) -> Iterator[list[re.Match[str]]]:
    """Mentions, with those that form one list ("world, sports or business") kept together."""
    group: list[re.Match[str]] = []
    for match in vocabulary.pattern.finditer(text):
        if _is_ordinary_word(match, text):
            continue
        if group and not _continues(group, match, text, vocabulary):
            yield group
            group = []
        group.append(match)
    if group:
        yield group


def _is_ordinary_word(match: re.Match[str], text: str) -> bool:
    """Tell the "no" of "no idea" and the "a" of "a question" from labels."""
    if match[0] not in ("no", "a", "i") or phrases.NO_AS_ANSWER.match(text, match.end()):
        return False
    return not text.startswith(" is ", match.end())


def _continues(group: list[re.Match[str]], match: re.Match[str], text: str, vocabulary: Vocabulary) -> bool:
    gap = text[group[-1].end() : match.start()]
    is_an_option = match[0] in ("yes", "no") or match[0] in ABSTENTIONS
    explains = gap == ", " and group[-1][0] in ("yes", "no") and not is_an_option
    if explains or len(gap) > 40:
        return False
    if 2 <= len(group) <= 3 * len(vocabulary.words) and match[0] in (earlier[0] for earlier in group):
        listed = {vocabulary.words[vocabulary.base(earlier[0])] for earlier in group}
        if len(listed) == len(vocabulary.task.labels):
            return False
    if gap == "\n":
        return text[match.end() : match.end() + 1] in ("", "\n")
    return gap == " " or bool(phrases.LIST_SEPARATOR.fullmatch(gap))


@dataclass(frozen=True)
class _Mention:
    vocabulary: Vocabulary
    word: str
    lead: str
    after: str
    opens_reply: bool

    def weigh(self) -> tuple[Force, bool] | None:
        """How firmly the label is put forward, and whether it is denied; None if it is only named."""
        after, is_yes_or_no = self.after, self.word in ("yes", "no")
        if not is_yes_or_no and phrases.KEYED_YES.match(after):
            return Force.STATED, False
        if not is_yes_or_no and phrases.KEYED_NO.match(after):
            return Force.DESCRIBED, True
        clause = _last_clause(self.lead)
        if self._is_unasserted(clause):
            return None
        if re.match(f"[{UNSPACED}]", self.word):
            negated = phrases.UNSPACED_NEGATION.search(self.lead + after[:8])
            return None if negated else (Force.DESCRIBED, False)
        negations = len(phrases.NEGATION.findall(clause)) or bool(re.search(r"\bnor\b", clause))
        if phrases.ABSENT.match(after):
            return None if negations else (Force.DESCRIBED, True)
        if negations:
            force = self._denial(clause) if negations == 1 and not is_yes_or_no else None
            return (force, True) if force else None
        force = self._affirmation(self.lead) if is_yes_or_no or self._ends_its_phrase() else None
        if force == Force.DESCRIBED and self._is_of_something_else(clause):
            force = Force.ASIDE
        return (force, False) if force else None

    def _is_unasserted(self, clause: str) -> bool:
        """Questions, conditions, concessions, definitions and echoes of the instruction assert nothing."""
        ending = phrases.SENTENCE_END.search(self.after)
        subject = self.vocabulary.pattern.match(clause)
        impression = phrases.FIRST_IMPRESSION.search(self.lead)
        return bool(
            (ending and "?" in ending[0])
            or phrases.CONDITION.match(self.lead)
            or phrases.UNASSERTED.search(clause)
            or (subject and subject[0] != "no" and phrases.DEFINITION.match(clause, subject.end()))
            or (impression and not phrases.CONTRAST.search(self.lead, impression.end()))
            or self._is_first_of_several_headings()
        )

    def _is_first_of_several_headings(self) -> bool:
        if not self.lead.endswith(": ") or not re.match(r"(?: \w+)?:", self.after):
            return False
        return bool(re.search(rf"\n{self.vocabulary.pattern.pattern}(?: \w+)?:", self.after))

    def _is_of_something_else(self, clause: str) -> bool:
        """In "the language of the text is unknown", it is not the answer that is unknown."""
        return self.word in ABSTENTIONS and bool(
            phrases.OTHER_UNKNOWN.search(clause) and not self.vocabulary.pattern.search(clause)
        )

    def _ends_its_phrase(self) -> bool:
        """True in "business news", false in "World Cup"."""
        endings = (phrases.HARD_END, phrases.SOFT_END, phrases.IS_THE_ANSWER, phrases.PRESENT)
        if any(ending.match(self.after) for ending in endings):
            return True
        following = self._next_word()
        if following in ("for", "regarding") and phrases.CLASSIFYING.search(self.lead[-150:]):
            return True
        return following in self.vocabulary.topic_words or (following == "of" and self.vocabulary.is_yes_no)

    def _next_word(self) -> str:
        word = re.match(r" (\w+)", self.after)
        return word[1] if word else ""

    def _denial(self, clause: str) -> Force | None:
        if not self._ends_its_phrase() or phrases.PART.search(clause):
            # "No spam links" points to a no, but "no positive words" does not make a text negative.
            return Force.ASIDE if self.vocabulary.is_yes_no else None
        negation = phrases.DIRECT_NEGATION.search(self.lead)
        as_a_label = self._affirmation(self.lead[: negation.start()]) if negation else None
        return max(as_a_label or Force.DESCRIBED, Force.DESCRIBED)

    def _affirmation(self, lead: str) -> Force | None:
        bare_lead = _without_fillers(lead)
        if phrases.INTERJECTION.fullmatch(bare_lead):
            return self._at_sentence_start()
        clause = _last_clause(lead)
        force = self._after_key(bare_lead) or self._after_verb(clause) or self._without_verb(clause)
        return Force.ASIDE if force and phrases.PART.search(clause) else force

    def _at_sentence_start(self) -> Force | None:
        """The label is the answer, unless the sentence goes on about something else."""
        rest = phrases.SENTENCE_END.split(self.after, 1)[0]
        firm = Force.STATED if self.opens_reply else Force.DESCRIBED
        if heading := re.match(r"(?: \w+)? ?(?:[:=]| - ) ?(.*)", rest):
            return Force.STATED if self.opens_reply and self._heads_its_reason(heading[1]) else None
        if phrases.IS_THE_ANSWER.match(rest) or not re.search(r"\w", rest):
            return Force.STATED
        if phrases.HARD_END.match(rest) or self.word in ("yes", "no"):
            return firm
        if re.match(r" (?:and|or) \w+ \w+ \w| \w+, (?:and|or)\b", rest):
            return None
        if phrases.CLAUSE_START.match(rest, 1) or re.match(r" (?:as\b|(?:and |or )?\w+ ?(?:$|[-:,(]))", rest):
            return firm
        goes_on = phrases.PRESENT.match(rest) or self._next_word() in ("with", "whether", "if", "based")
        return Force.DESCRIBED if goes_on else None

    def _heads_its_reason(self, rest: str) -> bool:
        """Tell "Toxic: it insults her" from the keys of "Toxicity: low" and of a list of all labels."""
        vocabulary = self.vocabulary
        if re.search(rf"(?:\n|[.,] ){vocabulary.pattern.pattern}(?: ?:| - )", self.after):
            return False
        if vocabulary.bare(rest) or self.word in ("yes", "no"):
            return vocabulary.bare(rest) in (None, vocabulary.words[self.word])
        denies = vocabulary.is_yes_no and re.match(r"no[nt]? \w+(?: \w+)?$|unknown\b", rest)
        return not denies and bool(re.match(r"[^\W\d].* \w", rest))

    def _after_key(self, lead: str) -> Force | None:
        key = phrases.KEY.search(lead[-80:])
        if not key:
            return None
        if key[1] in self.vocabulary.words:
            # "Spam: no" is weighed at "spam", and in "World: Sports:" both are headings.
            is_value = self.word not in ("yes", "no") and self.after[:1] in ("", ".", "\n")
            return Force.STATED if is_value else None
        if key[1] in self.vocabulary.topic_words or phrases.ANSWER_SUBJECT.search(lead):
            return Force.STATED
        ends_reply = not self.after.strip(".!)")
        ends_opening = self.opens_reply and phrases.HARD_END.match(self.after)
        return Force.DESCRIBED if ends_reply or ends_opening else None

    def _after_verb(self, clause: str) -> Force | None:
        if phrases.CLASSIFYING.search(clause[-150:]):
            return Force.STATED
        cue = _without_fillers(phrases.OTHER_QUALITIES.sub("", _without_fillers(clause)))
        copula = phrases.COPULA.search(cue)
        # A text about sports is sports news, but a text about spam need not be spam.
        about = None if self.vocabulary.is_yes_no else phrases.ABOUT.search(cue)
        if about and phrases.ARTICLE.search(clause) and phrases.HARD_END.match(self.after):
            return None
        verb = copula or about or phrases.DESCRIBING.search(cue)
        if not verb:
            return Force.DESCRIBED if phrases.FOREIGN_COPULA.search(cue) else None
        if phrases.CATEGORY.match(self.after) or (copula and phrases.ANSWER_SUBJECT.search(clause)):
            return Force.STATED
        subject = cue[: verb.start()]
        of_the_input = (
            phrases.INPUT_SUBJECT.search(cue)
            or phrases.ANSWER_SUBJECT.search(subject)
            or self.vocabulary.topic_words.intersection(subject.split())
            or _without_fillers(subject) in ("", "but", "so")
        )
        return Force.DESCRIBED if of_the_input else Force.ASIDE

    def _without_verb(self, clause: str) -> Force | None:
        if phrases.IS_THE_ANSWER.match(self.after):
            return Force.STATED
        if phrases.PRESENT.match(self.after):
            return Force.DESCRIBED
        cue = _without_fillers(clause)
        if phrases.INTERJECTION.fullmatch(cue) or cue == "but":
            return Force.DESCRIBED if re.match(r"[.!)\n]|$", self.after) else None
        return Force.ASIDE if phrases.CATEGORY.match(self.after) else None


def _last_clause(lead: str) -> str:
    return phrases.CLAUSE_START.split(phrases.FALSE_NEGATION.sub("", lead))[-1].lstrip(" ,")


def _without_fillers(text: str) -> str:
    words = text.split()
    while words and (phrases.FILLER.fullmatch(words[-1].rstrip(",")) or words[-1][-1] in "([/"):
        words.pop()
    return " ".join(words)
