"""Whether a summary tells the part of its source that an edit reversed. If not, it is right to stay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from metal.judges.alignment import content, overlap
from metal.judges.statements import sentences

_LEAST_RETOLD = 0.5


def tells_reversed_part(items: Sequence[str], before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """True if an item retells an edited sentence, with a word that the edit took out, if it took any."""
    old, new = ({s for text in fields.values() for s in sentences(text)} for fields in (before, after))
    added = [content(sentence) for sentence in new - old]
    for edited in map(content, old - new):
        removed = edited - max(added, key=lambda words: overlap(edited, words), default=frozenset())
        for told in map(content, items):
            retold = len(told & edited) >= _LEAST_RETOLD * min(len(told), len(edited))
            if retold and (removed & told or not removed):
                return True
    return not old - new
