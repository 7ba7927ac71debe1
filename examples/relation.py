"""A metamorphic relation, and a perturbation that names it.

metal run --task sentiment --plugin examples/relation.py --perturb hedge
"""

import metal


class NoReversal(metal.MetamorphicRelation):
    """The answer may fade to neutral, but not cross to the other side."""

    name = "no-reversal"

    def judge(self, original, follow_up, judging):
        if {original.value, follow_up.value} == {"positive", "negative"}:
            return metal.Judgement("violated", "reversed")
        return metal.Judgement("held")


@metal.perturbation(expects="no-reversal")
def hedge(text, rng):
    """Add a note of doubt."""
    return f"{text} {rng.choice(['At least I think so.', 'That is just my impression.'])}"
