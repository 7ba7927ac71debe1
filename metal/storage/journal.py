"""The replies of one unfinished run, so that a run that asks afresh still resumes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from metal.core.extension.backend import Reply
from metal.storage.cache import ReplyCache, delete_cache_file
from metal.support.errors import MetalError

_OWNER = b"owner"


class Journal(ReplyCache):
    """Gives only this run's replies, and also saves each to the shared cache, for `--cache`."""

    def __init__(self, path: Path | None, shared: Path | None, owner: str) -> None:
        super().__init__(path)
        self._shared = ReplyCache(shared, owner) if shared else None
        if owner:
            self._hand_over(blake2b(owner.encode(), digest_size=2).hexdigest())

    def _hand_over(self, mark: str) -> None:
        """Another token may mean another application, unless it replaces one that was refused."""
        if self.details(_OWNER).get("mark", mark) != mark:
            self.clear(None)
        super().put_details(_OWNER, "", {"mark": mark})

    def note_refusal(self) -> None:
        super().put_details(_OWNER, "", {})

    def put(self, key: bytes, model: str, reply: Reply, replace: bool = False) -> None:
        super().put(key, model, reply, replace)
        if self._shared:
            self._shared.put(key, model, reply, replace=True)

    def put_details(self, key: bytes, model: str, facts: Mapping[str, Any]) -> None:
        super().put_details(key, model, facts)
        if self._shared:
            self._shared.put_details(key, model, facts)

    def close(self) -> None:
        is_empty = False
        with suppress(MetalError):
            is_empty = not self.counts()
        super().close()
        if self.path and is_empty:
            delete_cache_file(self.path)
        if self._shared:
            self._shared.close()
