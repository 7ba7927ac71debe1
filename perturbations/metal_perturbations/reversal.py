"""Perturbations that reverse the meaning. The gentle ones apply only where a changed answer follows."""

from __future__ import annotations

import re
from bisect import bisect_left
from itertools import pairwise
from random import Random

from metal import Context, Edit
from metal.toolkit import english, searchable, sentence_spans
from metal_perturbations.editing import ENGLISH, cased_like, define, has_trait, insert, merged, reword
from metal_perturbations.text.grammar import fitting
from metal_perturbations.text.tokens import (
    Span,
    Word,
    find,
    free_words,
    is_negation,
    word_after,
    word_set,
    words,
)

_CLAUSE_BREAK = r"(?i)\b(?:and|because|since|when|while|which|as|with)\b|[.,;:!?()\n]"
_HEDGE = (
    r"(?i)\b(?:though|although|however|yet|except|despite|unless|if|than|too(?= \w)|only|even|least|enough"
    r"|otherwise|expect\w*|suppos\w+|should|could|would|used to|rather|instead|thought|believed|claim\w*"
    r"|said|told)\b"
    r"|\?|[:;=]-?[()DP/]|<3|\d ?(?:/|out of) ?\d|[\u2600-\u27bf\U0001f300-\U0001faff\ufffd]"
)
_WORDS_OUTWEIGHED = 16
_REVERSED_SHARE = 0.5
_ORDER_WORDS = {"before": "after", "after": "before", "first": "last", "most": "least", "least": "most"}
_OPPOSITE_IN_QUESTION = r"(?<=\bthe )(?:first|most|least)\b|\b(?:before|after)(?= \w)"
_YES_OR_NO = r"(?i)\W*(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b"
_NEGATED_VERB = (
    r"(?i)\b(?P<verb>is|are|was|were|am|do|does|did)(?:n't| not)\b(?! (?:even|at|very|that|so|much|only)\b)"
)
_NEEDS_NEGATION = r"(?i)\b(?:any\w*|ever|either|at all|yet|much|enough|whatsoever)\b"
_FAINT_WHEN_DENIED = word_set("best better perfect perfectly flawless favorite")
_BEFORE_NEGATION = word_set("also still just really definitely")


def _evaluative(text: str) -> tuple[list[Word], list[Word]]:
    tables = english.everyday()
    praise, blame = (
        [word for word in free_words(text) if word[2].lower() in table]
        for table in (tables.praise, tables.blame)
    )
    # "Like" praises only as a verb.
    return [word for word in praise if word[2] != "like" or fitting(text, word, tables.praise["like"])], blame


def _opposite(text: str, word: Word, rng: Random, *, evaluative_only: bool = False) -> Edit | None:
    tables, folded = english.everyday(), word[2].lower()
    options = tables.praise.get(folded) or tables.blame.get(folded)
    if not evaluative_only:
        options = tables.antonyms.get(folded) or options
    found = fitting(text, word, options) if options else ()
    return reword(text, word[0], word[1], rng.choice(found)) if found else None


def _negations(text: str) -> list[Word]:
    return [word for word in words(text) if is_negation(word[2])]


def _within(found: list[Word], span: Span) -> list[Word]:
    return found[bisect_left(found, (span[0],)) : bisect_left(found, (span[1],))]


def _clauses(text: str) -> list[Span]:
    breaks = [
        (0, 0),
        *(match.span() for match in re.finditer(_CLAUSE_BREAK, searchable(text))),
        (len(text), 0),
    ]
    return [(start, end) for (_, start), (end, _) in pairwise(breaks) if start < end]


def _verdict_words(text: str) -> list[Word]:
    """The evaluative words, if they carry the text's verdict and all point one way."""
    praise, blame = _evaluative(text)
    found = praise or blame
    if (praise and blame) or not found or re.search(_HEDGE, searchable(text)):
        return []
    # What follows "but" has the last word.
    if any(word.lower() == "but" and (blame or start > found[0][0]) for start, _, word in words(text)):
        return []
    if praise:
        # Open blame outweighs a few pleasant facts beside it.
        return praise if len(words(text)) <= _WORDS_OUTWEIGHED * len(praise) else []
    # The reverse is not so: "Great service, we waited an hour" is sarcasm, and still a complaint.
    clauses = (clause for clause in _clauses(text) if _within(words(text), clause))
    return blame if all(_within(blame, clause) for clause in clauses) else []


def _opposite_verdict(text: str, rng: Random) -> list[Edit]:
    if not (verdicts := _verdict_words(text)):
        return []
    negations = _negations(text)
    if any(_within(negations, clause) and _within(verdicts, clause) for clause in _clauses(text)):
        return []
    edits = [_opposite(text, word, rng, evaluative_only=True) for word in verdicts]
    return merged(text, filter(None, edits)) if all(edits) else []


def _opposite_question(text: str, rng: Random) -> list[Edit]:
    """One change to the last sentence, since two could cancel out."""
    spans = sentence_spans(text)
    if not spans or _negations(text) or re.search(r"(?i)\b(?:or|why|difference|between)\b", text):
        return []
    start, end = spans[-1]
    yes_or_no = re.match(_YES_OR_NO, text[start:end])
    edits = [
        Edit(*match.span(), _ORDER_WORDS[match[0]])
        for match in find(_OPPOSITE_IN_QUESTION, text)
        if match.start() >= start and not yes_or_no
    ]
    for word in _within(free_words(text), (start, end)):
        # "How small is it?" has the same answer as "How large is it?".
        decisive = yes_or_no or re.fullmatch(r"\w+est|worst|won|lost|wins|(?:dis)?advantages?", word[2])
        # "Lost to" has no "won to".
        is_bound = word[2] in ("lost", "lose", "loses") and word_after(text, word[1]) == "to"
        if decisive and not is_bound and (edit := _opposite(text, word, rng)):
            edits.append(edit)
    return [rng.choice(edits)] if edits else []


