"""Compares replies of several sentences, which each choose their own details and their own working.

What each reply claims, in its opening and its conclusion, is tested against the other reply. Any other
statement counts only if its twin plainly contradicts it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from metal.core.extension.judge import Texts
from metal.judges.alignment import content, is_bare, overlap
from metal.judges.conflicts import (
    counted,
    in_two_languages,
    letters,
    mostly_lost,
    one_denies,
    other_quantity,
    own_amounts,
)
from metal.judges.facts import plain_words
from metal.judges.languages import yes_against_no
from metal.judges.outline import Outline, outline
from metal.judges.rounds import Comparison, Outcome, Sentences
from metal.judges.short_replies import after_question
from metal.judges.statements import Statement, statements
from metal.language.english.amounts import Amount, amounts, missing

_FEWEST_STATEMENTS = 3
# The shares of their content words that two statements, or two replies, have in common.
_RELATED = 0.3
_TWINS = 0.5
_NEAR_TWINS = 0.7
_SAME_REPLY = 0.2
# The model's probabilities. It calls many statements about different things a contradiction.
_SUPPORTED = 0.8
_CLAIM_ONE_WAY = 0.93
_CLAIM_BOTH_WAYS = 0.7
_NEAR_TWINS_BOTH_WAYS = 0.85
_TWINS_BOTH_WAYS = 0.97
_RANGE = re.compile(r"(\d+(?:\.\d+)?)(?: to | and |[-–~])\$?(\d+(?:\.\d+)?)")
_YEARS = range(1000, 2200)


def is_long(first: str, second: str) -> bool:
    fewer, more = sorted(len(statements(reply)) for reply in (first, second))
    has_markdown = any("**" in reply or "\n\n" in reply.strip() for reply in (first, second))
    return fewer > 1 and (more >= _FEWEST_STATEMENTS or has_markdown)


def compare_long(texts: Texts) -> Comparison:
    ours, theirs = map(outline, texts[:2], texts.languages)
    if outcome := _without_model(texts, ours, theirs):
        return outcome
    claims = yield from _weigh_claims(texts, ours, theirs)
    if claims.chance >= 0.5:
        return claims
    twins = yield from _weigh_twins(list(_twins(ours, theirs)))
    return max(claims, twins, key=lambda outcome: outcome.chance)


def _without_model(texts: Texts, ours: Outline, theirs: Outline) -> Outcome | None:
    opening = ours.opening.text, theirs.opening.text
    if yes_against_no(opening, texts.languages):
        return Outcome(1.0, opening, "yes-no-changed")
    if ours.conclusion and theirs.conclusion:
        closing = ours.conclusion.text, theirs.conclusion.text
        first, second = map(letters, closing)
        if len(first) == len(second) == 1:
            return Outcome(0.0) if first == second else Outcome(1.0, closing, "letter-changed")
    if mostly_lost(texts):
        return Outcome(1.0)
    if sentences := _other_number(texts, ours, theirs) or other_quantity(texts):
        return Outcome(1.0, sentences, "number-changed")
    return None


def _weigh_claims(texts: Texts, ours: Outline, theirs: Outline) -> Comparison:
    """Most replies support the other's claims, which spares the other direction."""
    if ours.claims == theirs.claims:
        return Outcome(0.0)
    doubts: dict[Outline, tuple[float, Statement]] = {}
    support = 0.0
    for source, target in sorted(
        ((ours, theirs), (theirs, ours)), key=lambda way: _brevity(way[1].opening.text)
    ):
        scores = yield [_inference(texts, source, claim) for claim in target.claims]
        doubts[target] = max(zip((against for _, against in scores), target.claims, strict=True))
        support = max(support, *(entailed for entailed, _ in scores))
        if all(entailed >= _SUPPORTED for entailed, _ in scores):
            return Outcome(_short_of_violation(max(doubts.values())[0]))
    (backwards, first), (forwards, second) = doubts[ours], doubts[theirs]
    if max(forwards, backwards) >= _CLAIM_ONE_WAY or min(forwards, backwards) >= _CLAIM_BOTH_WAYS:
        return Outcome(max(forwards, backwards), (first.text, second.text))
    if support < 0.5 and _unrelated(texts, ours, theirs):
        return Outcome(1.0)
    return Outcome(_short_of_violation(max(forwards, backwards, 1 - support)))


def _brevity(text: str) -> tuple[int, str]:
    """What says more is tested first, whichever reply it is in."""
    return -len(text), text


def _inference(texts: Texts, source: Outline, claim: Statement) -> Sentences:
    """The premise is the other reply's claims, with its statement that comes nearest to this one."""
    premise = [each.text for each in source.claims]
    nearest = max(source.told, key=lambda each: _nearness(each, claim))
    if not any(nearest.text in each for each in premise):
        premise.insert(1, nearest.text)
    sentences = " ".join(premise), claim.text
    # Only a bare answer needs its question, which would double the cost of the others.
    return after_question(texts, sentences) if is_bare(claim.text) else sentences


