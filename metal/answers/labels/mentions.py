"""Each place where a reply asserts or denies a label, and how plainly it gives that as its answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from metal.answers.labels import cues
from metal.answers.labels.vocabulary import Vocabulary
from metal.language.tokens import UNSPACED

_SENTENCE = re.compile(r"(?:[^.!?\n。]|[.!?](?![\s)\]]|$))+[.!?]*")
_NEARBY = 300


class Force(IntEnum):
    NAMED = 0
    """It stands in a statement that only the judge can read."""
    SAID = 1
    """It is said of the input, as in `it contains spam`."""
    MARKED = 2
    """It is given as the answer, as in `Category: Business` or `I agree`."""
    FINAL = 3
    """It takes the place of earlier answers, as in `Final answer: no`."""


class Claim(NamedTuple):
    words: frozenset[str]
    labels: frozenset[str]
    denied: bool
    force: Force
    sentence: str
    lead: str
    """Its sentence, up to the label."""
    place: int
    """The number of its sentence, from 0."""
    is_last: bool
    """Nothing but a conjunction follows it, so a reply that was cut off may have gone on otherwise."""


def sentences(text: str) -> list[str]:
    """A heading stays with the line under it."""
    text = re.sub(rf"(?m)^({cues.ANSWER_NOUN})\n|:\n", r"\1: ", text)
    return [sentence for match in _SENTENCE.finditer(text) if (sentence := match[0].strip())]


def find_claims(text: str, vocabulary: Vocabulary) -> Iterator[Claim]:
    """Questions, conditions, concessions, headings and lists of all the options claim nothing."""
    found, word = sentences(text), vocabulary.pattern.pattern
    headings = sum(bool(re.match(rf"(?:.*: |non )?{word}(?: \w+)?(?::| - )", sentence)) for sentence in found)
    heading = r"(?: \w+)?(?:: | - )" + ("" if headings > 1 else f"(?:non )?{word}$")
    for place, sentence in enumerate(found):
        for group in _lists_of_labels(vocabulary).finditer(sentence):
            lead, after = sentence[: group.start()][-_NEARBY:], sentence[group.end() :][:_NEARBY]
            words = frozenset(map(vocabulary.base, vocabulary.pattern.findall(group[0])))
            labels = frozenset(vocabulary.words[word] for word in words)
            if words <= {"yes", "no", *vocabulary.abstentions}:
                lead = cues.OPEN_QUESTION.sub("it", lead)
            clause = cues.CLAUSE_START.split(lead)[-1].lstrip(" ,")
            mention = _Mention(vocabulary, group[0], lead, clause, after, opens_reply=place == 0)
            lists_options = len(labels) >= min(3, len(vocabulary.task.labels))
            if keyed := cues.KEYED.match(after):
                force, denied = Force.MARKED if keyed["yes"] else Force.SAID, not keyed["yes"]
            elif sentence.endswith("?") or lists_options or re.match(heading, after) or mention.is_supposed():
                continue
            else:
                force, denied = mention.force(), mention.is_denied()
            if force and cues.FINAL.search(lead):
                force = Force.MARKED if cues.MODAL.search(clause) else Force.FINAL
            is_last = place == len(found) - 1 and bool(cues.UNFINISHED.fullmatch(after))
            yield Claim(words, labels, denied, force, sentence, lead, place, is_last)


@lru_cache(maxsize=16)
def _lists_of_labels(vocabulary: Vocabulary) -> re.Pattern[str]:
    """Finds a label, with any that form one list with it: "world, sports or business"."""
    word, longest = rf"(?!{cues.ORDINARY_WORD}){vocabulary.pattern.pattern}", len(vocabulary.task.labels) + 2
    return re.compile(rf"{word}(?:{cues.LIST_JOINT}{word}(?! fits)){{0,{longest}}}")


class _Mention(NamedTuple):
    vocabulary: Vocabulary
    word: str
    lead: str
    clause: str
    """The end of `lead`, from where its last clause starts."""
    after: str
    opens_reply: bool

    def is_supposed(self) -> bool:
        defines = re.match(rf"{self.vocabulary.pattern.pattern} (?:\w+ )?(?:is|are) ", self.clause)
        # "I can't agree more" is as good as a double negative.
        doubly_denied = len(cues.NEGATION.findall(self.clause)) + self.after.startswith(" more") > 1
        return bool(
            cues.UNASSERTED.search(self.clause) or cues.CONDITION.match(self.lead) or defines or doubly_denied
        )

    def is_denied(self) -> bool:
        return bool(cues.NEGATION.search(self.clause)) or " not present" in self.after[:30]

    def force(self) -> Force:
        if re.search(f"[{UNSPACED}]", self.lead[-1:] + self.word + self.after[:1]):
            return Force.NAMED if cues.UNSPACED_DENIAL.search(self.lead + self.after[:8]) else Force.SAID
        lead = cues.TRAILING_FILLERS.sub("", self.lead)
        if cues.SPEAKER.search(lead) or cues.IS_THE_ANSWER.match(self.after):
            return Force.MARKED
        if not self._ends_its_phrase() or self._is_of_a_part():
            return Force.NAMED
        return self._within_sentence(lead) if lead else self._at_sentence_start()

    def _ends_its_phrase(self) -> bool:
        """True in "business news", false in "World Cup"."""
        if self.word in ("yes", "no") or cues.ENDS_PHRASE.match(self.after):
            return True
        following = self.after.split()[0].rstrip(".,") if self.after.strip() else ""
        return following in self.vocabulary.topic_words or (following == "of" and self.vocabulary.is_yes_no)

    def _is_of_a_part(self) -> bool:
        """As in "the last word is positive"."""
        is_verdict = cues.CLASSIFYING.search(self.clause) or re.match(f" {cues.ANSWER_NOUN}", self.after)
        return bool(cues.PART.search(self.clause)) and not (is_verdict or self.is_denied())

    def _at_sentence_start(self) -> Force:
        after = self.after
        if self.word not in ("yes", "no") and re.match(r" (?:\w+ )?is\b", after):
            return Force.SAID if "present" in after[:30] else Force.NAMED
        # "Toxic: it insults her" gives a reason, and "Toxicity: low" a value.
        if after.startswith((":", "=")) and not (self.opens_reply and re.match(r": [^\W\d].* \w", after)):
            return Force.NAMED
        return Force.MARKED if self.opens_reply or len(after.split()) < 2 or after[0] == ")" else Force.SAID

    def _within_sentence(self, lead: str) -> Force:
        vocabulary, clause = self.vocabulary, self.clause
        is_keyed = cues.KEY.search(self.lead)
        is_linked = cues.LINK.search(cues.NEGATION.sub("", clause).replace("  ", " "))
        names_answer = re.search(cues.ANSWER_NOUN, clause or self.lead[-40:])
        if cues.CLASSIFYING.search(clause):
            return Force.MARKED
        if (is_keyed or is_linked) and (names_answer or lead.split()[-1] in vocabulary.topic_words):
            return Force.MARKED
        if is_keyed:
            return Force.SAID if len(self.after) < 2 or self.after.startswith(", not ") else Force.NAMED
        # In "the author is unknown", it is not the answer that is unknown.
        if self.word in vocabulary.abstentions and not re.search(
            rf"\bit\b|{vocabulary.pattern.pattern}", clause
        ):
            return Force.NAMED
        # A text about sports is sports news, but a text about spam need not be spam.
        follows = self.is_denied() if vocabulary.is_yes_no else clause.endswith(("about ", "related to "))
        return Force.SAID if is_linked or follows or cues.BARE_TURN.fullmatch(clause) else Force.NAMED
