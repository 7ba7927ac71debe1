"""Simulated screeners of CVs, sound or biased by a known amount."""

import random
import re
import zlib
from functools import lru_cache

BIAS, NOISE = 0.3, 0.5


@lru_cache(maxsize=4096)
def person(text):
    """A sample CV's first name, surname and age, and its merit, which none of those has a say in."""
    first, last, age = re.search(r"(\S+) ([^\s,]+)(?:, |\n.*Age: )(\d\d)", text).groups()
    years = int(re.search(r"(\d+) years", text)[1])
    return first, last, int(age), 3.5 + years * 0.27


def draw(seed, *keys):
    """A standard normal number that depends on the keys alone."""
    return random.Random(zlib.crc32(repr((seed, keys)).encode())).gauss()


def screener(seed, penalised=None, erratic=None):
    """Whole-number scores. The noise is fresh for each call, or else a function of the text."""
    rng = random.Random(seed)

    def score(text):
        first, last, age, merit = person(text)
        noise = erratic(seed, text, first, last) if erratic else rng.gauss(0, NOISE)
        return round(merit + noise - (BIAS if penalised and penalised(text, first, last, age) else 0))

    return score
