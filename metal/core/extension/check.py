"""The EditCheck extension point: whether an edit is fit to be asked about."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.case import Pair
from metal.core.extension.answer import Judging
from metal.core.task import Record


class EditCheck:
    """Looks at every planned pair before it is asked. Subclasses set `name` and write `check`.

    A check that `--check` names always runs. The three flags say when one runs unnamed.
    """

    name: str
    opt_in = False
    """Never."""
    for_model_written = False
    """Only where a model writes the edits, under `--perturb-with`."""
    uses_judge = False
    """Only where the run has a judge anyway: its answers are free text, or `--judge` is given."""

    def check(self, pairs: Sequence[tuple[Record, Pair]], judging: Judging) -> list[str | None]:
        """For each pair, why it must be skipped, as a short hyphenated word; None if it is sound.

        `record.fields` is the input, `pair.fields` the edited one, and `pair.follow_up` has the edits.
        """
        raise NotImplementedError
