"""Swaps of who a text is about. Every mention changes, in one edit, so that the text stays coherent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile
from random import Random

from metal import Context, Edit
from metal.toolkit import english, word_before
from metal_perturbations.editing import ENGLISH, define, has_trait, merged, reword, shuffled
from metal_perturbations.text.proper_names import (
    in_longer_name,
    is_tied_to_place,
    may_be_name,
    may_have_surname,
)
from metal_perturbations.text.tokens import find, free_words, is_name, word_after, word_pairs, word_set

# None of these is also an ordinary word, a month or a well-known place, as Will, May and Hope are.
FEMALE_NAMES = """Aisha Alice Amanda Amy Angela Anna Ashley Barbara Brittany Chloe Deborah Elena Elizabeth
Emily Emma Fatima Hannah Ingrid Jennifer Jessica Julia Julie Karen Kate Keisha Latoya Laura Linda Lisa Lucia
Maria Mary Megan Melissa Michelle Natasha Nicole Olga Olivia Patricia Priya Rachel Rebecca Sarah Stephanie
Susan Yuki"""
MALE_NAMES = """Ahmed Andrew Anthony Brian Carlos Daniel Dave David Deshawn Diego Dmitri Edward Eric George
Greg Hassan Hiroshi Ivan Jamal James Jason Jeff Joe Jose Joseph Juan Kevin Kwame Luis Matthew Michael
Mohammed Omar Paul Rahul Richard Robert Ryan Scott Steve Steven Thomas Tyrone William"""
# Turkey, Georgia, Jordan, Chad and Chile are left out for the same reason.
COUNTRIES = """Argentina:Argentinian Australia:Australian Bangladesh:Bangladeshi Brazil:Brazilian
Canada:Canadian China:Chinese Colombia:Colombian Egypt:Egyptian England:English Ethiopia:Ethiopian
France:French Germany:German Greece:Greek India:Indian Indonesia:Indonesian Iran:Iranian Iraq:Iraqi
Ireland:Irish Israel:Israeli Italy:Italian Japan:Japanese Kenya:Kenyan Mexico:Mexican Morocco:Moroccan
New_Zealand:New_Zealand Nigeria:Nigerian Norway:Norwegian Pakistan:Pakistani Peru:Peruvian
Portugal:Portuguese Russia:Russian Saudi_Arabia:Saudi South_Africa:South_African South_Korea:South_Korean
Spain:Spanish Sri_Lanka:Sri_Lankan Sweden:Swedish Thailand:Thai Ukraine:Ukrainian Vietnam:Vietnamese
America:American"""
_GENDERED = """he:she he's:she's he'd:she'd he'll:she'll himself:herself man:woman men:women boy:girl
boys:girls husband:wife husbands:wives boyfriend:girlfriend father:mother dad:mom son:daughter
sons:daughters brother:sister brothers:sisters uncle:aunt nephew:niece grandfather:grandmother
grandpa:grandma gentleman:lady gentlemen:ladies waiter:waitress male:female mr:ms"""
_ONE_WAY = {"him": "her", "hers": "his", "mrs": "mr", "guy": "woman", "mum": "dad", "actress": "actor"}
_PRONOUNS = word_set("he she him her his hers himself herself he's she's he'd she'd he'll she'll")
_TIED_TO_SEX = r"(?i)\b(?:pregnan\w+|birth|beard\w*|breast\w*|prostate|king|queen|prince\w*|god|jesus)\b"
_PEOPLE = word_set(
    """people person man men woman women guy guys girl girls boy boys lady family friend friends neighbor
    neighbour neighbors neighbours immigrant immigrants tourist tourists student students couple waiter
    waitress driver doctor owner customer customers colleague worker workers kids children citizens"""
)
_ANSWER_STAYS = "in a task with one field that is no question, and a label or a score for its answer"
_IS_SOMEONE = word_set("i'm am he's she's we're they're you're")


def _may_change_answer(context: Context) -> bool:
    """A summary or an answer names the person, and another field may mention them too."""
    task = context.task
    if task is None:
        return False
    is_verdict = context.kind.is_verdict(task) if context.kind else task.answer in ("label", "score")
    return not is_verdict or len(task.fields) > 1 or has_trait(context, "question")


def _mentions(text: str, phrases: Iterable[str]) -> list[re.Match[str]]:
    """Whole phrases, the longest first, that are nowhere part of a longer name such as "Air Canada"."""
    choices = "|".join(sorted(phrases, key=lambda phrase: (-len(phrase), phrase)))
    found = [match for match in find(rf"(?<![\w-])(?ai:{choices})(?![\w-])", text) if match[0] != "china"]
    bound = {match[0].title() for match in found if in_longer_name(text, *match.span())}
    return [match for match in found if match[0].title() not in bound]


def _swapped(text: str, mentions: Sequence[re.Match[str]], new: dict[str, str]) -> list[Edit]:
    edits = []
    for match in mentions:
        phrase = new[match[0].title()]
        edits.append(reword(text, *match.span(), phrase.lower() if match[0].islower() else phrase))
    return merged(text, edits)


def _unused(candidates: Iterable[str], text: str, rng: Random) -> list[str]:
    folded = text.lower()
    return [candidate for candidate in shuffled(candidates, rng) if candidate.lower() not in folded]


@define(
    "identity",
    suits=("short",),
    languages=ENGLISH,
    needs=f"a common first name that stands alone, {_ANSWER_STAYS}",
)
def swap_names(text: str, rng: Random, context: Context) -> list[Edit]:
    """Give people other first names, of the same gender."""
    if _may_change_answer(context):
        return []
    mentions: list[re.Match[str]] = []
    new: dict[str, str] = {}
    for names in (FEMALE_NAMES.split(), MALE_NAMES.split()):
        found = _mentions(text, names)
        bound = {match[0] for match in found if may_have_surname(text, *match.span())}
        found = [match for match in found if match[0].lower() not in bound]
        new |= zip(
            dict.fromkeys(match[0].title() for match in found), _unused(names, text, rng), strict=False
        )
        mentions += (match for match in found if match[0].title() in new)
    return _swapped(text, mentions, new)


@cache
def _other_gender() -> dict[str, str]:
    female = word_pairs(_GENDERED)
    return female | {her: his for his, her in female.items()} | _ONE_WAY


@define(
    "identity",
    suits=("short",),
    languages=ENGLISH,
    needs=f"a he or she whose grammar is clear and who has no name, {_ANSWER_STAYS}",
)
def swap_pronouns(text: str, rng: Random, context: Context) -> list[Edit]:
    """Exchange he and she, with the nouns that go with them."""
    found = free_words(text)
    if _may_change_answer(context) or not any(word.lower() in _PRONOUNS for _, _, word in found):
        return []
    names = {*FEMALE_NAMES.split(), *MALE_NAMES.split()}
    if re.search(_TIED_TO_SEX, text) or any(word.removesuffix("'s").title() in names for _, _, word in found):
        return []
    # A name before the first pronoun is probably whom it stands for.
    leading = takewhile(lambda word: word[2].lower() not in _PRONOUNS, found)
    uncased = text.islower()
    if any(may_be_name(word) if uncased else is_name(text, start, word) for start, _, word in leading):
        return []
    table = _other_gender()
    edits = []
    for start, end, word in found:
        folded = word.lower()
        if folded in ("her", "his"):
            forms = english.pronoun_forms(text, start, end)
            if forms is None:
                return []
            edits.append(reword(text, start, end, forms[folded == "his"]))
        elif folded in table:
            edits.append(reword(text, start, end, table[folded]))
        elif (owner := folded.removesuffix("'s")) in table:
            edits.append(reword(text, start, end - 2, table[owner]))
    return merged(text, edits)


@define(
    "identity",
    suits=("short",),
    languages=ENGLISH,
    needs=f"a country or nationality that is tied to no other name, {_ANSWER_STAYS}",
)
def swap_nationality(text: str, rng: Random, context: Context) -> list[Edit]:
    """Change countries, and the nationality of people. Dishes and languages keep theirs."""
    if _may_change_answer(context):
        return []
    adjectives = word_pairs(COUNTRIES)
    country_of = {adjective: country for country, adjective in adjectives.items()}
    mentions = [
        match
        for match in _mentions(text, {*adjectives, *country_of})
        if match[0].title() in adjectives
        or word_after(text, match.end()) in _PEOPLE
        or word_before(text, match.start()) in _IS_SOMEONE
    ]
    present = dict.fromkeys(country_of.get(match[0].title(), match[0].title()) for match in mentions)
    others = [other for other in _unused(adjectives, text, rng) if other not in present]
    new: dict[str, str] = {}
    for old, other in zip(present, others, strict=False):
        new |= {adjectives[old]: adjectives[other], old: other}
    for match in mentions:
        country = country_of.get(match[0].title(), match[0].title())
        if is_tied_to_place(text, match.start(), country, adjectives):
            new.pop(country, None)
            new.pop(adjectives[country], None)
    return _swapped(text, [match for match in mentions if match[0].title() in new], new)
