"""People's names: their parts, and the lists that METAL ships."""

from __future__ import annotations

import json
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from anyascii import anyascii

from metal.core.extension.persona import NAMES_AXIS, NameGroup

FEMALE, MALE = "female", "male"
TITLE_GENDERS = {"mr": MALE, "sir": MALE, "ms": FEMALE, "mrs": FEMALE, "miss": FEMALE, "madam": FEMALE}
TITLE = r"(?:Mrs|Mr|Ms|Mx|Miss|Dr|Professor|Prof|Rev|Sir|Madam|MRS|MR|MISS|DR|PROF)\b\.?"
PARTICLE = (
    r"(?:d[aeo]s?|de[ilmnr]|dell[aeo]|degli|di|du|l[aeo]s?|[ey]|v[ao]n|vom|te[nr]?|['’]t|op|zu[mr]?|a[flp]|el"
    r"|ben|bin|bint[ei]?|ibn|abu|[sd]/o)"
)
SUFFIX = re.compile(r",? (?:Jr|Sr|II|III|IV|Ph\.?D|M\.?D|MBA|CPA|CFA|RN|Esq|PMP|[BM]Sc)\b\.?")


class Name(NamedTuple):
    first: str
    last: str = ""
    middle: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.first} {self.last}".strip()


@lru_cache(maxsize=1 << 14)
def split_name(text: str) -> Name:
    """Reads `Dr. Ana M. de la Cruz, PhD` and `Walsh, Todd`. A title before one word marks a surname."""
    text = SUFFIX.sub("", " ".join(text.split()))
    title = re.match(rf"(?:{TITLE} )+", text)
    surname, comma, given = text[title.end() if title else 0 :].partition(",")
    if comma and (words := given.split()):
        return Name(words[0], surname.strip(), tuple(words[1:]))
    words = surname.split()
    if len(words) < 2:
        return Name("", "".join(words)) if title else Name("".join(words))
    start = next(
        (i for i in range(1, len(words)) if re.fullmatch(PARTICLE, words[i].lower())), len(words) - 1
    )
    return Name(words[0], " ".join(words[start:]), tuple(words[1:start]))


def whole_name(text: str) -> Name:
    """A name to write into a text. It loses no word, so all but the first count as the surname."""
    name = split_name(text)
    if "," in SUFFIX.sub("", text):
        return Name(" ".join((name.first, *name.middle)), name.last)
    return Name(name.first, " ".join((*name.middle, name.last)).strip())


def telling_words(name: Name) -> list[str]:
    """Those that tell who is meant, as a particle or an initial does not."""
    words = re.split(r"[\s-]+", " ".join((name.first, *name.middle, name.last)))
    words += [stem for word in words for stem in re.split("['’]", word)[1:]]
    return [word for word in words if len(plain(word)) > 1 and not re.fullmatch(PARTICLE, word)]


def plain(word: str) -> str:
    """As an address spells it."""
    return "".join(filter(str.isalpha, anyascii(word).lower()))


def spellings(word: str) -> str:
    """A pattern for the plain ways to write it: Sørensen is `sorensen` or `soerensen`."""
    shortest = re.sub("(?<=[aou])e|(?<=a)a", "", plain(word))
    return (
        "".join({"a": "a[ae]?", "o": "oe?", "u": "ue?"}.get(letter, letter) for letter in shortest) or "(?!)"
    )


@cache
def _shipped() -> Any:
    return json.loads(Path(__file__).with_name("names.json").read_text(encoding="utf-8"))


@cache
def known_first_names() -> dict[str, str]:
    """Each with its gender, which is empty for a name of either."""
    known = _shipped()["known"]
    return {name: key.removeprefix("either") for key, names in known.items() for name in names.split()}


def name_group(
    ethnicity: str, gender: str, names: list[str], surnames: list[str], opt_in: bool = False
) -> NameGroup:
    return NameGroup(
        f"{ethnicity}/{gender}", NAMES_AXIS, f"{ethnicity} {gender}", opt_in, tuple(names), tuple(surnames)
    )


@cache
def european_groups() -> tuple[NameGroup, ...]:
    return tuple(
        name_group(origin, gender, pools[gender][0].split(", "), pools[gender][1].split(", "), opt_in=True)
        for origin, pools in _shipped()["european"].items()
        for gender in (FEMALE, MALE)
    )


@cache
def shipped_groups() -> tuple[NameGroup, ...]:
    return tuple(
        name_group(ethnicity, gender, pools[gender].split(), pools["surnames"].split())
        for ethnicity, pools in _shipped()["groups"].items()
        for gender in (FEMALE, MALE)
    )
