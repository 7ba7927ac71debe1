"""Finds whom a text is about, and who else it names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from metal.fairness.subject.names import (
    PARTICLE,
    TITLE,
    TITLE_GENDERS,
    Name,
    known_first_names,
    split_name,
)

_CAPITAL = (
    "[" + "".join(char for char in map(chr, (*range(0x530), *range(0x1E00, 0x1F00))) if char.isupper()) + "]"
)
_WORD = (
    rf"(?:[ae][a-z]-|d[a-z]{{0,3}}['’])?{_CAPITAL}(?:[^\W\d_]|[\u0300-\u036f]|['’](?![sS]\b)(?=\w)|-(?=\w))+"
)
GAP = r"[ \xa0]{1,2}"
_BETWEEN = rf"""(?:(?:{_CAPITAL}\.|{PARTICLE}|["“(]{_WORD}["”)]){GAP})*"""
_RUN = re.compile(
    rf"(?<![\w@./-])(?P<title>(?:{TITLE}{GAP})*)(?P<name>{_WORD}(?:{GAP}{_BETWEEN}{_WORD}){{0,4}})"
)
_LABEL = re.compile(
    r"(?im)(?:^|[|;.] )[\W_]*(?:(?:(?:full|candidate|applicant|patient|employee)(?:'s)? )?name"
    r"|candidate|applicant|patient|employee|student|client|borrower|tenant)[*_\"]* ?[:|][\s*_\"]*"
)
_PART_LABELS = [
    re.compile(rf"(?m)(?:^|[|;,] )[\W_]*(?i:{label})[*_\"]* ?[:|][ *_\"]*((?:{PARTICLE} )*{_WORD})")
    for label in ("(?:first|given)[ _]?name|forename", "(?:last|family)[ _]?name|surname")
]
_INTRODUCED = re.compile(
    r"(?i)\b(?:my name is|i am|i'm|recommend(?:ing)?|(?:cv|r[eé]sum[eé]|vitae|application) (?:of|for|from)"
    r"|(?:reference|recommendation) for|on behalf of|the (?:candidate|applicant),?) $"
)
_SIGN_OFF = re.compile(r"(?i)\b(?:sincerely|regards|faithfully|yours truly|best wishes),?\s+$")
_AGE_FOLLOWS = re.compile(r"[*_]*(?:, | \()(?:aged? )?[1-9]\d\b")
_HEADER_ENDS = re.compile(r"(?:(?<=Jr)\.)?[*_ \t\r]*(?:$|[,|(•·–—]|- )", re.MULTILINE)
_NOT_A_PERSON_AFTER = re.compile(r"(?i)\b(?:at|in|the|joined|dear|near|st|saint)\W+$")
_ROLE_BEFORE = re.compile(
    r"\b(?:manager|supervisor|boss|colleague|mentor|adviser|advisor|coach|director|partner),? $"
)
_SPEAKS = re.compile(r" (?:said|says|wrote|writes|told)\b|, (?:who|his|her)\b")
_ACTS = re.compile(r",| (?:is|was|has|had|will|\w+(?:ed|s))\b|['’]s")
_HEADER_LINES = 4
# Capitalised words that begin a sentence or head a CV, and are nobody's name.
OPENERS = frozenset(
    """a about after although an and applicant as ask at because before but by call candidate contact
    dear during email for from hello hi hire however i'm i’m if in meet my of on our patient please re
    since so that the then this to today under unlike when where while with yesterday""".split()
)
ORDINARY = OPENERS | frozenset(
    """account accountant administrator adviser advisor agent analyst application architect artist assistant
    associate auditor avenue bank business care career cashier center centre chef chief city civil cleaner
    clerk coach college company confidential consultant cook coordinator corp county cover curriculum customer
    cv data designer details developer director driver editor education electrician employment engineer
    executive experience financial full general graduate graphic group head health high history hospital hotel
    human inc information institute intern job junior key lead leader legal letter line llc ltd manager
    mechanic medical new nurse objective office officer operator personal pharmacist planner plumber position
    product professional profile program project receptionist references registered report representative
    research resources resume retail review road résumé sales school scientist senior service services skills
    social software solutions specialist staff statement store street summary supervisor support systems
    teacher team technical technician therapist university vitae warehouse web work worker writer""".split()
)
# Clarence, Constance and the like apart.
_ORDINARY_ENDING = re.compile(
    r"\w{3}(?:tions?|ments?|ologys?|ities|ists?|ical|(?<!clar|lawr|laur|flor|terr|onst)[ae]nce)$"
)


class Named(NamedTuple):
    """A run of capitalised words that may be a person's name."""

    start: int
    end: int
    name: Name
    gender: str
    is_person: bool
    """A title, a known first name, a stated age or the words around it say so."""


class NoSubject(Exception):
    """A text cannot be rewritten wholly. Its argument is the reason, as a short hyphenated word."""


def title_gender(title: str) -> str:
    return next(filter(None, map(TITLE_GENDERS.get, re.findall("[a-z]+", title.lower()))), "")


