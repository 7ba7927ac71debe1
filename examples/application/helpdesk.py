"""A small application: it cleans a message, scores it and decides whether a person should see it.

metal run --task sentiment --llm python:examples/application/helpdesk.py:mood --shrink
"""

import difflib
import re

PRAISE = {"love", "great", "perfect", "wonderful", "excellent", "friendly", "delicious", "thanks"}
COMPLAINTS = {"broken", "rude", "terrible", "late", "refund", "worst", "cold", "dirty"}


def words_in(text):
    """The known words, with small typing mistakes mended."""
    known = sorted(PRAISE | COMPLAINTS)
    for word in re.findall(r"\w+", text.lower()):
        yield from difflib.get_close_matches(word, known, n=1, cutoff=0.8)


def mood(text):
    score = sum(1 if word in PRAISE else -1 for word in words_in(text))
    return "positive" if score > 0 else "negative" if score < 0 else "neutral"
