"""Whether METAL is testing in this process. While it is, no tool that writes runs, in any thread."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Processes that an agent starts inherit this, and so are guarded too.
_VARIABLE = "METAL_TESTING"
_lock = threading.RLock()
_holds = int(bool(os.environ.get(_VARIABLE)))


def is_on() -> bool:
    return _holds > 0


def hold() -> None:
    global _holds
    with _lock:
        _holds += 1
        if _holds == 1:
            os.environ[_VARIABLE] = "1"


def release() -> None:
    global _holds
    with _lock:
        _holds -= 1
        if not _holds:
            os.environ.pop(_VARIABLE, None)


@contextmanager
def held() -> Iterator[None]:
    hold()
    try:
        yield
    finally:
        release()
