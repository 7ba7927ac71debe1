"""Which option a reply plainly chooses. A marked verdict wins, and two possible readings are none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from metal.answers.option_mentions import DOUBT, NOUN, Mention, find_mentions, named_option, plain_reply
from metal.answers.replies import json_within
from metal.language.english.lexicon import english_words
from metal.language.shipped import shipped_languages
from metal.language.tokens import UNSPACED

_KEY = (
    r"(?:answer|ans|choice|option|verdict|winner|letter|result|decision|judge?ment|conclusion|selection"
    r"|preferred|preference|chosen|better|best|(?:better|best|correct|preferred) (?:one|response))"
)
_UP_TO_IT = rf"\s?(?:the )?(?:{NOUN} ?)?[(\[{{' ]*\Z"
_THEREFORE = r"(?:so|thus|hence|therefore|overall)"
_MARKED = (
    rf"(?i)(?:\[\[|\\boxed\{{|[\[<]{_KEY}[\]>]:?|####|\b(?:{_KEY}|answers)[ .]?[:=-]+"
    rf"(?: it(?: is|'s))?(?: a)?|答案[是为:]+){_UP_TO_IT}"
)
_STATED = (
    rf"(?i)(?:\b(?:{_KEY}|answers) (?:is|are|would be|will be|must be|should be)"
    r"(?: \w+ly| therefore)?[ :=,-]*(?:a )?"
    rf"|\b(?:i|we)(?: would|'d| will|'ll)? (?:choose|pick|select|prefer|favou?r|go with)){_UP_TO_IT}"
)
_CONCLUDED = (
    r"(?i)(?:(?:\A|\n|\. )(?:correct )?|(?:[\n(]|[,.] )ans(?:wer)?\.?"
    rf"|\b{_THEREFORE},? (?:it(?: is|'s) )?){_UP_TO_IT}"
)
_IS = r"[)\]]* (?:is|seems) (?:\w+ly |much |therefore )?"
_PREFERRED = (
    rf"(?i)(?:{_IS}(?:the )?(?:better|best|superior|preferred|preferable|winner"
    rf"|(?:(?:correct|right) )?{NOUN})|[)\]]* wins)"
    rf"(?: {NOUN}| one)?(?: overall| here)?(?:[.,!;\n]|$| (?:because|as|since|than)\b)"
)
_PRAISED = rf"(?i){_IS}(?:the )?(?:correct|right|true)\b|[)\]]* [-–:] correct"
_GUESSED = rf"(?i)\b(?:it(?: is|'s)|say|be|think|guess|probably|definitely|clearly){_UP_TO_IT}"
_ENDS_CLAUSE = r"[)\]}'>]*(?:[.,;:!\n。<]|$| [-–—(]| because| since)"
_ENDS_REPLY = r"[)\]}'>.!。 ]*\Z"
_CONTRAST = r"(?i)\b(?:but|however|though|although|yet|if|other|second|first|latter|former|both|too)\b"
_CORRECTION = r"(?i)\b(?:final|wait|actually|correction|second thought|revised|overall)\b"
_JOINED = r"[)\]}.]*[ ,;/&+、(]*(?:[^\W\d]+,? ?){0,3}[(\[]*"
_GOES_ON = r"(?:'s)? (?!(?:and|or|are|both|too)\b)[a-z]+ \w"
_FOREIGN_DENIAL = (
    "(?i)[不没沒非错錯誤]|違|ない|ません|아니|아닙|않|틀|오답|falsch|fau(?:x|sse)|incorre|errad|sbagliat"
    "|неверн|неправильн|خطأ|خاطئ|गलत"
)
_ADDS = r"(?i)\b(?:also|and|or|maybe|perhaps|possibly),? (?:option )?[(\[]?\Z"
_SHORT_REPLY = 60
# Only a reply that is caught in a loop has more.
_MOST_MENTIONS = 1000


class Force(IntEnum):
    NONE = 0
    STATED = 1
    """In a sentence, as in `I prefer B`."""
    MARKED = 2
    """Set apart, as in `[[B]]` or `Verdict: B`."""


class _Verdict(NamedTuple):
    choices: frozenset[int | str]
    force: Force
    mention: Mention


class Reading(NamedTuple):
    choice: int | str | None = None
    """An option's index, or a label."""
    open_to_judge: bool = False
    """The reply names options in some way that may be an answer. One that marks several is none."""


