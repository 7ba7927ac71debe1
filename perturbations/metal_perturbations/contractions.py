"""Contractions, made and written out only where the grammar survives it."""

from __future__ import annotations

import re
from functools import cache
from random import Random

from metal import Context, Edit
from metal.toolkit import english, searchable, starts_sentence, word_before
from metal_perturbations.editing import ENGLISH, cased_like, define
from metal_perturbations.text.tokens import find, word_after, word_set

_NEGATED = "is are was were do does did has have had could would should"
# A clause may follow these. After any other verb, "it" is an object: "the way to use it is simple".
_INTRODUCES_CLAUSE = word_set(
    """say said think thought know knew believe admit note mention see find found feel felt hope assume show
    prove claim realize realise guess agree ensure remember suggest suppose bet heard"""
)
_OPENS_CLAUSE = word_set(
    """and or but so yet because since if unless when whenever while although though whether that what where
    why how as once now then maybe perhaps otherwise sometimes sure glad sorry afraid yes well overall"""
)
_EMBEDS = r"\b(?:who|whoever|whatever|which|that|anyone|those)\b"
_FEWEST_IN_A_CLAUSE = 4
_MOVES_COMPLEMENT = r"\b(?:than|(?:where|what|who)(?:ever)?|the way|how(?:ever)?(?: \w+)?|as \w+ as) $"
_ADVERBIAL = (
    r"(?:now|today|here|there|right now|these days|anymore|too|though|already|again|at|in|for|when|that|if"
    r"|to|with|on)\b"
)
_CLOSING_ADVERB = r"(?:now|too|though|anymore|however|indeed) ?(?:[.,;!?]|$)|if\b"
_PARTICIPLES = word_set(
    """got had made done gone become come lost left put said told thought brought bought caught taught found
    heard held kept led let met paid read run sent set shown sold spent stood won known grown thrown drawn
    flown worn torn built felt hit hurt cut quit shut slept spread struck stuck sung begun drunk meant lent
    dealt fought sought understood cost"""
)
_BEFORE_PARTICIPLE = word_set("always never already")
_HIDES_OTHER_VERB = r"[^.?!,]*\b(?:want|mean|do|say|need|think|know|matter|got|been|done)\b ?(?:[.?!]|$|to\b)"


@cache
def _contracted() -> dict[str, str]:
    table = {f"{verb} not": f"{verb}n't" for verb in _NEGATED.split()}
    table |= {"will not": "won't", "cannot": "can't", "i am": "i'm"}
    table |= {f"{subject} are": f"{subject}'re" for subject in ("we", "you", "they")}
    table |= {f"{subject} is": f"{subject}'s" for subject in ("he", "she", "it", "that", "there", "what")}
    return table | {f"{subject} will": f"{subject}'ll" for subject in sorted(english.SUBJECTS)}


def _is_whole_subject(text: str, start: int) -> bool:
    """False where the pronoun may end a longer subject, as in "whoever buys it will regret it"."""
    before = word_before(text, start)
    clause = re.split(r"[.,;:!?\n]", text[max(0, start - 80) : start].lower())[-1]
    if before in ("and", "or", "but"):
        return len(clause.split()) not in range(2, _FEWEST_IN_A_CLAUSE)
    if not re.match(r"(?i)(?:it|you|that|there) ", text[start : start + 6]):
        return before not in ("of", "in", "about")
    if not before:
        return not text[max(0, start - 2) : start].startswith(("'", '"', "’", "”", ")"))
    if before.removesuffix("s") in _INTRODUCES_CLAUSE:
        has_speaker = re.search(r"\b(?:i|we|they|he|she|you)\b", clause)
        return bool(has_speaker) and not re.search(_EMBEDS, clause)
    return before in _OPENS_CLAUSE


def _is_stressed(text: str, start: int, end: int) -> bool:
    """A verb without its complement keeps its full form, as in "I know where it is now"."""
    lead, rest = text[max(0, start - 30) : start].lower(), text[end + 1 : end + 30].lower()
    moved = re.search(_MOVES_COMPLEMENT, lead) and re.match(_ADVERBIAL, rest)
    return bool(moved or re.match(_CLOSING_ADVERB, rest) or re.match(r"(?:it|he|she) ?(?:[.?!]|$)", rest))


@define("word", languages=ENGLISH, needs='words that contract where they stand, such as "do not"')
def contract(text: str, rng: Random, context: Context) -> list[Edit]:
    """Use contractions."""
    table = _contracted()
    # A clause cannot end in "it's", and "not only" is no denial.
    pattern = rf"(?ia)(?<![\w'])(?:{'|'.join(table)})(?= (?!only\b|and\b|but\b|or\b)\w)"
    return [
        Edit(*match.span(), cased_like(match[0], table[match[0].lower()]))
        for match in find(pattern, text)
        if match[0].lower().endswith("not")
        or (_is_whole_subject(text, match.start()) and not _is_stressed(text, *match.span()))
    ]


def _may_not_be_is(short: str, rest: str) -> bool:
    """The "'s" of "he's lost" is "has", and that of "what's he want" is "does"."""
    following = re.match(r"(?: (?:not|just|also|still|ever|long|since|now|all))* (\w+)", rest)
    word = following[1] if following else ""
    is_participle = word in _PARTICIPLES or word in _BEFORE_PARTICIPLE or word.endswith(("ed", "en", "ly"))
    return is_participle or (short == "what's" and bool(re.match(_HIDES_OTHER_VERB, rest)))


def _is_inverted(text: str, start: int, end: int) -> bool:
    """ "Isn't it" cannot become "is not it"."""
    after = word_after(text, end)
    opens = starts_sentence(text, start) and after in ("that", "this", "there", "the")
    return after in english.SUBJECTS or opens or bool(re.match(r"[^.!]*\?", text[end : end + 200]))


@define("word", languages=ENGLISH, needs="a contraction that can be read in only one way")
def expand_contractions(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write contractions out."""
    table = {short: long for long, short in _contracted().items()}
    table |= {f"{subject}'ve": f"{subject} have" for subject in ("i", "we", "you", "they")}
    edits = []
    for match in find(r"\b\w+'\w+", text):
        short, (start, end) = match[0].lower(), match.span()
        if short not in table or (short.endswith("n't") and _is_inverted(text, start, end)):
            continue
        if not (short.endswith("'s") and _may_not_be_is(short, searchable(text)[end : end + 80].lower())):
            edits.append(Edit(start, end, cased_like(match[0], table[short])))
    return edits
