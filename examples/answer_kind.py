"""A kind of answer, and a task that names it.

metal run --task keywords --plugin examples/answer_kind.py --data examples/task.csv
"""

import metal


class Keywords(metal.AnswerKind):
    """Keywords that are separated by commas. Two answers agree if they share one."""

    name = "keywords"

    def read(self, text, reply, task, fields):
        words = sorted({word.strip(" .").casefold() for word in text.split(",")} - {""})
        return metal.Answer(reply, ", ".join(words), tuple(words)) if words else None

    def compare(self, original, follow_up, judging):
        if set(original.items) & set(follow_up.items):
            return metal.Judgement("held")
        return metal.Judgement("violated", "no-shared-keyword")


TASK = metal.Task("keywords", "Give three keywords, separated by commas.\n\n{text}", answer="keywords")
