"""A prioritiser, which decides which inputs to label first.

metal prioritize --task sentiment --plugin examples/prioritizer.py --method wordiest,margin
"""

from metal_prioritize import Prioritizer


class Wordiest(Prioritizer):
    """Long inputs on which the model is unsure first."""

    name = "wordiest"

    def obstacle(self, pool):
        return "it needs texts" if pool.texts is None else None

    def score(self, pool):
        return [len(text.split()) for text in pool.texts] * (1 - pool.probabilities.max(axis=1))
