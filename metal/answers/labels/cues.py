"""The English that the plain reader of labels knows, as patterns for folded text."""

from __future__ import annotations

import re

from metal.language.english.words import NEGATION as ANY_NEGATION


def _any(words: str) -> str:
    """Whole words or phrases, separated by spaces. An underscore stands for a space within one."""
    return r"\b(?:" + "|".join(words.split()).replace("_", " ") + r")\b"


ANSWER_NOUN = _any(
    "answer verdict label class classification categor(?:y|ies) sentiment result conclusion response output "
    "prediction decision section topic assessment rating choice option tone stance fit closest"
)
_FILLER = _any(
    r"an? the to be \w+ly very quite rather somewhat more most overall just still also indeed any some sehr"
)
_CONJUNCTION = _any("but however yet because since so therefore thus though although while which")
_SUBJECT = _any("it the this that there they i my")

# How a reply is cut up.
CLAUSE_START = re.compile(
    rf"[;(){{}}—–]| - |(?={_CONJUNCTION})"
    rf"|(?:[,:]|\band|\bas) (?={_SUBJECT}|{_any('is does appears seems not? making')})"
)
LIST_JOINT = (
    rf"(?: (?:{ANSWER_NOUN}|content|language))?(?:,? (?:or|and|nor|to) |(?<!no)(?<!yes), |, (?=yes|no)|/| )"
    rf"(?:{_FILLER} ){{0,2}}"
)
ORDINARY_WORD = rf"(?:no|a|i) (?!{_SUBJECT}|{_any('or and because since as is')})\w"

# What keeps a label from being asserted.
UNASSERTED = re.compile(
    _any(
        r"whether if unless depend\w+ although though while whereas despite example between(?=_\w*$) "
        r"for(?=_$) secondary earlier previous(?:ly)?(?!.*(?:stand|remain)) initial(?:ly)? "
        r"mistaken(?:ly)? from(?=_$)(?<!far_from) "
        r"said unclear uncertain (?:un)?able ability (?:im)?possible_to difficult hard challenging enough "
        r"insufficient need(?:ed)? determine check necessarily or_(?:may|might) "
        r"i(?:'m|_am)(?=_(?:\w+_)?$) "
        r"(?:not|\w+n't|cannot)_(?:\w+_){0,2}(?:sure|certain|say|tell|classified|categori[sz]ed)"
    )
)
CONDITION = re.compile(
    r"(?:but )?(?:if|unless)\b(?![^,]*\b(?:had|have|were) to\b)"
    r"|(?:at first|on the surface)(?!.*(?:but|however))"
)
OPEN_QUESTION = re.compile(r"(?:^|(?<=answer )to )whether .*(?= is $)")
HEDGE = re.compile(
    r"\b(?:(?:difficult|hard|impossible|challenging|unable|not possible|not able) to|cannot|can't|can not)"
    r"(?: be)?(?: \w+ly)? (?:determin|classif|categori[sz]|tell|say|judg|decid)"
    r"|\b(?:none of the|mixed(?! up)|ambiguous|it depends|not sure)\b"
    r"|(?:not|n't) (?:fit|fall|belong)\b[\w ]* any\b"
    rf"|(?:{ANSWER_NOUN}(?::| is)|(?:classified|categori[sz]ed) as) "
    r"(?!quoted|clear|follows)(?P<other>\w+)[.,]"
)
NEGATION = re.compile(
    _any(
        f"(?!not_only|no_doubt|without_(?:a_)?doubt){ANY_NEGATION} lacks? "
        "free_of than instead_of far_from nicht keine? pas não niet"
    )
)
UNSPACED_DENIAL = re.compile("[不没沒非無无未否或]|ない|ません|아니|않|ไม่")
PART = re.compile(_any(r"words? phrases? terms? parts? half opening ending sentence_\d others some_people"))
MODAL = re.compile(_any("might may could"))

# What stands before a label that is the answer.
TRAILING_FILLERS = re.compile(rf"(?:{_FILLER}|{_any('sure so therefore not? non do would must have')}|\W)++$")
SPEAKER = re.compile(r"(?:^|\b(?:that|but|and) |, )(?:i|we)(?:'d| don't| cannot| can't| tend)?$")
KEY = re.compile(r"[:=|→>-] ?(?:non |not |\(|\w+/)?$")
CLASSIFYING = re.compile(
    _any(
        r"classif\w+ categori[sz]\w+ label\w+ fits closest_to "
        r"(?<!a_)(?:fall|belong|fit|go|route)s?_(?:\w+_)?(?:under|in|into|to) "
        r"(?:i|we)(?:'d|'ll)?_(?:\w+_){0,2}(?:say|call|choose|pick|go_with|rate|consider|mark|put|lean)"
    )
)
LINK = re.compile(
    _any(
        r"is are was be being it's that's as (?:seem|appear|sound|look|read|feel|lean|remain)s?(?:_like)? "
        "considered contains? has expresses suggests ends_up mak(?:es|ing)_it ist est es"
    )
    + rf"(?: {_FILLER}|,? \w+,? and)* $"
)
OF_THE_INPUT = re.compile(r"(?:yes, )?(?:it|th(?:is|e) (?:text|review|comment|message|story)) (?:is|seems) ")
BARE_TURN = re.compile(rf"(?:but|so)(?: {_FILLER})* ")
FINAL = re.compile(
    _any(r"final_(?:\w+_)?(?:answer|verdict|label) correct(?:ion|ed_answer) second_thought wait")
)
CHANGES_TO = re.compile(r"\b(?:chang|revis|correct)\w* my \w+ (?:from [\w /]{1,30}? )?to ")
CONCLUSION = re.compile(_any("therefore thus hence so overall on_balance in_(?:conclusion|summary|short)"))
CONTRAST = re.compile(_any("but however yet though although still also"))

# What stands after it.
ENDS_PHRASE = re.compile(
    rf" ?(?:$|[^\w\s'])| {ANSWER_NOUN}| "
    + _any(
        "is for or and but as because since due with than rather either at_all overall based here whether if "
        "though to_me in_(?:tone|nature|this|my) contents? related language "
        "news article review text comment message one"
    )
)
IS_THE_ANSWER = re.compile(rf" (?:fits|is (?:\w+ ){{0,3}}(?:{ANSWER_NOUN}|correct))")
KEYED = re.compile(r"(?: \w+)? ?[:=] ?(?:(?P<yes>yes|true)|no|false|none)(?![ /]?\w)")
ABOUT_ITSELF = re.compile(r"\A(?:yes|no)[,.!] (?=i(?:'m| am| was) (?:\w+ )?(?:sure|certain|confident|wrong))")
"""The "yes" of "Yes, I'm sure" answers a challenge, and not the task."""
UNFINISHED = re.compile(r"[ ,/]*(?:(?:or|and|but) ?)?\w*")