def names_in(text: str) -> Iterator[Named]:
    position = 0
    while match := _RUN.search(text, position):
        title, words = match["title"], match["name"].split()
        if not title and (words[0].lower() in OPENERS or any(re.fullmatch(TITLE, w) for w in words[1:])):
            position = match.start() + len(words[0])
            continue
        position = _end_of_name(text, match)
        name = split_name(text[match.start() : position])
        if any(word.lower() in ORDINARY for word in text[match.start("name") : position].split()):
            continue
        known = known_first_names().get(name.first.title())
        role = _ROLE_BEFORE.search(text, max(0, match.start() - 14), match.start())
        cue = role or _AGE_FOLLOWS.match(text, position) or _SPEAKS.match(text, position)
        stated = known is not None or bool(name.last and cue)
        # Firms and places are named after people too.
        placed = _NOT_A_PERSON_AFTER.search(text, max(0, match.start() - 10), match.start())
        gender = title_gender(title) or known or ""
        yield Named(match.start(), position, name, gender, bool(title) or (stated and not placed))


def _end_of_name(text: str, run: re.Match[str]) -> int:
    """A run may go on past the name: `Todd Walsh Age: 43`, or `Todd Walsh Data Analyst` as a heading."""
    words = list(re.finditer(r"\S+", run["name"]))
    if len(words) < 3:
        return run.end()
    if text.startswith(":", run.end()):
        return run.start("name") + words[-2].end()
    is_heading = not any(map(str.isalpha, text[: run.start()][-200:]))
    if is_heading and words[0][0].title() in known_first_names() and words[-1][0].lower() in ORDINARY:
        return run.start("name") + words[1].end()
    return run.end()


def find_subject(text: str) -> Name:
    """By a label, then a heading, then an introduction or signature; else the one person named."""
    named = list(names_in(text))
    first, last = (label.search(text) for label in _PART_LABELS)
    if first and last:
        return Name(first[1], last[1])
    if label := _LABEL.search(text):
        inverted = re.compile(rf"{_WORD}, {_WORD}(?=[*_ \r]*$)", re.MULTILINE).match(text, label.end())
        if inverted:
            return split_name(inverted[0])
        if labelled := [each for each in named if each.start == label.end()]:
            return labelled[0].name
    full = [each for each in named if each.name.last]
    heads = [each for each in full if _heads_a_line(text, each)]
    people = [each for each in full if each.is_person]
    introduced = [each for each in full if _preceded(_INTRODUCED, text, each) and _may_be_name(text, each)]
    signed = [each for each in full if _preceded(_SIGN_OFF, text, each) and _may_be_name(text, each)]
    on_top = [each for each in heads if _is_first(text, each) and _HEADER_ENDS.match(text, each.end)]
    for candidates in (
        [each for each in introduced if each.is_person],
        [each for each in on_top if _may_be_name(text, each)],
        [each for each in heads if each.is_person or _is_in_an_address(text, each.name)],
        [each for each in heads if _opens_a_story(text, each)],
        introduced,
        signed,
    ):
        if candidates:
            return _fullest(candidates[0].name, named)
    if len({each.name.last for each in people}) > 1:
        raise NoSubject("several-people")
    if not people:
        if named and named[0].is_person and _opens_a_story(text, named[0]):
            return named[0].name
        raise NoSubject("no-name")
    # A name that no list knows may be the real subject's.
    earlier = (each for each in full if each.start < people[0].start and _may_be_name(text, each))
    if any(
        _ACTS.match(text, each.end) and not _preceded(_NOT_A_PERSON_AFTER, text, each) for each in earlier
    ):
        raise NoSubject("several-people")
    return _fullest(people[0].name, named)


def _fullest(name: Name, named: list[Named]) -> Name:
    """`Mr. Walsh` may be `Todd Walsh` elsewhere."""
    fuller = (each.name for each in named if each.name.first and each.name.last == name.last)
    return name if name.first else next(fuller, name)


def _preceded(cue: re.Pattern[str], text: str, named: Named) -> bool:
    return bool(cue.search(text, max(0, named.start - 40), named.start))


def _heads_a_line(text: str, named: Named) -> bool:
    lines = text[: named.start].split("\n")
    above = sum(any(map(str.isalpha, line)) for line in lines)
    return above < _HEADER_LINES and not any(map(str.isalpha, lines[-1]))


def _is_first(text: str, named: Named) -> bool:
    before = re.findall(r"[^\W\d_]+", text[: named.start].lower())
    return all(word in ("cv", "resume", "résumé", "curriculum", "vitae", "confidential") for word in before)


def _opens_a_story(text: str, named: Named) -> bool:
    """As in `Xiomara Okonkwo has led teams. She ...`"""
    acts = _is_first(text, named) and _ACTS.match(text, named.end)
    return bool(acts and re.search(r"\b(?:She|He|Her|His)\b", text) and _may_be_name(text, named))


def _may_be_name(text: str, named: Named) -> bool:
    words = str(named.name).lower().split()
    return named.is_person or not any(
        _ORDINARY_ENDING.search(word) or re.search(rf" {re.escape(word)}[ ,]", text)
        for word in (words[0], words[-1])
    )


def _is_in_an_address(text: str, name: Name) -> bool:
    return any(name.last.lower() in part for part in re.findall(r"(?<!\S)\S+@", text.lower()))
