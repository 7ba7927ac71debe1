"""The command line of `metal prioritize`."""

from __future__ import annotations

from typing import Any

import click
from click.core import ParameterSource

from metal import MetalError, toolkit

_EXAMPLES = """
metal prioritize --task sentiment --data reviews.csv --budget 200 --out audit
metal prioritize --task sentiment --data reviews.csv --budget 200 --out audit --labels audit
metal prioritize --task news7 --llm gpt --mucs --method all
metal prioritize --probs probs.csv --class-prior spam=0.1
"""
_NEEDS_A_MODEL = ("task", "data", "llm", "confidence", "mutants", "steps", "operators", "dry_run")
_COUNT = click.IntRange(min=1)


def _split(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for value in values for name in value.split(",") if name.strip())


@toolkit.command(epilog=_EXAMPLES)
@click.option(
    "--probs",
    metavar="FILE",
    type=click.Path(),
    help="Rank saved probabilities instead: id and p_CLASS columns, and maybe text, label and mutant.",
)
@click.option(
    "--method",
    metavar="A,B",
    multiple=True,
    callback=_split,
    help="auto (default), random, maxp, gini, entropy, margin, mcp, nns, ats, testrank, bald, or all.",
)
@click.option("--budget", metavar="N", type=_COUNT, help="Write the next N inputs to a sheet to label.")
@click.option(
    "--labels",
    metavar="SHEET|DIR",
    type=click.Path(),
    multiple=True,
    help="Hand back a filled sheet, or a folder of them: shows the wrong answers and improves the ranking.",
)
@click.option(
    "--class-prior", metavar="CLASS=SHARE,...", help="How common each class is, for auto; or uniform."
)
@click.option("--train", metavar="FILE", type=click.Path(), help="Separate labelled inputs for testrank.")
@click.option(
    "--confidence",
    type=click.Choice(["auto", "stated", "one-shot", "votes"]),
    default="auto",
    help="Where probabilities come from. auto: likelihoods or logprobs if the model has them, else stated.",
)
@click.option("--mucs", is_flag=True, help="Smooth each input's confidence over small edits (mutants) of it.")
@click.option("--mutants", metavar="N", type=_COUNT, help="Mutants an input for --mucs. Default: 10.")
@click.option("--steps", metavar="K", type=_COUNT, help="Changes a mutant. Default: 3, or 1 for clones.")
@click.option(
    "--operators",
    metavar="A,B",
    multiple=True,
    callback=_split,
    help="The perturbations that make mutants. Default: mucs-text, and code for code.",
)
def prioritize(session: toolkit.Session, **given: Any) -> None:
    """Rank unlabelled inputs so that the wrong answers come first."""
    from metal_prioritize.options import Options
    from metal_prioritize.workflow import run

    options = Options(**{**given, "method": given["method"] or Options.method})
    if options.probs is not None:
        source = click.get_current_context().get_parameter_source
        for name in (name for name in _NEEDS_A_MODEL if source(name) == ParameterSource.COMMANDLINE):
            raise MetalError(f"--probs asks no model, so it does not go with --{name.replace('_', '-')}.")
    elif session.settings.task is None:
        raise MetalError("Give saved probabilities with --probs FILE, or a task to ask with --task NAME.")
    run(session, options)
