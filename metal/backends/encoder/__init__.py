"""Private: sentence embeddings for comparing free text."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from metal.core.extension.answer import Encoder
from metal.support.errors import MetalError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

_MEMO_BYTES = 128 * 2**20
_ENTRY_OVERHEAD = 256
_TEXTS_PER_CALL = 4096


def load_encoder(source: str | Encoder | None = None) -> Encoder:
    """An encoder that gives unit vectors, loads on its first call and embeds each distinct text once.

    `source` is a hub name, a folder, `python:MODULE:FUNCTION` or a function from texts to vectors.
    """
    if isinstance(source, MemoisedEncoder):
        return source
    return MemoisedEncoder(DEFAULT_ENCODER if source is None else source)


class MemoisedEncoder:
    def __init__(self, source: str | Encoder, memo_bytes: int = _MEMO_BYTES) -> None:
        self._source = source
        self._name = source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__)
        self._memo_bytes = memo_bytes
        # Keyed by digest, so that the memo's size does not depend on the texts' lengths.
        self._memo: OrderedDict[bytes, bytes] = OrderedDict()
        self._width = 0
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import numpy as np

        keys = [blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).digest() for text in texts]
        with self._lock:
            missing = [
                item for item in dict(zip(keys, texts, strict=True)).items() if item[0] not in self._memo
            ]
            for start in range(0, len(missing), _TEXTS_PER_CALL):
                new_keys, new_texts = zip(*missing[start : start + _TEXTS_PER_CALL], strict=True)
                self._memo.update(zip(new_keys, map(np.ndarray.tobytes, self._embed(new_texts)), strict=True))
            rows = bytearray()
            for key in keys:
                self._memo.move_to_end(key)
                rows += self._memo[key]
            while len(self._memo) * (4 * self._width + _ENTRY_OVERHEAD) > self._memo_bytes:
                self._memo.popitem(last=False)
        return np.frombuffer(rows, np.float32).reshape(len(keys), self._width)

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import numpy as np

        if isinstance(self._source, str):
            self._source = _open(self._source)
        try:
            vectors = np.asarray(self._source(list(texts)), dtype=np.float32)
        except MetalError:
            raise
        except Exception as error:
            raise MetalError(f"The encoder '{self._name}' failed: {type(error).__name__}: {error}") from error
        width = self._width or (vectors.shape[-1] if vectors.ndim else 0)
        if not width or vectors.shape != (len(texts), width):
            raise MetalError(
                f"The encoder '{self._name}' must give one vector a text, all of one length, "
                f"but gave the shape {vectors.shape} for {len(texts)} texts."
            )
        if not np.isfinite(vectors).all():
            raise MetalError(f"The encoder '{self._name}' gave a vector with NaN or infinity in it.")
        self._width = width
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32, copy=False)


def _open(source: str) -> Encoder:
    if source.startswith("python:"):
        from metal.support.user_code import import_function

        return import_function(source.removeprefix("python:"))

    from metal.backends.encoder.sentence_model import SentenceModel

    return SentenceModel(source)
