"""The EditCheck extension point: whether an edit is fit to be asked about."""

from __future__ import annotations

from collections.abc import Sequence

from metal.core.answer import Judging
from metal.core.case import Pair
from metal.core.task import Record


class EditCheck:
    """Looks at every planned pair before it is asked. Subclasses set `name` and write `check`."""

    name: str
    opt_in = False
    """It runs only when `--check` names it."""

    def check(self, pairs: Sequence[tuple[Record, Pair]], judging: Judging) -> list[str | None]:
        """For each pair, why it must be skipped, as a short hyphenated word; None if it is sound."""
        raise NotImplementedError
