from __future__ import annotations

from typing import TYPE_CHECKING

from metal.cli.options import BASICS, INPUTS, MODEL, OUTPUT, session_command

if TYPE_CHECKING:
    from metal.session import Session

_PLAN = (
    "qa",
    "perturb",
    "perturb_with",
    "persona",
    "profile",
    "variants",
    "repeats",
    "seed",
    "language",
    "strategy",
)
_JUDGING = ("noise_repeats", "encoder", "threshold", "confirm", "shrink", "shrink_calls", "fail_above")


@session_command(
    (*INPUTS, *MODEL, *_PLAN, *_JUDGING, *OUTPUT, *BASICS),
    "run",
    epilog="""
    metal run --task sentiment
    metal run --task sentiment --llm gpt --data reviews.csv --shrink
    metal run --task toxicity --llm python:app:moderate --qa fairness --fail-above 5%
    metal run --task qa --llm openai:my-model --base-url http://127.0.0.1:8000/v1
    """,
)
def command(session: Session) -> int:
    """Test a model: perturb each input, ask about both texts, and judge the answers.

    Running the same command again resumes it. Several --llm or --perturb-with values give the
    generator-by-target matrix.
    """
    from metal.workflows.matrix import run_everything

    outcome = run_everything(session)
    if outcome is None:
        session._show_estimate()
        return 0
    outcome.show(session)
    return outcome.exit_code
