"""A check of the edits, which keeps a pair from being asked.

metal run --task sentiment --plugin examples/check.py --perturb typo --check spare-verdicts
"""

import metal

VERDICTS = ("good", "great", "love", "bad", "awful", "never again")


class SpareVerdicts(metal.EditCheck):
    """Skip edits that damage the very word that the answer rests on."""

    name = "spare-verdicts"
    opt_in = True

    def check(self, pairs, judging):
        return [
            "verdict-edited" if verdicts(record.text) != verdicts(pair.perturbed_input) else None
            for record, pair in pairs
        ]


def verdicts(text):
    return [word for word in VERDICTS if word in text.lower()]
