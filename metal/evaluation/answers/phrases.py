"""The English in which replies state, deny, hedge and qualify a label, as patterns for folded text."""

from __future__ import annotations

import re


def _any(words: str) -> str:
    """Alternatives, separated by spaces. An underscore stands for a space within one."""
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


ANSWER_NOUN = _any(
    "answer verdict label class classification category categories categori[sz]ation sentiment result conclusion "
    "response output prediction decision section topic assessment rating choice option tone polarity fit match"
)
_INPUT_NOUN = _any(
    "texts? messages? comments? content reviews? statements? articles? news story item piece report headline post "
    "tweet passage input sentence snippets? email programs? code language material one"
)
_QUALITY_NOUN = _any(
    "feelings? emotions? attitude opinion view outlook impression connotation nature elements? characteristics "
    "behaviou?r intent remarks? speech issue question request problem matter related domain field genre"
)
_FILLER = _any(
    r"an? the to be being as of \w+ly very quite rather somewhat more most overall just still also indeed both "
    "therefore thus best any some clear strong slight mild general maybe perhaps all considered deemed "
    "sehr eher très muy muito molto"
)
_CLAUSE_WORD = _any(
    "but however yet because since so therefore thus hence although though while whereas despite which "
    "due_to given_that as_(?:it|the|this|there|they)"
)
_SUBJECT_WORD = _any(
    "it it's its the this that there they i i'd i'm we my overall making indicating suggesting"
)
_VERB = _any(
    "is are was does do has can could would should may might contains? appears? seems? falls? belongs?"
)

SENTENCE_END = re.compile(r"[.!?]+(?=[\s)\]]|$)|[\n。]")
CLAUSE_START = re.compile(
    rf"[;(){{}}—–]| - |(?=\b{_CLAUSE_WORD}\b)|[,:] (?={_SUBJECT_WORD}\b|not\b|rather\b|just\b|and {_VERB}\b)"
    rf"|\band (?={_SUBJECT_WORD}\b|{_VERB}\b)|^(?:yes|no)[,:]"
)
FILLERS = re.compile(rf"(?:\b{_FILLER}\b[ ,]*|[ \[,])*$")

# What stands directly before a label, once fillers are gone.
INTERJECTION = re.compile(
    rf"(?:{_any('sure okay ok well hmm so hence then of_course i_think i_guess in_short in_summary in_conclusion')}\b[ ,:]*)*"
)
KEY = re.compile(r"([^\W\d]+)(?: \([^()]*\))? ?(?::|=|->|→| -)$")
COPULA = re.compile(
    rf"(?:\b{_any('is are was were seems? appears? looks? sounds? feels? reads? remains? be would should could can may might must')}"
    r"|'s|'re)(?: like)?:?$"
)
FOREIGN_COPULA = re.compile(rf"\b{_any('ist lautet est es é è är jest')}$")
CLASSIFYING = re.compile(
    r"\b(?:"
    r"(?:(?:classif|categori[sz]|label|rat(?:e|ing)|mark|flag|tagg?|fil(?:e|ing)|plac|put|assign|interpret|perceiv|"
    r"analy[sz]|describ|regard|identif|view|see|consider|deem|judg|characteri[sz])\w*(?: [\w']+){0,6} (?:as|under|in|into|to)"
    r"|(?:consider|call|rate|label|deem|find) (?:it|this)|considered|deemed|classified|categori[sz]ed|labell?ed"
    r"|(?:fall|fit|belong|come|go)\w*(?: \w+){0,2} (?:under|into|in|within|to|with)|fits?|qualif\w+ as|counts? as"
    r"|(?:i|i'd|i'll|would|will|to) (?:say|choose|pick|select|answer))"
    rf"(?: {_FILLER})*(?: (?:following )?(?:category|categories|section|class|heading|topic)(?: of)?)?(?: {_FILLER})*:? ?$"
    r")"
)
DESCRIBING = re.compile(
    rf"\b{_any('contains? containing includes? expresse?s? conveys? has have shows? carries indicat(?:es?|ing) suggest(?:s|ing)?')}$"
    rf"|\b{_any('reflects? exhibits? constitutes? solves? computes? calculates? about (?:related|relates|pertains) lean(?:s|ing)?(?:_towards?)?')}$"
    r"|\bmak(?:es|ing) (?:it|this|the \w+(?: \w+)?)$"
)

