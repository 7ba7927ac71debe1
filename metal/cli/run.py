from __future__ import annotations

from typing import TYPE_CHECKING

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.workflows.workspace import Workspace


@workspace_command(
    ("inputs", "model", "plan", "judging", "rechecks", "output", "basics"),
    "run",
    epilog="""
    metal run --task sentiment
    metal run --task sentiment --llm gpt --data reviews.csv --shrink
    metal run --task toxicity --llm python:app:moderate --qa fairness --fail-above 5%
    metal run --task qa --llm openai:my-model --base-url http://127.0.0.1:8000/v1
    """,
)
def command(workspace: Workspace) -> int:
    """Test a model: perturb each input, ask about both texts, and judge the answers.

    Running the same command again resumes it. Several --llm values give a table to choose a model from.
    """
    from metal.workflows.run import run

    outcome = run(workspace)
    if outcome is None:
        workspace.show_estimate()
        return 0
    outcome.show(workspace)
    return outcome.exit_code
