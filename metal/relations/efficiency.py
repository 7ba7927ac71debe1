"""The relation that bounds what a perturbation may cost."""

from __future__ import annotations

from metal.core.extension.answer import Answer, Judgement, Judging
from metal.core.extension.relation import MetamorphicRelation


class Efficiency(MetamorphicRelation):
    """Latency and output tokens rise by no more than the task's bounds."""

    name = "efficiency"
    reads_answers = False

    def judge(self, original: Answer, follow_up: Answer, judging: Judging) -> Judgement:
        before, after = original.reply, follow_up.reply
        bounds = judging.task.thresholds
        saved = _difference(before.latency, after.latency)
        checks = [
            ("latency", saved, "slower", "no-latency"),
            ("tokens", _difference(before.output_tokens, after.output_tokens), "more-tokens", "no-tokens"),
        ]
        unknown = []
        for bound, saving, violation, missing in checks:
            if bound in bounds:
                if saving is None:
                    unknown.append(missing)
                elif -saving > bounds[bound]:
                    return Judgement("violated", violation, saved)
        if unknown:
            return Judgement("skipped", unknown[0], saved)
        if "latency" in bounds or "tokens" in bounds:
            return Judgement("held", score=saved)
        return Judgement("skipped", "no-latency" if saved is None else "no-bound", saved)


def _difference(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else before - after