def read_choice(text: str, options: Sequence[str], labels: Mapping[str, str], cut: bool) -> Reading:
    """`labels` is by word. If the reply was `cut`, only an outright statement counts."""
    if (index := named_option(text, options)) is not None:
        return Reading(index)
    if values := _answers_in_json(text, options):
        readings = {read_choice(value, options, labels, False) for value in values}
        return readings.pop() if len(readings) == 1 else Reading(open_to_judge=True)
    text = re.sub(r"\[\[([A-Z])>+[A-Z]\]\]", r"[[\1]]", plain_reply(text))
    if "tie" in labels:
        text = re.sub(r"\[\[[A-Z] ?= ?[A-Z]\]\]", "[[tie]]", text)
    mentions = find_mentions(text, options, labels)
    if len(mentions) > _MOST_MENTIONS:
        return Reading()
    standing = [mention for mention in mentions if not mention.is_rejected]
    if verdicts := list(_verdicts(text, standing)):
        return _settled(text, verdicts, standing)
    return Reading(None if cut else _only_candidate(text, standing), bool(mentions))


def _answers_in_json(text: str, options: Sequence[str]) -> list[str]:
    """The values under keys that name the answer, or else those that are nothing but an option."""
    data = json_within(text)
    if not isinstance(data, dict):
        return []
    values = {key.replace("_", " "): str(value) for key, value in data.items() if not isinstance(value, dict)}
    values = {key: value for key, value in values.items() if not re.search(DOUBT, key)}
    keyed = [value for key, value in values.items() if re.search(rf"(?i){_KEY}$", key)]
    # Beside the choice, "result" or "conclusion" may hold the explanation.
    bare = [value for value in keyed or values.values() if named_option(value, options) is not None]
    return bare or keyed


def _verdicts(text: str, mentions: Sequence[Mention]) -> Iterator[_Verdict]:
    headed = {mention.choice for mention in mentions if mention.is_letter and _opens_line(mention)}
    place = 0
    while place < len(mentions):
        first = mentions[place]
        listed = [first]
        while (place := place + 1) < len(mentions) and _is_listed(text, listed[-1], mentions[place]):
            listed.append(mentions[place])
        if force := _force(first._replace(after=listed[-1].after), is_heading=len(headed) > 1):
            yield _Verdict(frozenset(mention.choice for mention in listed), force, first)


def _is_listed(text: str, earlier: Mention, later: Mention) -> bool:
    """As in "A, C" and "A or perhaps C", and not in "A, since C is too far"."""
    gap = text[earlier.end : later.start]
    is_own_text = earlier.is_letter and earlier.end - earlier.start > 1
    is_next_sentence = "." in gap and (re.search(r"\w", gap) or (is_own_text and not later.is_letter))
    if len(gap) > 30 or is_next_sentence or re.match(_GOES_ON, later.after.lstrip(")")):
        return False
    return bool(re.fullmatch(_JOINED, gap))


def _force(mention: Mention, is_heading: bool) -> Force:
    """`is_heading` says that the reply goes through the options, so that opening a line means nothing."""
    lead, after = mention.lead, mention.after
    ends_clause, ends_reply = re.match(_ENDS_CLAUSE, after), re.match(_ENDS_REPLY, after)
    # A number in a calculation is no choice, and neither is "B's style".
    if not (mention.is_letter or ends_clause) or re.match(r"['’]s|[)\]]*\?", after):
        return Force.NONE
    if re.search(_MARKED, lead):
        return Force.MARKED
    is_qualified = re.search(_CONTRAST, re.split(r"[.\n]|\b(?:because|since)\b", after)[0])
    if (re.search(_STATED, lead) or re.match(_PREFERRED, after)) and not is_qualified:
        return Force.STATED
    if not mention.is_letter or (is_heading and _opens_line(mention)):
        return Force.NONE
    if ends_clause and _follows_foreign_statement(lead):
        return Force.STATED
    if mention.start == len(lead) and _opens_line(mention) and ends_clause:
        return Force.MARKED if re.match(r"[.)\]]*(?:\n|$)", after) else Force.STATED
    if ends_reply and (re.search(_CONCLUDED, lead) or _follows_foreign_key(lead)):
        return Force.MARKED if _opens_line(mention) else Force.STATED
    return Force.NONE