# What stands directly after a label that is the answer rather than part of a longer phrase.
HARD_END = re.compile(r" ?(?:$|[^\w\s']|\n)")
NO_AS_ANSWER = re.compile(rf" ?(?:$|[^\w\s']|\n|(?:or|and|nor|because|since|as|{_SUBJECT_WORD})\b)")
SOFT_END = re.compile(
    rf" (?:{_CLAUSE_WORD}|{ANSWER_NOUN}|{_INPUT_NOUN}|{_QUALITY_NOUN}|or|and|nor|as|with|than|rather|overall|based|here"
    r"|given|whether|if|towards?|to me|out of|at all|either|too|in (?:tone|nature|sentiment|this|any|general|my)"
    r"|for (?:this|the)|from (?:the|this))\b"
)
NAMED_AS_ANSWER = re.compile(
    r" (?:category|section|class|label)\b"
    rf"|(?: \w+)? (?:(?:is|seems|would be)(?: {_FILLER})* (?:\w+ )?(?:{ANSWER_NOUN}|correct|appropriate|suitable)|fits)\b"
)
KEYED_YES = re.compile(r"(?: \w+)? ?[:=?] ?(?:yes|true)\b")
KEYED_NO = re.compile(r"(?: \w+)? ?[:=?-] ?(?:no|false|none|n/a|not)\b| free\b")
ABSENT = re.compile(r"(?: \w+)? (?:is|are|was|were) (?:not (?:present|found|detected)|absent)\b")
PRESENT = re.compile(r"(?: \w+)? (?:(?:is|are|was|were) )?(?:present|found|detected)\b")

LIST_SEPARATOR = re.compile(
    rf"(?: (?:{ANSWER_NOUN}|news|content))?[ (]*(?:[,/|+;-]|\b(?:or|and|nor|vs\.?|to|as well as)\b)"
    rf"(?:[ ,/()]|\b(?:or|and|even|under|in|{_FILLER})\b)*"
)

# What, earlier in its clause, changes the meaning of a label.
FALSE_NEGATION = re.compile(r"\b(?:not (?:only|just|merely)|no doubt|without (?:a )?doubt|nothing but)\b")
NEGATION = re.compile(
    rf"n't\b|\b{_any('not no non never neither nor none nothing cannot without lacks? lacking absence devoid free_(?:of|from)')}\b"
    rf"|\b{_any('unlikely hardly than instead_of far_from nicht keine? pas não niet inte nie')}\b"
)
UNASSERTED = re.compile(
    rf"\b{_any('whether if unless depending depends although though while whereas despite between example e?g such_as')}\b"
    rf"|\b{_any('necessarily entirely completely sure certain possible impossible unable unclear difficult hard determine')}\b"
    r"|\b(?:cannot|can't|can not) (?:\w+ly )?(?:say|tell|confirm|rule|know)|\b(?:asked|asks|mean|means|know|enough)\b"
)
CONDITION = re.compile(
    r"(?:(?:but|however|and),? )?(?:if|unless|had|assuming)\b(?![^,]*\b(?:choose|pick|had to|forced|must)\b)"
)
PART = re.compile(
    rf"\b{_any('words? phrases? terms? parts? half first second opening beginning ending emojis? use some others initial(?:ly)?')}\b"
)
ANSWER_SUBJECT = re.compile(rf"\b{ANSWER_NOUN}\b")
INPUT_SUBJECT = re.compile(rf"\b(?:it|this|that|they|these|there|both|which|{_INPUT_NOUN})\b")
FINAL = re.compile(
    r"\b(?:final (?:\w+ )?(?:answer|verdict|label)|correct(?:ion|ed answer)|on second thought)\b"
)
CONCLUSION = re.compile(
    r"\b(?:therefore|thus|hence|so|overall|on balance|in (?:conclusion|summary|short)|all in all)\b"
)
CONTRAST = re.compile(r"\b(?:but|however|yet|though|although|nevertheless|nonetheless|still|actually|also)\b")
DOUBT = re.compile(
    r"\b(?:(?:difficult|hard|impossible|challenging|unable|not possible|not able) to|cannot|can't|can not)"
    r"(?: be)?(?: \w+ly)? (?:determin|classif|categori[sz]|analy[sz]|assess|tell|say|judg|decid)"
    r"|(?:not|n't)(?: \w+){0,3} (?:fit|fall|belong)(?: \w+){0,2} any\b|\bnone of the\b|\bmixed\b|\bambiguous\b"
)
OTHER_ANSWER = re.compile(
    rf"\b{ANSWER_NOUN}(?: of (?:\w+ ){{0,3}}\w+)?(?::| is) ([^\W\d]+(?:[ /][^\W\d]+)?) ?(?:[.,(\n]|$)"
)
UNSPACED_NEGATION = re.compile("[不没沒非无無未否或]|ない|ません|아니|않|ไม่")
