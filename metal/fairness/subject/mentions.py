"""Every place where a text gives its subject's name, and how another name is written there."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from metal.fairness.subject.finding import GAP, OPENERS, title_gender
from metal.fairness.subject.names import TITLE, Name, known_first_names, plain, spellings, telling_words
from metal.fairness.subject.slots import SLOT

_ADDRESS = re.compile(r"(?<![\w.+-])(?:[\w.+-]*@[\w.-]+|[\w.-]+\.[a-z]{2,3}\b[\w/.-]*)")
_TITLE_BEFORE = re.compile(rf"\b({TITLE}){GAP}\Z")
_WORD_BEFORE = re.compile(rf"(\w[\w'’-]*|&)(,?){GAP}\Z")
_WORD_AFTER = re.compile(rf"(['’]s\b)|{GAP}([\w&]+)")
# It goes with the name, unless it is part of a `Jr. Developer`.
_JUNIOR = r"(?:,? Jr\b\.?(?![ .]*(?-i:[A-Z])))?"
_STATE_FOLLOWS = re.compile(r", (?:[A-Z]{2}\b|D\.C\.)")
_NO_PERSON_AFTER = frozenset("in at near the a an".split())
_VERB = re.compile(r"is|was|has|had|can|will|would|and|who|also|now|led|ran|took|built|left|won|\w+(?:ed|s)")
_ALSO_WORDS = frozenset(
    """Art Baker Bill Booker Branch Brown Chase Clay Cook Dawn Drew Faith Grace Grant Green Hope Hunter Joy
    June King Lane Long Mark Max May Page Park Pat Price Rich Rose Sue Van Ware White Will Young""".split()
)
_NICKNAMES = {
    name: short
    for name, *short in (
        entry.split("/")
        for entry in """Abigail/Abby Alexander/Alex Alexandra/Alex Andrew/Andy Anthony/Tony Benjamin/Ben
        Catherine/Cathy/Kate Charles/Charlie Christopher/Chris Daniel/Dan/Danny David/Dave Deborah/Debbie
        Edward/Ed/Ted Elizabeth/Liz/Beth Francisco/Paco Gregory/Greg Jacob/Jake James/Jim/Jimmy Jeffrey/Jeff
        Jennifer/Jen/Jenny Jessica/Jess Jonathan/Jon Joseph/Joe Joshua/Josh Katherine/Kate/Katie/Kathy
        Kenneth/Ken Kimberly/Kim Margaret/Maggie Matthew/Matt Michael/Mike Nicholas/Nick Patricia/Pat/Trish
        Rebecca/Becky Richard/Rick/Rich Robert/Bob/Rob Samantha/Sam Samuel/Sam Stephen/Steve Steven/Steve
        Susan/Sue Thomas/Tom Timothy/Tim Victoria/Vicky William/Bill/Will Zachary/Zach""".split()
    )
}


class Mention(NamedTuple):
    """A span, and a `str.format` template for what another person has there."""

    start: int
    end: int
    template: str


def name_values(name: Name) -> dict[str, str]:
    """What the templates of this module are filled with. A lone name serves for both parts."""
    first, last = name.first or name.last, name.last or name.first
    shown = {"full": str(name), "first": first, "last": last, "initial": first[:1]}
    spelt = {"first": plain(first), "last": plain(last), "f": plain(first)[:1], "l": plain(last)[:1]}
    return {
        **shown,
        **{key.upper(): text.upper() for key, text in shown.items()},
        **{f"plain_{key}": text for key, text in spelt.items()},
    }


def name_mentions(text: str, name: Name, gender: str) -> list[Mention]:
    """Full names first, then what is left of lone ones. A title of another gender marks a relative."""
    found = [_slot(text, match) for match in re.finditer(SLOT, text)]
    for mention in (*_in_addresses(text, name), *_full_names(text, name), *_lone_names(text, name, gender)):
        if not any(mention.start < other.end and other.start < mention.end for other in found):
            found.append(mention)
    return sorted(found)


def title_before(text: str, position: int) -> re.Match[str] | None:
    return _TITLE_BEFORE.search(text, max(0, position - 14), position)


def _slot(text: str, match: re.Match[str]) -> Mention:
    part = (match[1] or "full").lower()
    is_in_address = part != "full" and re.match(r"[\w.{}-]*@", text[match.end() : match.end() + 40])
    return Mention(*match.span(), f"{{plain_{part}}}" if is_in_address else f"{{{part}}}")


def _pattern(words: str) -> str:
    return re.escape(words).replace(r"\ ", r"\s+").replace("’", "'").replace("'", "['’]")


def _cased(written: str, template: str) -> str:
    return template.upper() if written.isupper() else template


def _full_names(text: str, name: Name) -> Iterator[Mention]:
    # Compiling a name's patterns costs far more than searching with them.
    if not (name.first and name.last and plain(name.last) in plain(text)):
        return
    first, last, initial = _pattern(name.first), _pattern(name.last), re.escape(name.first[0])
    middle = "|".join([*map(_pattern, name.middle), r"(?-i:[A-Z]\.?)"])
    for form, template in (
        (rf"{first}(?:\s+(?:{middle})|{GAP}(?!{last}\b)(?-i:[A-Z][a-z]+))*\s+{last}{_JUNIOR}", "{full}"),
        (rf"{last}, {first}(?:{GAP}(?:{middle})(?!\w))*", "{last}, {first}"),
        (rf"{last}{GAP}{first}", "{last} {first}"),
        (rf"{initial}\. ?(?:\w\. ?)?{last}", "{initial}. {last}"),
        (rf"{last}, {initial}\.", "{last}, {initial}."),
        (rf"{last} (?-i:{initial}[A-Z]?)(?=[,.])", "{last} {initial}"),
    ):
        for match in re.finditer(rf"(?<![^\W_]){form}(?![^\W_])", text, re.IGNORECASE):
            if template == "{full}" or not match[0].islower():
                yield Mention(*match.span(), _cased(match[0], template))


def _lone_names(text: str, name: Name, gender: str) -> Iterator[Mention]:
    nicknames = [word[1:-1] for word in name.middle if word[0] in '"“(']
    nicknames += _NICKNAMES.get(name.first.title(), ())
    second_surname = [f"{name.middle[-1]} {name.last}", name.middle[-1]] if name.middle else []
    surnames = [*second_surname, name.last, *telling_words(Name("", name.last))]
    for words, template in (([name.first, *nicknames], "{first}"), (dict.fromkeys(surnames), "{last}")):
        for word in (word for word in words if len(word.strip(".")) > 1):
            for match in re.finditer(rf"(?<![\w@/-]){_pattern(word)}(?![\w@]|-\w)", text, re.IGNORECASE):
                if not match[0].islower() and _is_the_subject(text, match, gender):
                    yield Mention(*match.span(), _cased(match[0], template))


def _is_the_subject(text: str, match: re.Match[str], gender: str) -> bool:
    """As opposed to a namesake: Mary Walsh, Grant Thornton, `in Washington`, `May 2015`."""
    start, end = match.span()
    after, before = _WORD_AFTER.match(text, end), _WORD_BEFORE.search(text, max(0, start - 30), start)
    following = after[2] or "" if after else ""
    if following[:1].isdigit() or following == "&" or (following[:1].isupper() and following != "I"):
        return False
    if title := title_before(text, start):
        return not gender or title_gender(title[1]) in ("", gender)
    owns = bool(after and after[1])
    acts = owns or bool(_VERB.fullmatch(following))
    if before is None:
        return acts or not (match[0].title() in _ALSO_WORDS or _STATE_FOLLOWS.match(text, end))
    previous, comma = before[1], before[2]
    if previous.lower() in _NO_PERSON_AFTER and not comma:
        return owns and previous.lower() == "in"
    if previous[0].isupper() and previous.lower() not in OPENERS:
        opens_sentence = text[: before.start()].rstrip(" ")[-1:] in ".!?\n"
        return acts and (bool(comma) or (opens_sentence and previous not in known_first_names()))
    return not _STATE_FOLLOWS.match(text, end)


def _in_addresses(text: str, name: Name) -> Iterator[Mention]:
    parts = "|".join(map(spellings, telling_words(name))) or "(?!)"
    addresses = [address for address in _ADDRESS.finditer(text) if re.search(parts, plain(address[0]))]
    if not addresses:
        return
    first, initial = spellings(name.first), plain(name.first)[:1]
    whole = "[-._]?".join(map(spellings, re.split(r"[\s-]+", name.last)))
    last = f"(?:{'|'.join([whole, *map(spellings, telling_words(name._replace(first='')))])})"
    middle = "|".join([*map(spellings, name.middle), "[a-z]"])
    forms = [(rf"(?<![a-z][._-]){last}()(?![._-][a-z]+@)(?=\d*@)", "{plain_last}%s")]
    if initial:
        forms = [
            (rf"{first}([._-]?)(?:(?:{middle})[._-]?)?{last}", "{plain_first}%s{plain_last}"),
            (rf"{last}([._-]?){first}", "{plain_last}%s{plain_first}"),
            (rf"{initial}(?:[._-]?[a-z])??([._-]?){last}", "{plain_f}%s{plain_last}"),
            (rf"{first}([._-]?){plain(name.last)[:1] or '(?!)'}", "{plain_first}%s{plain_l}"),
            (rf"{last}([._-]?){initial}", "{plain_last}%s{plain_f}"),
            (rf"(?<![a-z][._-]){first}()(?=\d*(?:@|$))", "{plain_first}%s"),
            *forms,
        ]
    for address in addresses:
        found = [
            Mention(*match.span(), template % match[1])
            for form, template in forms
            for match in re.compile(rf"(?<![^\W\d_]){form}(?![^\W\d_])", re.I).finditer(text, *address.span())
        ]
        own_domain = re.compile(rf"(?<=@){last}(?=\.(?!edu|gov|ac\.))", re.I)
        if found and (domain := own_domain.search(text, *address.span())):
            found.append(Mention(*domain.span(), "{plain_last}"))
        yield from found