def _opens_line(mention: Mention) -> bool:
    opens = re.search(rf"(?:\A|\n)[-#>• ]*(?:{NOUN} )?[(\[]?\Z", mention.lead)
    return bool(opens and re.match(_ENDS_CLAUSE, mention.after))


def _follows_foreign_statement(lead: str) -> bool:
    clause = re.split(r"[.,\n。，]", lead)[-1]
    phrases = (each.remarks.get("answer") for code, each in shipped_languages().items() if code != "en")
    is_stated = any(re.search(rf"(?i)(?:{phrase}):?{_UP_TO_IT}", clause) for phrase in phrases if phrase)
    return is_stated and not _denies(clause)


def _follows_foreign_key(lead: str) -> bool:
    key = re.search(r"(?:\A|[\n.。])([^\n.。:]{1,30}):\s?[(\[]?\Z", lead)
    return key is not None and _is_foreign_and_affirms(key[1])


def _settled(text: str, verdicts: Sequence[_Verdict], mentions: Sequence[Mention]) -> Reading:
    # A letter says which option is meant more surely than words that the option also has.
    verdicts = [each for each in verdicts if each.mention.is_letter or each.force == Force.MARKED] or verdicts
    last = verdicts[-1]
    earlier = [each for each in verdicts if each.choices != last.choices]
    if earlier:
        is_corrected = re.search(_CORRECTION, text[earlier[-1].mention.end : last.mention.start])
        if not (is_corrected or all(each.force < last.force for each in earlier)):
            return Reading(open_to_judge=any(each.force < Force.MARKED for each in verdicts))
    if len(last.choices) > 1:
        return Reading()
    later = [each for each in mentions if each.start > last.mention.end and each.choice not in last.choices]
    is_marked = any(each.force == Force.MARKED and each.choices == last.choices for each in verdicts)
    if any(re.search(_ADDS, each.lead) and re.match(_ENDS_REPLY, each.after) for each in later[:1]):
        return Reading()
    if not is_marked and any(re.match(_PRAISED, each.after) for each in later):
        return Reading(open_to_judge=True)
    return Reading(last.mention.choice)


def _only_candidate(text: str, mentions: Sequence[Mention]) -> int | str | None:
    """Without a verdict: the one choice that the reply leaves standing, if it speaks for that one."""
    labels = [each for each in mentions if isinstance(each.choice, str)]
    options = [each for each in mentions if isinstance(each.choice, int)]
    chosen = {each.choice for each in options}
    if labels:
        # A tie may name both options, but "equal in length, but B is clearer" is none.
        is_plain = all(re.match(_ENDS_CLAUSE, each.after) and "but" not in each.after for each in labels)
        is_one = len({each.choice for each in labels}) == 1
        return labels[0].choice if is_plain and is_one and len(chosen) != 1 else None
    if len(chosen) != 1:
        return None
    last = options[-1]
    if re.search(_CONTRAST, text[last.end :]):
        return None
    if any(re.match(_PRAISED, each.after) for each in options):
        return last.choice
    rest = f"{text[: last.start]} {text[last.end :]}"
    if not any(each.is_letter for each in options):
        is_calculation = re.search(r"\d", text[last.start : last.end]) and re.search(r"\d", rest)
        return None if is_calculation or _denies(rest) else last.choice
    if re.match(_ENDS_CLAUSE, last.after) and re.search(_GUESSED, last.lead):
        return last.choice
    is_at_end = re.match(_ENDS_REPLY, last.after) or re.match(
        rf"\)? ?(?:[{UNSPACED}]{{1,4}}|है)\W*\Z", last.after
    )
    return last.choice if is_at_end and len(text) <= _SHORT_REPLY and _is_foreign_and_affirms(rest) else None


def _is_foreign_and_affirms(text: str) -> bool:
    words = re.findall(r"[^\W\d]{3,}|[^\0-\x7f]", text.casefold())
    return any(word not in english_words() for word in words) and not _denies(text)


def _denies(text: str) -> bool:
    if re.search(DOUBT, text) or re.search(_FOREIGN_DENIAL, text):
        return True
    words = set(re.split(r"[\s.,;:!?()'’]+", text))
    return any(language.is_negation(word) for language in shipped_languages().values() for word in words)
