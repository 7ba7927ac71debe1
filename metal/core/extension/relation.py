"""The MetamorphicRelation extension point: what must hold between two answers."""

from __future__ import annotations

from metal.core.extension.answer import Answer, Judgement, Judging


class MetamorphicRelation:
    """A rule for an original answer and a follow-up's. Subclasses set `name` and write `judge`."""

    name: str
    expects_change = False
    """It holds when the answers differ, so noise hides its violations instead of causing them."""
    collective = False
    """An input's follow-ups form a set, which holds only if each of them does."""
    reads_answers = True
    """If not, `judge` also gets answers that could not be read, and looks at their replies.

    It may then be called several times for one pair, so that the judge's work can be batched.
    """

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        """Judge two readable answers. Failed calls and unreadable replies never get here."""
        raise NotImplementedError
