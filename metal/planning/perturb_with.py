"""`--perturb-with`: the writer makes the change that a perturbation's rule would."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from random import Random

from metal.core.edits import derive_edits
from metal.core.extension.perturbation import Change, Context, Perturbation, Writer
from metal.core.paths import PROMPT, SYSTEM
from metal.support.errors import MetalError

_FEWEST_WORDINGS = 4


def writable(
    chosen: Sequence[Perturbation], named: Sequence[object], kept: Collection[str]
) -> list[Perturbation]:
    """Those of the chosen perturbations that a model can write. One that the user has named must be.

    Those of conversations and of the prompt's layout have no text to write, and stay, as do the `kept`.
    """
    able = [p for p in chosen if p.instruction or p.uses_writer or p.attribute or p.name in kept]
    if not any(p.instruction or p.uses_writer for p in able):
        able = []
    refused = [p.name for p in chosen if p not in able and (p.name in named or p in named or not able)]
    if refused:
        raise MetalError(
            f"--perturb-with cannot write {', '.join(refused)}: there is no instruction for a model."
        )
    return able


def by_writer(rule: Perturbation, writer: Writer) -> Perturbation:
    if not rule.instruction:
        return rule
    function = partial(_reworded if rule.rewords_prompt else _rewritten, rule, writer)
    return replace(rule, function=function, scope="input", languages=(), uses_writer=True)


def _rewritten(
    rule: Perturbation, writer: Writer, texts: Mapping[str, str], rng: Random, context: Context
) -> list[Change]:
    assert context.task is not None
    paths = [path for path in context.task.perturbed_paths(texts) if texts.get(path)]
    changes: list[Change] = []
    for variant in range(1, context.variants + 1):
        written = {path: writer.rewrite(rule.instruction or "", texts[path], variant) for path in paths}
        change = Change({path: derive_edits(texts[path], each.text) for path, each in written.items()})
        skip = next((each.skip for each in written.values() if each.skip), None)
        changes.append(Change(skip=skip or "generator-repeat") if skip or change in changes else change)
    return changes


def _reworded(
    rule: Perturbation, writer: Writer, texts: Mapping[str, str], rng: Random, context: Context
) -> list[Change]:
    """The task's own wordings, and then the written ones."""
    task = context.task
    assert task is not None
    changes = list(rule.function(texts, rng, context)) if task.wordings else []
    path = PROMPT if task.prompt else SYSTEM
    if not (prompt := texts[path]):
        return [*changes, Change(skip="no-prompt")]
    seen = set(task.wordings)
    for number in range(1, max(context.variants, _FEWEST_WORDINGS) + 1):
        wording, skip = writer.rewrite(rule.instruction or "", prompt, number, is_prompt=True)
        if not skip and wording in seen:
            skip = "generator-repeat"
        seen.add(wording)
        edits = {} if skip else {path: derive_edits(prompt, wording)}
        changes.append(Change(edits, tag=f"written wording {number}", skip=skip))
    return changes
