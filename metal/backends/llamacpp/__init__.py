"""Private: GGUF models through llama-cpp-python, which is imported only when a reply is needed."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from metal.backends.hf.reasoning import may_reason
from metal.core.extension.backend import BatchBackend, CallError, ModelOptions, Reply, Request

if TYPE_CHECKING:
    from metal.backends.llamacpp.runner import Runner

# Two threads inside one Llama abort the process. Kept here, since a back end must stay picklable.
_LOCK = threading.Lock()


class LlamaCppBackend(BatchBackend):
    """A GGUF model run by llama.cpp: llamacpp:FILE.gguf or llamacpp:OWNER/REPO:QUANT."""

    name = "llamacpp"
    aliases: ClassVar[Mapping[str, str]] = {"llama": "bartowski/Llama-3.2-3B-Instruct-GGUF:Q4_K_M"}
    probability_source = "likelihood"
    price = (0.0, 0.0)
    supports = frozenset({"history", "tools"})

    def __init__(self, model: str, options: ModelOptions) -> None:
        from metal.backends.llamacpp.files import find_weights
        from metal.backends.llamacpp.settings import read_settings

        super().__init__(model, options)
        self._settings = read_settings(options.params)
        self._weights = find_weights(model, self._settings.decoding.revision)
        self._runner: Runner | None = None
        self._details: Mapping[str, Any] = {}
        self.deterministic = not self._settings.decoding.samples

    def identity(self) -> Mapping[str, Any]:
        params = self._settings.identity(revised=may_reason(self._weights.chat_template()))
        return {"backend": self.name, **self._weights.identity(), "params": params}

    def details(self) -> Mapping[str, Any]:
        return self._runner.details() if self._runner else self._details

    def prepare(self) -> None:
        from metal.backends.llamacpp.files import require_bindings

        with _LOCK:
            if self._runner is None:
                require_bindings()
                from metal.backends.llamacpp.runner import Runner

                self._runner = Runner(self._weights.fetch(), self._settings)

    def ask_batch(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply | CallError]]:
        # Sorted, each prompt follows the one with which it shares the longest beginning.
        for index, request in sorted(enumerate(requests), key=lambda pair: (pair[1].tools, pair[1].messages)):
            outcome: Reply | CallError
            with _LOCK:
                assert self._runner is not None, "prepare() comes first"
                try:
                    outcome = self._runner.answer(request)
                except CallError as error:
                    outcome = error
            yield index, outcome

    async def close(self) -> None:
        with _LOCK:
            if self._runner is not None:
                self._details = self._runner.details()
                self._runner.close()
                self._runner = None
