"""A perturbation.

metal run --task sentiment --plugin examples/perturbation.py --perturb text-speak
"""

import re

import metal

SHORT_FORMS = {"you": "u", "are": "r", "because": "cos", "please": "pls", "with": "w/", "and": "&"}


@metal.perturbation(suits=("short",), languages=("en",))
def text_speak(text, rng):
    """Shorten common words as in a text message."""
    for word in re.finditer(r"(?<!\S)[a-z]+(?!\S)", text):
        if word[0] in SHORT_FORMS:
            yield metal.Edit(word.start(), word.end(), SHORT_FORMS[word[0]])