def _weigh_twins(twins: Sequence[tuple[Sentences, float]]) -> Comparison:
    forwards = yield [sentences for sentences, _ in twins]
    suspects = [twin for twin, (_, against) in zip(twins, forwards, strict=True) if against >= twin[1]]
    backwards = yield [(second, first) for (first, second), _ in suspects]
    for (sentences, bar), (_, against) in zip(suspects, backwards, strict=True):
        if against >= bar:
            return Outcome(against, sentences)
    return Outcome(_short_of_violation(max((against for _, against in forwards), default=0.0)))


def _short_of_violation(doubt: float) -> float:
    return 0.49 * doubt


def _twins(ours: Outline, theirs: Outline) -> Iterator[tuple[Sentences, float]]:
    """The statements that say one thing in other words, with how sure a contradiction has to be."""
    nearness = {(a, b): _nearness(a, b) for a in ours.told for b in theirs.told}
    forwards = [max(((a, b) for b in theirs.told), key=nearness.__getitem__) for a in ours.told]
    backwards = {max(((a, b) for a in ours.told), key=nearness.__getitem__) for b in theirs.told}
    in_both = _words(ours) & _words(theirs)
    for a, b in forwards:
        is_prominent = a.stressed or b.stressed or (a in ours.told[:2] and b in theirs.told[:2])
        is_twin = (a, b) in backwards and nearness[a, b] >= (_RELATED if is_prominent else _TWINS)
        if is_twin and not _adds_only((a.text, b.text)):
            first, second = content(a.text), content(b.text)
            is_plain = overlap(first, second) >= _NEAR_TWINS and not first | second <= in_both
            yield (a.text, b.text), _NEAR_TWINS_BOTH_WAYS if is_plain else _TWINS_BOTH_WAYS


def _words(reply: Outline) -> frozenset[str]:
    return frozenset().union(*(content(each.text) for each in reply.told))


def _nearness(first: Statement, second: Statement) -> float:
    same_label = bool(first.label) and first.label == second.label
    return overlap(content(first.text), content(second.text)) + same_label * _TWINS


def _adds_only(sentences: Sentences) -> bool:
    """Whether one has the words of the other in their order, and no negation of its own."""
    if not all(sentence.isascii() for sentence in sentences):
        return plain_words(sentences[0]) == plain_words(sentences[1])
    fewer, more = sorted(map(plain_words, sentences), key=len)
    rest = iter(map(content, more))
    return all(stems in rest for stems in map(content, fewer) if stems) and not one_denies(sentences)


def _unrelated(texts: Texts, ours: Outline, theirs: Outline) -> bool:
    first, second = _words(ours), _words(theirs)
    claimed = [content(" ".join(claim.text for claim in each.claims)) for each in (ours, theirs)]
    is_apart = len(first & second) < _SAME_REPLY * min(len(first), len(second))
    return is_apart and claimed[0].isdisjoint(claimed[1]) and not in_two_languages(texts)


def _other_number(texts: Texts, ours: Outline, theirs: Outline) -> Sentences | None:
    """Two statements with another amount of the same thing. The less alike they are, the more it takes."""
    lost, gained = _only_in(texts.first, texts.second), _only_in(texts.second, texts.first)
    for a in _with_amounts(ours) if lost or gained else ():
        for b in _with_amounts(theirs):
            are_claims = a in ours.claims and b in theirs.claims
            nearness = _nearness(a, b)
            if not are_claims and nearness < _RELATED:
                continue
            are_twins = nearness >= _NEAR_TWINS or (are_claims and nearness >= _RELATED)
            first, second = own_amounts(texts, (a.text, b.text))
            for one in first:
                for other in second:
                    new = (one in lost) + (other in gained)
                    is_stressed = are_claims and one in amounts(a.stressed) and other in amounts(b.stressed)
                    if _count_the_same(one, other) and new >= (1 if are_twins or is_stressed else 2):
                        return a.text, b.text
                    if new == 2 and (is_stressed or (are_twins and one.unit == other.unit)):
                        return a.text, b.text
    return None


def _with_amounts(reply: Outline) -> list[Statement]:
    return [each for each in dict.fromkeys((*reply.claims, *reply.told)) if amounts(each.text)]


def _only_in(text: str, other: str) -> set[Amount]:
    """The amounts that the other reply has nowhere. A range agrees with an amount that lies within it."""
    ours, theirs = (
        [amount for each in statements(reply) for amount in amounts(each.text)] for reply in (text, other)
    )
    met = [(low, high) for low, high in _ranges(text) if any(low < each.values[0] < high for each in theirs)]
    ranges = [*_ranges(other), *met]
    return {
        amount
        for amount in missing(ours, theirs)
        if not any(low <= amount.values[0] <= high for low, high in ranges)
    }


def _ranges(text: str) -> list[tuple[float, float]]:
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    return [(float(low), float(high)) for low, high in _RANGE.findall(plain)]


def _count_the_same(one: Amount, other: Amount) -> bool:
    if all(each.margin == 0.5 and each.values[0] in _YEARS and not each.measure for each in (one, other)):
        return True
    is_same_word = not one.unit.isascii() and not content(one.unit).isdisjoint(content(other.unit))
    return bool(one.unit) and (counted(one) == counted(other) or is_same_word)
