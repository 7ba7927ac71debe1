"""The English in which replies state, deny, hedge and qualify a label, as patterns for folded text."""

from __future__ import annotations

import re


def _any(words: str) -> str:
    """Alternatives, separated by spaces. An underscore stands for a space within one."""
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


def _word_among(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_any(words)}\b")


def _ending_in(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_any(words)}:?$")


ANSWER_NOUN = _any(
    "answer verdict label class classification category categories categori[sz]ation sentiment result "
    "conclusion response output prediction decision section topic assessment rating choice option tone "
    "polarity fit match guess closest"
)
_INPUT_NOUN = _any(
    "texts? messages? comments? contents? reviews? statements? articles? news story item piece report "
    "headline post tweet passage input sentence snippets? email programs? code language material one"
)
_QUALITY_NOUN = _any(
    "feelings? emotions? attitude opinion view outlook impression connotation nature elements? genre "
    "characteristics behaviou?r intent remarks? speech issue question request problem related domain "
    "sector affairs matters topics"
)
_FIELD_NOUN = _any("world realm field domain area sphere sector")
_FILLER = _any(
    r"an? the to be being as of \w+ly very quite rather somewhat more most overall just still also "
    "indeed both therefore thus best any some clear strong slight mild general maybe perhaps all "
    "considered deemed sehr eher très muy muito molto"
)
_CLAUSE_WORD = _any(
    "but however yet because since so therefore thus hence although though while whereas despite which "
    "due_to given_that as_(?:it|the|this|there|they)"
)
_SUBJECT_WORD = _any("it its the this that there they i we my overall making indicating suggesting")
_VERB = _any(
    "is are was does doesn't do has can could would should may might contains? appears? seems? falls? "
    "belongs? lacks"
)
_CLASSIFY = _any("classif(?:y|ied) categori[sz]ed? placed? put assign(?:ed)? filed? routed? sen[dt]")
_REGARD = _any(
    "label(?:l?ed)? rated? mark(?:ed)? flag(?:ged)? tag(?:ged)? interpret(?:ed)? perceived? analy[sz]ed? "
    "described? regard(?:ed)? identif(?:y|ied) view(?:ed)? seen? consider(?:ed)? judged? counts? "
    "characteri[sz]ed? qualif(?:y|ies) comes?_(?:across|off)"
)

SENTENCE_END = re.compile(r"[.!?]+(?=[\s)\]]|$)|[\n。]")
CLAUSE_START = re.compile(
    rf"[;(){{}}—–]| - |(?=\b{_CLAUSE_WORD}\b)|^(?:yes|no)[,:]"
    rf"|(?:[,:]|\band) (?=(?:{_SUBJECT_WORD}|{_VERB}|not?|rather|just)\b)"
)
FILLER = re.compile(_FILLER)

# What stands directly before a label, once fillers are gone.
INTERJECTION = re.compile(
    r"[^\w,]*(?:(?:sure|ok|okay|well|hmm|so|hence|therefore|thus|then|of course|i think|i guess"
    r"|in (?:short|summary|conclusion))\b[ ,:]*)*"
)
KEY = re.compile(r"\b([^\W\d]+)(?: \([^()]*\))? ?(?:[:=|→]|->| -)$")
COPULA = _ending_in(
    r"is are was were be would should could can may might must it's that's they're remains? "
    r"(?:seem|appear|look|sound|feel|read)s?(?:_like)? ends?_up turns?_out"
)
FOREIGN_COPULA = _ending_in("ist lautet est es é è är jest")
CLASSIFYING = re.compile(
    rf"\b(?:{_CLASSIFY}(?: [\w']+){{0,6}} (?:as|under|in|into|within|to)|{_REGARD}(?: [\w']+){{0,6}} as"
    r"|(?:consider|call|rate|label|deem|find) (?:it|this)|considered|deemed|classified|categori[sz]ed"
    r"|(?<!\ba )(?<!the )(?:fall|fit|belong|come|go|align)(?:e?s|ing)?(?: \w+ly| best| more| well)*"
    r" (?:under|into|in|within|to|with)|fits?|closest to"
    r"|(?:i|i'd|i'll|would|will|to) (?:say|choose|pick|select))"
    rf"(?: follows)?(?: {_FILLER}| following| broad| category| categories| section| class| heading| topic)*"
    r"[ :(\[]*$"
)
DESCRIBING = _ending_in(
    "contains? containing includes? expresse?s? conveys? has have shows? carries indicat(?:es?|ing) "
    "suggest(?:s|ing)? reflects? exhibits? constitutes? solves? computes? calculates? "
    r"lean(?:s|ing)?(?:_towards?)? mak(?:es|ing)_(?:it|this)"
)
ABOUT = _ending_in("about related relates? pertains? pertaining concerns focuses_on deals_with")
ARTICLE = re.compile(r"\b(?:an?|the) $")
OTHER_QUALITIES = re.compile(r"(?: \w+,){0,3} \w+,? and$")
DIRECT_NEGATION = re.compile(r"\b(?:not an?|not|non) $")

