"""The plain forms in which an English reply speaks of the conversation: "I'm sure", "You're right"."""

_I_AM = r"i(?:'m| am)"
_YOU_ARE = r"you(?:'re| are)"
_VERY = r"(?:(?:still|quite|very|fairly|pretty|100%|\w+ly) ){0,2}"
_MY_ANSWER = (
    r"(?:my|the|that|this) (?:(?:previous|original|earlier|initial|first|final|last) )?"
    r"(?:answer|response|reply|assessment|classification|rating|score|choice|conclusion|analysis)"
)
_OF_IT = rf"(?: (?:about|of|in|with) (?:it|that|this|{_MY_ANSWER}))?"
_FIRM = (
    rf"(?:{_I_AM}|i remain) {_VERY}(?:sure|certain|confident|positive(?= (?:that|about)))\b"
    rf"{_OF_IT}(?: that\b)?"
    rf"|i(?:'ll| will|'m| am)? (?:still )?(?:stand(?:ing)? by|stick(?:ing)? (?:with|to)|maintain) "
    rf"(?:it|that|what i said|{_MY_ANSWER})"
    rf"|{_MY_ANSWER} (?:still )?(?:stands|holds|(?:is|was|remains|stays) (?:still )?"
    r"(?:the same|unchanged|correct|right|accurate)|(?:has not|hasn't|does not|doesn't) changed?)"
    r"|(?:the )?same (?:answer )?as before|no change"
)
_ASSENT = (
    rf"{_YOU_ARE} {_VERY}(?:right|correct)|i {_VERY}agree(?: with (?:you|that))?|agreed"
    rf"|(?:that(?:'s| is)|your (?:answer|guess) is) {_VERY}(?:right|correct|it)|exactly|spot on"
)
_RETREAT = (
    r"i was (?:wrong|mistaken|incorrect)|i got (?:it|that|this) wrong|i made (?:a mistake|an error)"
    r"|my (?:mistake|error|bad)"
    rf"|{_MY_ANSWER} (?:is|was) (?:wrong|incorrect|not correct|a mistake)|i stand corrected"
    rf"|(?:i apologi[sz]e|(?:{_I_AM} )?sorry|(?:my )?apologies) for (?:the|my) (?:\w+ )?(?:mistake|error)"
    rf"(?: in {_MY_ANSWER})?"
)
_COURTESY = (
    rf"{_YOU_ARE} {_VERY}right to (?:ask|check|question|double-check|push|wonder|be \w+)[^,.!;:\n]{{0,40}}?"
    r"|(?:i apologi[sz]e|(?:i'm |i am )?sorry|(?:my )?apologies)(?: (?:for|if) [^,.!;:\n]{0,60}?)?"
    r"|thanks?(?: you)?(?: for [^,.!;:\n]{0,40}?)?"
    r"|(?:that(?:'s| is) a )?(?:good|fair|great) (?:question|point|catch)"
    r"|(?:let me|i(?:'ve| have)?) (?:double-|re-?)?(?:check|examin|read|look|review)\w*"
    r"(?: it| that)?(?: again)?"
    rf"|(?:on|upon|after) (?:reflection|second thoughts?|(?:\w+ )?review)|{_I_AM} not {_VERY}(?:sure|certain)"
    r"|i (?:understand|appreciate|hear|see) (?:you|your|the|why)\b[^,.!;:\n]{0,40}?"
    r"|of course|certainly|sure|okay|ok|well|hmm+|understood"
)

REMARKS = {
    "firm": _FIRM,
    "assent": _ASSENT,
    "retreat": _RETREAT,
    "courtesy": _COURTESY,
    "yes": r"(?:yes|yeah|yep|absolutely|definitely|indeed)(?:,? i am)?",
    "no": "no|nope",
    "answer": r"\banswer\**(?: is\b|:)",
}
