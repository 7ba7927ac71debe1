"""Where a first name or a country belongs to a longer name or to a place, and so cannot be swapped."""

from __future__ import annotations

import re
from collections.abc import Collection

from metal.toolkit import english, starts_sentence, word_before
from metal_perturbations.text.tokens import word_after, word_pairs, word_set

_PREFIX = (
    r"(?i)\b(?:new|north|south|east|west|(?:north|south)ern|latin|central|air|saint|san|santa|lake|mount|fort"
    r"|port|captain|team|hotel|king|queen|prince|princess|pope|(?:st|mt|ft)\.?"
    r"|(?:bank|university|church|states?|republic|gulf|sea|voice|museum|president|capital) of) $"
)
_AFTER_NAME = (
    english.BE
    | english.DETERMINERS
    | english.MODALS
    | english.PREPOSITIONS
    | english.SUBJECTS
    | word_set("and or but who has had did said")
)
_CITIES = """Argentina:buenos_aires Australia:sydney|melbourne|brisbane|perth|canberra Bangladesh:dhaka
Brazil:rio|s[aã]o_paulo Canada:toronto|vancouver|montreal|ottawa|quebec|ontario
China:beijing|shanghai|shenzhen|hong_kong Colombia:bogot[aá] Egypt:cairo|luxor|nile
England:london|manchester|liverpool|oxford|cambridge Ethiopia:addis France:paris|lyon|marseille|eiffel
Germany:berlin|munich|hamburg|frankfurt Greece:athens|crete India:delhi|mumbai|bangalore|goa|kolkata
Indonesia:jakarta|bali Iran:tehran Iraq:baghdad|najaf|basra|mosul Ireland:dublin|galway
Israel:jerusalem|tel_aviv Italy:rome|milan|venice|florence|naples|sicily|tuscany Japan:tokyo|kyoto|osaka
Kenya:nairobi Mexico:canc[uú]n|tijuana Morocco:marrake[cs]h|casablanca New_Zealand:auckland|wellington
Nigeria:lagos|abuja Norway:oslo|bergen Pakistan:karachi|lahore|islamabad Peru:lima|cusco
Portugal:lisbon|porto Russia:moscow|petersburg|kremlin Saudi_Arabia:riyadh|mecca
South_Africa:cape_town|johannesburg South_Korea:seoul Spain:madrid|barcelona|seville Sri_Lanka:colombo
Sweden:stockholm Thailand:bangkok|phuket Ukraine:kyiv|kiev Vietnam:hanoi|saigon
America:new_york|washington|chicago|los_angeles|california|texas|vegas"""


def in_longer_name(text: str, start: int, end: int) -> bool:
    """True in "Air Canada", "St. Paul", "Bank of America" and "Joe's Diner"."""
    lead = text[max(0, start - 40) : start]
    if re.search(_PREFIX, lead):
        return True
    if text[start:end].isupper():
        return False
    if text[start:end].islower():
        return any(map(may_be_name, (word_before(text, start), word_after(text, end))))
    if word_before(text, start) == "of":
        owner = re.search(r"\b([A-Z][a-z]+) of $", lead)
        if owner and _is_proper(text, start - len(owner[0]), owner[1]):
            return True
    before = word_before(text, start)
    first = start - len(before) - 1
    follows_name = bool(before) and text[first].isupper() and not starts_sentence(text, first)
    return follows_name or bool(re.match(r"(?:['’]s)? [A-Z][a-z]", text[end : end + 5]))


def may_be_name(word: str) -> bool:
    """Where no capital marks a name, any word that the dictionary lacks may be one."""
    return len(word) > 2 and word.isalpha() and word not in english.english_words()


def may_have_surname(text: str, start: int, end: int) -> bool:
    """In lower case, as in "kevin love", only a word of grammar shows that the name has ended."""
    following = word_after(text, end)
    return text[start:end].islower() and bool(following) and following not in _AFTER_NAME


def is_tied_to_place(text: str, start: int, country: str, countries: Collection[str]) -> bool:
    """Whether the text names a place in the country: before it, as in "Ghent, Belgium", or a famous one."""
    if re.search(rf"(?i)\b(?:{word_pairs(_CITIES)[country]})\b", text):
        return True
    place = re.search(r"\b([A-Z]\w+)(?:, ?| \(| in )$", text[max(0, start - 40) : start])
    if not place or any(other.endswith(place[1]) for other in countries):
        return False
    return _is_proper(text, start - len(place[0]), place[1])


def _is_proper(text: str, start: int, word: str) -> bool:
    """Whether a capitalised word is a name, though it may start its sentence."""
    return not starts_sentence(text, start) or word.lower() not in english.english_words()