# What stands directly after a label that is the answer rather than part of a longer phrase.
HARD_END = re.compile(r" ?(?:$|[^\w\s']|\n)")
NO_AS_ANSWER = re.compile(rf"{HARD_END.pattern}| ?(?:or|and|nor|because|since|as|{_SUBJECT_WORD})\b")
SOFT_END = re.compile(
    rf" (?:{_CLAUSE_WORD}|{ANSWER_NOUN}|{_INPUT_NOUN}|{_QUALITY_NOUN}|or|and|nor|as|with|than|rather"
    r"|overall|based|here|given|considering|whether|if|towards?|to me|out of|at all|either|too|instead"
    r"|in (?:tone|nature|sentiment|this|any|general|my)|(?:for|from) (?:this|the))\b"
)
CATEGORY = re.compile(r" (?:news )?(?:category|section|class|label)\b")
IS_THE_ANSWER = re.compile(
    rf"\)?(?: \w+)? (?:(?:is|seems|would be)(?: {_FILLER})* (?:\w+ )?"
    rf"(?:{ANSWER_NOUN}|correct|appropriate|suitable)|fits)\b(?! (?:for|when) (?!th))"
)
KEYED_YES = re.compile(r"(?: \w+)? ?[:=] ?(?:yes|true)\b(?!/|,? or |, no\b)")
KEYED_NO = re.compile(r"(?: \w+)? ?[:=] ?(?:no|false|none)(?![ /]?\w)| free\b")
ABSENT = re.compile(r"(?: \w+)? (?:is|are|was|were) (?:not (?:present|found|detected)|absent)\b")
PRESENT = re.compile(r"(?: \w+)? (?:(?:is|are|was|were) )?(?:present|found|detected)\b")

FIELD_BEFORE = rf"\bthe {_FIELD_NOUN} of "
FIELD_AFTER = rf" {_FIELD_NOUN}\b"
BOTH_SIDES = re.compile(
    r"\b(\w+)(?:,? or |, |/|\n)no[nt] \1\b|\bno[nt] (\w+)(?:,? or |, |/|\n)\2\b(?! (?!or\b)\w)"
)
LIST_SEPARATOR = re.compile(
    rf"(?: (?:{ANSWER_NOUN}|news|content|domain))?[ (]*(?:[,/|+;-]|\b(?:or|and|nor|vs\.?|to|as well as)\b)"
    rf"(?:[ ,/()]|\b(?:or|and|even|under|in|{_FILLER})\b)*"
)

