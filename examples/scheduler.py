"""A scheduler, which decides what a fixed budget is spent on.

metal run --task sentiment --plugin examples/scheduler.py --strategy most-edits --max-calls 40
"""

from itertools import islice

from metal.toolkit import Scheduler


class MostEdits:
    def __init__(self, candidates, seed, encoder):
        self.order = iter(sorted(range(len(candidates)), key=lambda index: -len(candidates[index].changes)))

    def pick(self, count):
        return list(islice(self.order, count))

    def learn(self, index, violated, answer):
        """The order is fixed, so verdicts change nothing."""


most_edits = Scheduler("most-edits", MostEdits, "The most heavily edited pairs first.")
