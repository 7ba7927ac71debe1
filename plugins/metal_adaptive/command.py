"""The flags of `metal adaptive`. The work is in `running`, which loads only when the command runs."""

from __future__ import annotations

from typing import Any

import click

from metal import toolkit

_EXAMPLES = """
metal adaptive --task sentiment --data reviews.csv --budget 100
metal adaptive --task qa --llm gpt --data questions.csv --oracle person --budget 30
metal adaptive --task toxicity --oracle relations --perturb typo,leet --budget 20
metal adaptive --replay results.jsonl --strategy auto,ncd-selective,random
"""


def _candidates(context: click.Context, parameter: click.Parameter, value: str) -> int | None:
    if value.strip().lower() == "all":
        return None
    if not (value.strip().isdecimal() and int(value) >= 1):
        raise click.BadParameter(f"expected a whole number from 1, or 'all', not {value!r}.")
    return int(value)


def _share(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not 0 < value <= 1:
        raise click.BadParameter(f"expected a share above 0 and at most 1, not {value}.")
    return value


@toolkit.command(epilog=_EXAMPLES)
@click.option(
    "--replay",
    type=click.Path(),
    metavar="FILE.jsonl",
    help="Use recorded verdicts, a line each with id, input and passed, instead of a model.",
)
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    metavar="A,B",
    help="auto (default), random, ncd, 2gram, sbert, those three as NAME-selective, tsdm, or all.",
)
@click.option(
    "--budget", type=click.IntRange(1), metavar="N", help="Inputs to try for each strategy. Default: all."
)
@click.option(
    "--oracle",
    type=click.Choice(["expected", "person", "relations"]),
    help="What judges a reply. Default: expected if the data has labels, else relations.",
)
@click.option(
    "--match",
    type=click.Choice(["contains", "exact", "similar"]),
    help="How free text meets the expected answer. Default: contains, or similar for summaries and lists.",
)
@click.option("--perturb", multiple=True, metavar="A,B", help="The perturbations of the relations oracle.")
@click.option(
    "--k",
    "candidates",
    default="10",
    callback=_candidates,
    metavar="N|all",
    help="Candidates that a distance strategy weighs for each pick. Default: 10.",
)
@click.option(
    "--executions",
    type=click.IntRange(1),
    metavar="N",
    help="Times each input is asked. Default: 1 at temperature 0, else 5.",
)
@click.option(
    "--tau",
    default=0.5,
    callback=_share,
    metavar="SHARE",
    help="The share of correct executions that makes a pass. Default: 0.5.",
)
@click.option(
    "--batch",
    type=click.IntRange(1),
    metavar="N",
    help="Inputs picked and asked at once. Default: 1 in a replay, else --concurrency, or 4 growing to 16.",
)
def adaptive(session: toolkit.Session, **flags: Any) -> None:
    """Find faults or wrong answers in fewer calls, by choosing each input from those already tried."""
    from metal_adaptive.running import Flags, run

    context = click.get_current_context()
    typed = [
        name
        for name in context.params
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
    ]
    run(session, Flags(**flags, typed=frozenset(typed)))
