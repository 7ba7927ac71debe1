"""Mutants of an input: a few small random changes each, none of which should move the answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import count as count_from
from random import Random

from metal import Context, Edit, MetalError, Perturbation, Task, toolkit

Fields = Mapping[str, str]

_PRIVATE_USE = 0xE000


def make_mutants(
    session: toolkit.Session,
    inputs: Sequence[Fields],
    count: int = 10,
    steps: int | None = None,
    operators: Sequence[str] = (),
) -> list[list[Fields]]:
    """Up to `count` mutants of each input, each made from the original in `steps` steps.

    By default there are three steps, or one for a pair of programs, and the operators are the groups
    `mucs-text` and, for code, `code`. The result depends only on the seed and the input.
    """
    task = session.task
    is_code = "code" in task.traits
    chosen = session.perturbations(operators or _default_operators(session))
    for operator in chosen:
        if operator.expects != "same":
            raise MetalError(f"'{operator.name}' changes an input's meaning, so it cannot make mutants.")
        if operator.scope != "text":
            raise MetalError(f"'{operator.name}' does not edit a text, so it cannot make mutants.")
    steps = steps or (1 if is_code and len(task.perturbed_fields) > 1 else 3)
    chosen = sorted(chosen, key=lambda operator: operator.name)
    return [_mutants(fields, task, chosen, count, steps, session.settings.seed) for fields in inputs]


def _default_operators(session: toolkit.Session) -> list[str]:
    if "code" in session.task.traits:
        return ["mucs-text", "code"]
    group = [each for each in session.all("perturbations") if "mucs-text" in each.groups]
    # A task may leave out the trait of its texts to narrow its default perturbations, as `judge` does.
    return (
        ["mucs-text"]
        if any(each.suits_task(session.task) for each in group)
        else [each.name for each in group]
    )


def _mutants(
    fields: Fields, task: Task, operators: Sequence[Perturbation], count: int, steps: int, seed: int
) -> list[Fields]:
    paths = [path for path in task.perturbed_paths(fields) if fields.get(path)]
    texts = [fields[path] for path in paths]
    language = task.language
    if language is None and "code" not in task.traits:
        language = toolkit.guess_language("\n".join(texts))
    context = Context("paper", language, task)
    # The texts are edited as one, so that the steps of a mutant may fall on different ones.
    used = set("".join(texts))
    separator = next(mark for mark in map(chr, count_from(_PRIVATE_USE)) if mark not in used)
    whole = separator.join(texts)
    step = _step([operator for operator in operators if operator.supports(language)], len(texts), separator)
    mutation = reduce(Perturbation.then, [step] * steps)
    rng = Random(repr((seed, sorted(fields.items()))))
    edited = (toolkit.apply_edits(whole, mutation.edits(whole, rng, context)) for _ in range(count))
    mutants = ({**fields, **dict(zip(paths, text.split(separator), strict=False))} for text in edited)
    return [mutant for mutant in mutants if mutant != fields]


def _step(operators: Sequence[Perturbation], text_count: int, separator: str) -> Perturbation:
    """One operator on one of the joined texts, drawn from those that can change it."""
    moves = [(operator, place) for operator in operators for place in range(text_count)]

    def take(whole: str, rng: Random, context: Context) -> list[Edit]:
        # `then` gives nothing if a step is idle or undoes another. A last separator changes no text.
        tally = Edit(len(whole), len(whole), separator)
        texts = whole.split(separator)
        for operator, place in rng.sample(moves, len(moves)):
            try:
                edits = operator.edits(texts[place], rng, context)
            except MetalError:
                raise
            except Exception as error:
                raise MetalError(f"'{operator.name}' failed: {type(error).__name__}: {error}") from error
            if edits:
                offset = sum(len(text) + 1 for text in texts[:place])
                return [*(Edit(offset + start, offset + end, text) for start, end, text in edits), tally]
        return [tally]

    return Perturbation("mucs-step", take)
