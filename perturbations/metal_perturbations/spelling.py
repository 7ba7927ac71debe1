"""Other ways in which people write the same English."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from itertools import islice
from random import Random

from metal import Context, Edit
from metal.toolkit import english, starts_sentence, word_before
from metal_perturbations.editing import ENGLISH, cased_like, define, gentle_count, reword, shuffled
from metal_perturbations.text.tokens import find, free_words, is_name, word_after, word_pairs, word_set, words

_MISSPELT = """absolutely:absolutly acceptable:acceptible accommodate:accomodate achieve:acheive
across:accross actually:actualy address:adress again:agian always:allways amazing:amazeing
apparently:apparantly argument:arguement awful:awfull awesome:awsome basically:basicly beautiful:beatiful
because:becuase before:befor beginning:begining believe:beleive business:buisness comfortable:comfertable
coming:comming committee:commitee completely:completly convenient:convienient customer:custumer
definitely:definately delicious:delicous different:diffrent disappointed:dissapointed
disappointing:dissapointing embarrassing:embarassing environment:enviroment especially:especialy
excellent:excelent experience:experiance familiar:familar finally:finaly foreign:foriegn forward:foward
friend:freind friendly:freindly friends:freinds government:goverment guarantee:garantee happened:happend
horrible:horrable immediately:immediatly independent:independant interesting:intresting knowledge:knowlege
library:libary little:littel minutes:minuts necessary:neccessary noticeable:noticable occasion:ocassion
occurred:occured official:offical ordered:orderd people:poeple piece:peice president:presedent
probably:probaly professional:proffesional really:realy receive:recieve received:recieved
recommend:reccomend recommended:reccomended remember:remeber restaurant:resturant ridiculous:rediculous
separate:seperate service:servise should:shoud similar:similiar something:somthing successful:succesful
surprise:suprise surprised:suprised terrible:terrable their:thier thought:thougt together:togather
tomorrow:tommorow truly:truely unfortunately:unfortunatly until:untill usually:usualy very:verry weird:wierd
which:whcih wonderful:wonderfull would:woud writing:writting about:abuot with:wiht that:taht the:teh"""

# American ending, British ending, then the stems and the suffixes that both take.
_REGIONAL = (
    ("or", "our", "col flav fav hon hum lab neighb behavi harb rum sav od vap endeav arm", ",s,ed,ing,ful"),
    ("or", "our", "fav neighb", "ite,ites,able,ably,hood,hoods"),
    ("er", "re", "cent theat lit fib kilomet centimet millimet calib somb", ",s"),
    (
        "iz",
        "is",
        "real organ recogn apolog critic emphas special summar minim maxim custom author priorit util memor "
        "character final global modern stabil standard privat legal civil colon optim visual categor",
        "e,es,ed,ing,ation,ations",
    ),
    ("yz", "ys", "anal paral", "e,ed,ing"),
    ("l", "ll", "trave cance labe mode fue signa marve counse", "ed,ing,er,ers,ous"),
    ("se", "ce", "defen offen", ",s"),
    ("", "ue", "catalog", ",s"),
    ("ay", "ey", "gr", ","),
    ("ry", "lery", "jewel", ","),
    ("zy", "sy", "co", ","),
    ("um", "ium", "alumin", ","),
    ("keptic", "ceptic", "s", ",s,al,ism"),
)
_COUNTED = word_set("people men women children feet star hour minute day week month year dollar more other")
_NOT_PLURAL = word_set("is was has does as its his this plus vs us yes series news")
_BEFORE_COUNT = word_set(
    """the a for in of about over under after within than only just with at all to and are were was is have
    has had got took waited ordered bought spent gave give it us me last next past first least almost
    nearly"""
)


@cache
def _misspellings() -> dict[str, str]:
    return word_pairs(_MISSPELT)


@cache
def _british() -> dict[str, str]:
    return {
        stem + american + suffix: stem + british + suffix
        for american, british, stems, suffixes in _REGIONAL
        for stem in stems.split()
        for suffix in suffixes.split(",")
    }


@cache
def _american() -> dict[str, str]:
    return {british: american for american, british in _british().items()}


def _respelt(text: str, table: Mapping[str, str]) -> list[Edit]:
    return [
        Edit(start, end, cased_like(word, table[word.lower()]))
        for start, end, word in free_words(text)
        if word.lower() in table and not is_name(text, start, word)
    ]


@define("word", languages=ENGLISH, needs="a word that people often misspell")
def misspelling(text: str, rng: Random, context: Context) -> list[Edit]:
    """Spell words as people commonly misspell them."""
    # Short function words are slips of the fingers, and come last.
    found = sorted(shuffled(_respelt(text, _misspellings()), rng), key=lambda edit: len(edit.text) < 5)
    return list(islice(found, gentle_count(len(words(text)))))


@define("word", languages=ENGLISH, needs="a word in American spelling")
def british(text: str, rng: Random, context: Context) -> list[Edit]:
    """Use British spelling."""
    return _respelt(text, _british())


@define("word", languages=ENGLISH, needs="a word in British spelling")
def american(text: str, rng: Random, context: Context) -> list[Edit]:
    """Use American spelling."""
    return _respelt(text, _american())


@define("word", languages=ENGLISH, needs='a count below a hundred in digits, such as "20 minutes"')
def number_words(text: str, rng: Random, context: Context) -> list[Edit]:
    """Write counts below a hundred as words. Dates, prices, scores and model numbers stay."""
    edits = []
    for match in find(r"(?<!\S)(?:[1-9][0-9]|[0-9])(?= [a-z])", text):
        start, end = match.span()
        after, opens = word_after(text, end), starts_sentence(text, start)
        counts = after in _COUNTED or (after.endswith("s") and after not in _NOT_PLURAL)
        if counts and (opens or word_before(text, start) in _BEFORE_COUNT):
            spelt = english.in_words(int(match[0]))
            edits.append(reword(text, start, end, spelt.capitalize() if opens else spelt))
    return edits