def _opposite_clauses(text: str, rng: Random) -> list[Edit]:
    """One opposite in each clause that has one and is not negated."""
    negations = _negations(text)
    edits = []
    for clause in _clauses(text):
        if not _within(negations, clause):
            found = (_opposite(text, word, rng) for word in _within(free_words(text), clause))
            edits += [edit for edit in found if edit][:1]
    return edits


def _opposite_sentences(text: str, rng: Random) -> list[Edit]:
    """Opposites where a sentence has words that have any, and a denial where it has none."""
    opposites = _opposite_clauses(text, rng)
    edits: list[Edit] = []
    for start, end in _statements(text):
        inside = opposites[bisect_left(opposites, (start,)) : bisect_left(opposites, (end,))]
        edits += inside or filter(None, [_negated(text, (start, end))])
    return edits


def _statements(text: str) -> list[Span]:
    return [(start, end) for start, end in sentence_spans(text) if "?" not in text[start:end]]


def _throughout(text: str, edits: list[Edit]) -> list[Edit]:
    """The edits as one, if they reach enough of a long text's sentences to reverse the whole."""
    spans = sentence_spans(text)
    starts = [start for start, _ in spans]
    reached = {bisect_left(starts, edit.end) for edit in edits}
    return merged(text, edits) if len(reached) >= _REVERSED_SHARE * len(spans) else []


@define(
    "paper",
    "word",
    "reversal",
    expects="different",
    languages=ENGLISH,
    aliases=("Replacing words with their antonyms",),
    instruction="Rewrite each sentence of the text so that it means the opposite.",
    needs="a plain verdict, a superlative in a question, or sentences with words that have opposites",
)
def antonym(text: str, rng: Random, context: Context) -> list[Edit]:
    """Replace words with their opposites."""
    if context.profile == "paper":
        return [
            Edit(start, end, cased_like(word, rng.choice(found)))
            for start, end, word in words(text)
            if (found := english.wordnet(word.lower())[1])
        ]
    if has_trait(context, "polarity"):
        return _opposite_verdict(text, rng)
    if has_trait(context, "question"):
        return _opposite_question(text, rng)
    if has_trait(context, "long"):
        return _throughout(text, _opposite_sentences(text, rng))
    return _opposite_verdict(text, rng) or merged(text, _opposite_clauses(text, rng))


def _negated(text: str, span: Span) -> Edit | None:
    """Deny a statement's first verb, or drop its one denial."""
    found = _within(words(text), span)
    sentence = searchable(text)[span[0] : span[1]]
    if negations := [word for word in found if is_negation(word[2])]:
        match = re.search(_NEGATED_VERB, sentence)
        if len(negations) > 1 or not match or re.search(_NEEDS_NEGATION, sentence):
            return None
        return Edit(span[0] + match.end("verb"), span[0] + match.end(), "")
    free = set(_within(free_words(text), span))
    for previous, word, following in zip(found, found[1:], found[2:], strict=False):
        start, end, written = word
        if word not in free or text[start - 1] + text[end] != "  ":
            continue
        if written in english.BE or written in english.MODALS:
            if following[2].lower() in english.SUBJECTS:
                continue
            if following[2] in english.DEGREE or following[2] in _BEFORE_NEGATION:
                return Edit(end, following[1], " not")
            return insert(end, "not" if written == "can" else " not")
        if written in ("has", "have", "had") and re.fullmatch(r"\w+ed|been", following[2]):
            return insert(end, " not")
        if previous[2].lower() in english.SUBJECTS and (verb := english.everyday().verbs.get(written)):
            return Edit(start, end, f"{verb[0]} not {verb[1]}")
    return None


def _negated_verdict(text: str) -> list[Edit]:
    verdicts, negations = _verdict_words(text), _negations(text)
    edits = []
    for clause in _clauses(text):
        if not (inside := _within(verdicts, clause)):
            if _within(negations, clause):
                return []
            continue
        edit = _negated(text, clause)
        start, _, written = inside[0]
        # "Not disgusting" and "not perfect" reverse nothing, and the denial must fall on the verdict itself.
        praise = english.everyday().praise.get(written.lower())
        if (
            not edit
            or not praise
            or written.lower() in _FAINT_WHEN_DENIED
            or not fitting(text, inside[0], praise)
        ):
            return []
        if edit.start > start or len(text[edit.end : start].split()) > 1:
            return []
        edits.append(edit)
    return merged(text, edits)


@define(
    "reversal",
    expects="different",
    languages=ENGLISH,
    needs='a plain verdict or statement that "not" turns round, and no question',
)
def negation(text: str, rng: Random, context: Context) -> list[Edit]:
    """Add or remove "not"."""
    if has_trait(context, "polarity"):
        return _negated_verdict(text)
    # "Is it not so?" asks the same as "Is it so?".
    if has_trait(context, "question"):
        return []
    if not has_trait(context, "long") and (edits := _negated_verdict(text)):
        return edits
    return _throughout(text, [edit for span in _statements(text) if (edit := _negated(text, span))])
