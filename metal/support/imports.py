"""Importing a large library quickly."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """An SDK's import makes thousands of classes and no garbage; scanning them takes a fifth of it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This moves them to the oldest generation, which spares the first collection too.
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()
