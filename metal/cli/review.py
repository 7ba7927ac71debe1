from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from metal.cli.options import workspace_command

if TYPE_CHECKING:
    from metal.core.run_info import RunInfo
    from metal.workflows.workspace import Workspace

_KEYS = {"r": "real", "b": "bad-edit", "s": "same-answer", "o": "original-wrong"}
_QUESTION = "[r]eal, [b]ad edit, [s]ame answer, [o]riginal wrong, [n]ext or [q]uit"


@workspace_command(
    ("reviews", "basics"),
    "review",
    epilog="metal review outputs/my-run\nmetal review outputs/my-run --from outputs/my-run/violations.csv",
)
@click.argument("folder", metavar="RUN_DIR", type=click.Path(path_type=Path))
@click.option(
    "--from",
    "file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="violations.csv or the workbook, with the column review filled in.",
)
def command(workspace: Workspace, folder: Path, file: Path | None) -> None:
    """Say which violations are real. Every later run remembers.

    \b
    real            the model is at fault
    bad-edit        the edit changed the meaning, so these two inputs are not compared again
    same-answer     the two replies agree, wherever they come up again
    original-wrong  the answer to the unedited input is wrong, so a fix may change it
    """
    import shlex

    from metal.storage.review_file import add_reviews
    from metal.storage.run_folder import read_run_info
    from metal.support.formatting import counted
    from metal.workflows.review import reviews_in

    info = read_run_info(folder)
    if file:
        reviews = reviews_in(file, folder, info)
        add_reviews(workspace.reviews_path, reviews)
        count = len(reviews)
    else:
        count = _one_by_one(workspace, folder, info)
    workspace.terminal.say(f"Recorded {counted(count, 'review')} in {workspace.reviews_path}.")
    if count:
        workspace.terminal.say(
            f"Later runs remember them. For this one: metal evaluate {shlex.quote(str(folder))}"
        )
    workspace.terminal.print_json({"recorded": count, "file": str(workspace.reviews_path)})


def _one_by_one(workspace: Workspace, folder: Path, info: RunInfo) -> int:
    """Each review is saved as it is given."""
    from metal.reporting.prose.examples import describe
    from metal.reporting.terminal_examples import show_whole
    from metal.storage.review_file import add_reviews
    from metal.workflows.review import review_of, unreviewed

    waiting = unreviewed(folder, info, workspace.reviews)
    if not waiting:
        workspace.terminal.say("No violation is left to review.")
    count = 0
    for number, (case, pair) in enumerate(waiting, 1):
        workspace.terminal.say(f"\n{number} of {len(waiting)}")
        show_whole(workspace.terminal, describe(case, pair, None, info, folder))
        try:
            key = click.prompt(
                _QUESTION, type=click.Choice([*_KEYS, "n", "q"], False), show_choices=False, err=True
            )
        except click.Abort:
            break
        if key == "q":
            break
        if key in _KEYS:
            add_reviews(workspace.reviews_path, [review_of(case, pair, _KEYS[key])])
            count += 1
    return count
