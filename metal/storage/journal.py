"""The replies of one unfinished run, so that a run that asks afresh still resumes."""

from __future__ import annotations

from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from metal.storage.cache import ReplyCache, delete_cache_file
from metal.support.errors import MetalError

_OWNER = b"owner"


class Journal(ReplyCache):
    """Gives only this run's replies. When it is closed they go to the shared cache too, for `--cache`."""

    def __init__(self, path: Path | None, shared: Path | None, owner: str) -> None:
        super().__init__(path)
        self._shared = ReplyCache(shared, owner) if shared else None
        if owner:
            self._hand_over(blake2b(owner.encode(), digest_size=2).hexdigest())

    def _hand_over(self, mark: str) -> None:
        """Another token may mean another application, unless it replaces one that was refused."""
        if self.details(_OWNER).get("mark", mark) != mark:
            self.clear(None)
        self.put_details(_OWNER, "", {"mark": mark})

    def note_refusal(self) -> None:
        self.put_details(_OWNER, "", {})

    def close(self) -> None:
        is_empty = False
        # The results are written by now, and hold every reply.
        with suppress(MetalError):
            is_empty = not self.counts()
            if self._shared and not is_empty:
                self._shared.take_over(self)
        super().close()
        if self._shared:
            self._shared.close()
        if self.path and is_empty:
            delete_cache_file(self.path)
