"""Mutants of an input: a few small random changes each, none of which should move the answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from random import Random

from metal import Context, MetalError, Perturbation, Task, toolkit

Fields = Mapping[str, str]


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
    chosen = session.perturbations(operators or (["mucs-text", "code"] if is_code else ["mucs-text"]))
    for operator in chosen:
        if operator.expects != "same":
            raise MetalError(f"'{operator.name}' changes an input's meaning, so it cannot make mutants.")
    steps = steps or (1 if is_code and len(task.perturbed_fields) > 1 else 3)
    chosen = sorted(chosen, key=lambda operator: operator.name)
    return [_mutants(fields, task, chosen, count, steps, session.settings.seed) for fields in inputs]


def _mutants(
    fields: Fields, task: Task, operators: Sequence[Perturbation], count: int, steps: int, seed: int
) -> list[Fields]:
    names = [name for name in task.perturbed_fields if fields.get(name)]
    language = task.language
    if language is None and "code" not in task.traits:
        language = toolkit.guess_language("\n".join(fields[name] for name in names))
    context = Context("paper", language, task)
    moves = [(operator, name) for operator in operators if operator.supports(language) for name in names]
    rng = Random(repr((seed, sorted(fields.items()))))
    mutants: list[Fields] = []
    for _ in range(count):
        mutant = dict(fields)
        for _ in range(steps):
            _take_step(mutant, moves, rng, context)
        if mutant != fields:
            mutants.append(mutant)
    return mutants


def _take_step(
    mutant: dict[str, str], moves: Sequence[tuple[Perturbation, str]], rng: Random, context: Context
) -> None:
    """Apply one operator to one field, drawn from those that can change it."""
    for operator, name in rng.sample(moves, len(moves)):
        try:
            edits = operator.edits(mutant[name], rng, context)
        except MetalError:
            raise
        except Exception as error:
            raise MetalError(f"'{operator.name}' failed: {type(error).__name__}: {error}") from error
        if edits:
            mutant[name] = toolkit.apply_edits(mutant[name], edits)
            return
