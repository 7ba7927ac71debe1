"""The judge's progress: a bar on a terminal, and elsewhere a line now and then."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from metal.reporting.console import Terminal

Item = TypeVar("Item")

_FEWEST_SHOWN = 20
_SECONDS_BETWEEN_LINES = 10


def track_judging(terminal: Terminal, items: Iterable[Item], total: int) -> Iterator[Item]:
    # While the judge works ahead, the terminal shows the calls.
    if threading.current_thread() is not threading.main_thread():
        yield from items
        return
    if total >= _FEWEST_SHOWN and terminal.errors.is_terminal:
        from rich.progress import track

        terminal.progress.pause()
        yield from track(items, "Judging", total, console=terminal.errors, transient=True)
        return
    next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
    for done, item in enumerate(items, 1):
        if time.monotonic() >= next_line:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            terminal.notice(f"{done:,} of {total:,} comparisons judged")
        yield item
