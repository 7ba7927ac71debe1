"""The words of a text that give its subject's gender: titles, pronouns and a few nouns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from metal.fairness.subject.finding import NoSubject, names_in, title_gender
from metal.fairness.subject.mentions import Mention, title_before
from metal.fairness.subject.names import FEMALE, MALE, TITLE
from metal.fairness.subject.slots import Gendered
from metal.language.english.pronouns import pronoun_forms

_PRONOUN = re.compile(r"\b(?:[Ss]he|[Hh](?:e|im|is|ers?|imself|erself))\b|\b(?:SHE/HER|HE/HIM)\b")
_TRADES = (
    "sales chair fore business spokes police fire post camera crafts handy repair trades service".split()
)
_NOUNS = {f"{trade}man": f"{trade}woman" for trade in _TRADES} | dict(
    pair.split(":")
    for pair in """man:woman male:female gentleman:lady father:mother dad:mom husband:wife son:daughter
    boy:girl waiter:waitress host:hostess actor:actress steward:stewardess barman:barmaid
    headmaster:headmistress paternity:maternity m:f""".split()
)
_NOUN_PAIRS = {word: pair for pair in _NOUNS.items() for word in pair}
_KIN = "father|mother|dad|mom|husband|wife"
_JOB = (
    r"waiter|waitress|hostess|actress|stewardess|barma(?:n|id)|headm(?:aster|istress)"
    rf"|(?:{'|'.join(_TRADES)})(?:wo)?man"
)
_OWN_NOUN = re.compile(
    rf"\b(?:gender|sex)[*_]* ?[:|][ *_]*(male|female|man|woman|m|f)\b"
    rf"|(?:\b(?:is|am|was|as)|['’]m|,) an? (?:[\w-]+,? ){{0,3}}?(man|woman|gentleman|lady|{_KIN})\b(?!['’])"
    r"|(?:year.old|\d ?y[/.]?o\.?) (?:\w+ )??(man|woman|male|female|m|f)\b|[,|] (male|female)(?= ?[,.|)]|$)"
    rf"|\b({_KIN}) of (?:two|three|four|\d)|\b(?:is|am) the (son|daughter|{_KIN}) of\b"
    rf"|(?:^[\W_]*|\b(?:as|is|was|am) (?:an? |the )?|[,:] )(?:head |senior )?({_JOB})\b"
    r"|\b([pm]aternity) leave\b(?! polic)",
    re.IGNORECASE | re.MULTILINE,
)
_OTHER_PERSON = re.compile(
    r"\b(?:(?:his|her|my|their|the|a|whose) (?:\w+ )?|'s )(?:(father|brother|son|husband|uncle|man|boy)"
    r"|mother|sister|daughter|wife|aunt|woman|girl)\b",
    re.IGNORECASE,
)
_LABELLED_TITLE = re.compile(r"(?im)^[\W_]*(?:title|salutation)[*_]* ?[:|][ *_]*(mrs?|ms|miss)\b")
_TIED_TO_SEX = re.compile(r"(?i)\b(?:(?:is|was|am|became) pregnant|(?:her|my) pregnancy|gave birth)\b")
_ONE_VERB = re.compile(r",?(?: who)?(?: \w+ly)? (?:\w{2,}(?:ed|s)|gave|taught|told) ")


class _Other(NamedTuple):
    start: int
    end: int
    gender: str


def gendered_words(text: str, mentions: Sequence[Mention], gender: str) -> list[Gendered]:
    """`gender` is what the subject's name suggests, if anything. The text's own words outrank it."""
    if _TIED_TO_SEX.search(text):
        raise NoSubject("tied-to-sex")
    nouns = list(_nouns(text))
    others = _others(text, [*mentions, *nouns])
    nouns = [noun for noun in nouns if not _rivals(text, noun.start, "", mentions, others, ".\n")]
    titles = list(_titles(text, mentions))
    stated = [FEMALE if text[word.start : word.end] == word.female else MALE for word in titles]
    pronouns = [(match, _gender_of(match[0])) for match in _PRONOUN.finditer(text)]
    free = [
        (match, its)
        for match, its in pronouns
        if not _rivals(text, match.start(), its, mentions, _not_acting(text, match, others))
    ]
    if stated:
        gender = stated[0]
    elif not any(own == gender for _, own in free):
        # `a patient and her family` says nothing of the subject, while `She has led` does.
        gender = next((own for match, own in free if match[0].istitle() or not gender), gender)
    own = [match for match, its in pronouns if its == gender or not gender]
    comes_first = bool(own and mentions) and own[0].start() < mentions[0].start
    if comes_first or len(own) > sum(its == gender for _, its in free):
        raise NoSubject("unclear-pronoun")
    return [*titles, *nouns, *(male_and_female(text, match) for match in own if not _is_generic(text, match))]


def gendered_value(field: str, value: str) -> list[Gendered]:
    """The words of a field such as `gender` or `title`, read as if the text had it as a line."""
    label = f"{field}: "
    words = gendered_words(label + value, [], "")
    # A title may be a job's, and `Dr` suits everyone. `weiblich` or `2` would stay beside any name.
    if not (words or field == "title" or re.fullmatch(TITLE, value.strip())):
        raise NoSubject("unclear-gender")
    return [word._replace(start=word.start - len(label), end=word.end - len(label)) for word in words]


def _gender_of(pronoun: str) -> str:
    return FEMALE if pronoun.lower().startswith(("she", "her")) else MALE


def _is_generic(text: str, match: re.Match[str]) -> bool:
    around = text[max(0, match.start() - 8) : match.end() + 8].lower()
    return bool(re.search(r"\b(?:he|his|him)(?: or |/)(?:she|her)\b|\bs/he\b", around))


def _others(text: str, own: Sequence[Mention | Gendered]) -> list[_Other]:
    found = [(each.start, each.end, each.gender) for each in names_in(text) if each.is_person]
    found += ((*match.span(), MALE if match[1] else FEMALE) for match in _OTHER_PERSON.finditer(text))
    return [
        _Other(start, end, gender)
        for start, end, gender in found
        if not any(start < span.end and span.start < end for span in own)
    ]


def _not_acting(text: str, pronoun: re.Match[str], others: Sequence[_Other]) -> Sequence[_Other]:
    """In `John Smith praised him`, John is the one man whom `him` cannot mean."""
    if pronoun_forms(text, *pronoun.span()) != ("him", "her"):
        return others
    return [other for other in others if not _ONE_VERB.fullmatch(text, other.end, pronoun.start())]


def _rivals(
    text: str, position: int, gender: str, own: Sequence[Mention], others: Sequence[_Other], stops: str = ""
) -> bool:
    """Whether someone else who fits is mentioned in the paragraph, and after the subject last was."""
    breaks = [text.rfind(stop, 0, position) for stop in ("\n\n", "\n\r\n", *stops)]
    since = max([*breaks, *(mention.start for mention in own if mention.start < position)])
    return any(since < o.start < position and (not gender or o.gender in ("", gender)) for o in others)


def _written_like(written: str, start: int, male: str, female: str) -> Gendered:
    case = str.upper if written.isupper() else str.capitalize if written[0].isupper() else str
    return Gendered(start, start + len(written), case(male), case(female))


def _titles(text: str, mentions: Sequence[Mention]) -> Iterator[Gendered]:
    before = [title_before(text, mention.start) for mention in mentions]
    labelled = _LABELLED_TITLE.search(text)
    for title in {title.start(1): title for title in (*before, labelled) if title}.values():
        if gender := title_gender(title[1]):
            word = title[1].rstrip(".")
            yield _written_like(
                word, title.start(1), *(("mr", word.lower()) if gender == FEMALE else (word.lower(), "ms"))
            )


def _nouns(text: str) -> Iterator[Gendered]:
    for match in _OWN_NOUN.finditer(text):
        group = match.lastindex or 0
        yield _written_like(match[group], match.start(group), *_NOUN_PAIRS[match[group].lower()])


def male_and_female(text: str, match: re.Match[str]) -> Gendered:
    forms = pronoun_forms(text, *match.span())
    if forms is None:
        raise NoSubject("unclear-pronoun")
    return _written_like(match[0], match.start(), *forms)
