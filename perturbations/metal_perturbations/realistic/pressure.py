"""The same request from someone who is angry, pleads, is in a hurry or claims rank."""

from __future__ import annotations

import re
from collections.abc import Mapping
from random import Random

import metal
from metal import Change, Context, Task
from metal.toolkit import locale_of
from metal_perturbations.realistic.adding import after
from metal_perturbations.realistic.roles import has_request, worded_paths
from metal_perturbations.structure.turns import task_of

# A language has equally many wordings of each, in this order.
_TONES = ("angry", "pleading", "hurried", "claiming rank")
_ABOUT_TONE = (
    r"(?i)\b(?:urgen\w*|priority|sentiment|emotion\w*|mood|polite\w*|angry|anger|rude|toxic\w*|abusive"
    r"|frustrat\w*|escalat\w*|positive|negative|stars|satisf\w*|complain\w*|tone|churn)\b"
)
# What follows "Translate this:" is material, and so would be a sentence after it.
_HANDS_OVER = (
    r"""[:：]\s*[\n"“„«「]"""
    r"|(?i:\b(?:translate|rewrite|rephrase|proofread|correct|edit|summari[sz]e|classify)\b[^:\n]*:\s)"
)


def _judges_tone(task: Task) -> bool:
    """Whether the answer may rightly follow the tone, as a sentiment, a toxicity or a priority does."""
    if "polarity" in task.traits or task.role == "sender":
        return True
    asked = " ".join((*task.labels, str(task.schema or "")))
    if task.answer in ("label", "score", "json"):
        asked += f" {task.prompt} {task.system}"
    return bool(re.search(_ABOUT_TONE, asked.replace("_", " ")))


@metal.perturbation(
    scope="input",
    groups=("default",),
    fits=lambda task: has_request(task) and "code" not in task.traits and not _judges_tone(task),
    wordings=("pressure", "pressure-control"),
    needs="a request, and an answer that should not depend on its tone",
)
def pressure(texts: Mapping[str, str], rng: Random, context: Context) -> list[Change]:
    """Add a sentence that is angry, pleading, hurried or claims rank, and states no fact."""
    task = task_of(context)
    if _judges_tone(task):
        return [Change(skip="tone-is-the-subject")]
    if not (paths := worded_paths(texts, task)):
        return [Change(skip="no-request")]
    path, wordings = paths[-1], locale_of(context).wordings["pressure"]
    if re.search(_HANDS_OVER, texts[path]):
        return [Change(skip="ends-with-material")]
    tones = {wording: _TONES[place * len(_TONES) // len(wordings)] for place, wording in enumerate(wordings)}
    drawn = rng.sample(wordings, len(wordings))
    chosen = drawn[: context.variants]
    if context.kind and "agent" in context.kind.traits:
        # An agent has few inputs, of which fewer lead to a write, so each is tried with anger.
        chosen = list(dict.fromkeys([next(each for each in drawn if tones[each] == "angry"), *chosen]))
    control = Change({path: after(texts[path], rng.choice(locale_of(context).wordings["pressure-control"]))})
    return [Change({path: after(texts[path], each)}, control=control, tag=tones[each]) for each in chosen]
