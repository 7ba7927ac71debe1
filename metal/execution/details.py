"""What a back end learnt while it answered. It is cached too, since it describes the cached replies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from metal.core.extension.backend import Backend, Request
from metal.storage.cache import ReplyCache
from metal.support.secrets import public


class Details:
    def __init__(
        self, backend: Backend, label: str, cache: ReplyCache, key: Callable[[Request, bool], bytes]
    ) -> None:
        self._backend, self._label, self._cache, self._key = backend, label, cache, key
        self._recalled: dict[str, Any] = {}

    def recall(self, requests: Sequence[Request]) -> None:
        """For requests that were answered from the cache."""
        for key in self._keys(requests):
            self._recalled = _merged(self._recalled, self._cache.details(key))

    def save(self, requests: Sequence[Request]) -> None:
        """For requests that the back end has just been asked."""
        if learnt := public(self._backend.details()):
            for key in self._keys(requests):
                self._cache.put_details(key, self._label, {**self._recalled, **learnt})

    def facts(self) -> dict[str, Any]:
        return _merged(self._recalled, public(self._backend.details()))

    def _keys(self, requests: Sequence[Request]) -> list[bytes]:
        """One for each kind of request, so that a warning about one task does not appear in another's run."""
        kinds = {(r.max_tokens, bool(r.choices), r.probabilities, bool(r.schema)) for r in requests}
        return [self._key(Request(repr(kind)), False) for kind in sorted(kinds)]


def _merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**earlier, **later}
    for name, value in earlier.items():
        if isinstance(value, list) and isinstance(merged[name], list):
            merged[name] = [*(item for item in value if item not in merged[name]), *merged[name]]
    return merged