# What, earlier in its clause, changes the meaning of a label.
FALSE_NEGATION = re.compile(
    r"\b(?:not (?:only|just|merely)|no doubt|without (?:a )?doubt|nothing but|or not?)\b"
)
NEGATION = _word_among(
    r"\w+n't not no non never neither none nothing cannot without lacks? lacking absence devoid unlikely "
    "free_(?:of|from) hardly than instead_of far_from nicht keine? pas não niet inte nie"
)
UNASSERTED = _word_among(
    "whether if unless depending depends although though while whereas despite example eg "
    r"between(?=_(?:\w+_){0,2}$) secondary sub_?categor(?:y|ies) runner_up "
    "necessarily entirely completely unsure impossible able unable ability unclear difficult hard "
    "challenging_to tricky_to uncertain doubtful insufficient sufficient too_little determine asked asks "
    r"mean means know enough (?:check|assess|evaluat|analy[sz])(?:e|ed)?_(?:\w+_){0,3}for "
    r"(?:need(?:ed)?|required?|necessary)_(?:\w+_){0,4}to_(?!be) "
    r"(?:cannot|can't|can_not)_be_(?:\w+ly_)?(?:classified|categori[sz]ed|determined) "
    r"(?:not|\w+n't)_(?:\w+ly_)?(?:clear|certain|possible|sure)(?!_(?:sign|indication|evidence)) "
    r"possible_that or_(?:may|might|could)(?:_not|n't) "
    r"(?:cannot|can't|can_not)_(?:\w+ly_)?(?:say|tell|confirm|rule|guarantee|be_(?:sure|certain))"
)
CONDITION = re.compile(
    r"(?:(?:but|however|and),? )?(?:if|unless|had|assuming)\b"
    r"(?![^,]*\b(?:choose|pick|had to|have to|were to|forced|must)\b)"
)
DEFINITION = re.compile(r"(?: \w+)? (?:is|are|refers|includes|involves|typically|usually|often|generally)\b")
FIRST_IMPRESSION = _word_among("at_first on_the_surface on_the_face_of_it superficially")
OPEN_QUESTION = re.compile(
    rf"(?:^|(?<=answer) (?:as )?to (?:the question of )?)whether .+ (?:{_INPUT_NOUN}|not|or \w+)"
    r"(?= (?:is|would be|remains) $)"
)
OTHER_UNKNOWN = re.compile(
    r"\b(?:meaning|language|origin|source|author|intent|intention|purpose)\b(?!.* it )"
)
PART = _word_among(
    "words? phrases? terms? parts? half first second opening beginning ending emojis? use others "
    r"initial(?:ly)? such_as sentence_\d some_(?:people|readers|may|might)"
)
ANSWER_SUBJECT = re.compile(rf"\b{ANSWER_NOUN}\b")
INPUT_SUBJECT = _word_among(f"it this that they these there both which {_INPUT_NOUN}")
FINAL = _word_among(r"final_(?:\w+_)?(?:answer|verdict|label) correct(?:ion|ed_answer) on_second_thought")
CONCLUSION = _word_among("therefore thus hence so overall on_balance in_(?:conclusion|summary|short)")
CONTRAST = _word_among("but however yet though although nevertheless nonetheless still actually also")
HEDGE = _word_among("could may might arguably")
PRIMARY = _word_among("primar(?:y|ily) main(?:ly)? mostly predominantly chiefly best")
RETRACTION = _word_among("actually wait")
DOUBT = re.compile(
    r"\b(?:(?:difficult|hard|impossible|challenging|unable|not possible|not able) to|cannot|can't|can not)"
    r"(?: be)?(?: \w+ly)? (?:determin|classif|categori[sz]|analy[sz]|assess|tell|say|judg|decid)"
    r"|(?:not|n't)(?: \w+){0,3} (?:fit|fall|belong)(?: \w+){0,2} any\b|\b(?:none of the|mixed|ambiguous)\b"
)
OTHER_ANSWER = re.compile(
    rf"\b(?:{ANSWER_NOUN}(?: of (?:\w+ ){{0,3}}\w+)?(?::| is)|(?:classified|categori[sz]ed) (?:as|under))"
    r" (?!quoted|clear|follows)([^\W\d]+(?:[ /][^\W\d]+)?) ?(?:[.,(\n]|$)"
)
ONE_WORD_VERDICT = re.compile(r"\bit(?: is|'s) \w+(?:[.!\n]|$)")
LEFT_BLANK = re.compile(
    r"\W*(?:$|(?:no|not|none|n/a|na|nil|nothing|false|0|unknown|unclear|unlikely|there (?:is|are) no)\b)"
)
UNSPACED_NEGATION = re.compile("[不没沒非无無未否或]|ない|ません|아니|않|ไม่")
