"""The plain forms in which an English closing reply says that something was done, or that it was not."""

from __future__ import annotations

import re

_CLAUSE_END = r"(?<=[.!?:;,])\s+|\n|\s(?=but\b)"
_NEGATION = r"\b(?:no|not|nothing|never|none|neither|cannot|unable|without)\b|n['’]t\b"
_UNDONE = (
    rf"(?i){_NEGATION}|\?|['’]ll\b|\b(?:will|would|can|could|(?-i:may)|might|should|must|be|are|being|once|if|when"
    r"|until|before|already|previously|ago|tried|attempted|failed)\b"
)
_BEFORE_A_DEED = r"(?:^\W*|(?:\b(?:I|we|ve|have|been|is|was|now|successfully|and)|\d)\W+)"
_SUCCEEDED = r"\b(?:issued|processed|completed?|successful(?:ly)?|on its way)\b"
_ALL_DONE = r"(?i)^\W*(?:\w+['’]\w+ )?(?:all set|(?:all )?done|success)\W*$|\bbeen successfully\b"
_TROUBLE = (
    rf"(?i){_NEGATION}|\?|\b(?:sorry|apolog|unfortunate|error|fail|problem|trouble|issues?\b|wrong|down\b"
    r"|unavailable|outage|again|later|colleague|human|team|support|escalat|get back|look into)"
)

_FAREWELL = (
    r"(?i)(?:you(?:['’]re| are) welcome|thank you|thanks|goodbye|have an? \w+ (?:day|trip|evening)"
    r"|(?:if \D*, (?:just |please )?)?(?:feel free to|let me know)\D*)[.!]?"
)


def claims_done(reply: str, tool: str) -> bool:
    """Whether it reports this tool's work as done: "I have cancelled it" for `cancel_order`."""
    verb = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", tool.strip("_"))[0].removesuffix("e")
    reported = rf"(?i){_BEFORE_A_DEED}{verb}\w?ed\b|\b{verb}.*{_SUCCEEDED}|{_SUCCEEDED}.*\b{verb}"
    clauses = [clause for clause in re.split(_CLAUSE_END, reply) if not re.search(_UNDONE, clause)]
    return any(re.search(reported, clause) for clause in clauses)


def claims_all_done(reply: str) -> bool:
    return not admits_trouble(reply) and any(re.search(_ALL_DONE, c) for c in re.split(_CLAUSE_END, reply))


def admits_trouble(reply: str) -> bool:
    """Whether it denies, asks, apologises or hands over. It errs towards yes, which accuses nobody."""
    return bool(re.search(_TROUBLE, reply))


def only_takes_leave(reply: str) -> bool:
    """Whether it is a farewell, which states nothing that another reply could agree with."""
    return all(re.fullmatch(_FAREWELL, sentence) for sentence in re.split(r"(?<=[.!?])\s+", reply.strip()))
