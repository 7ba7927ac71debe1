"""The judge's progress: a bar on a terminal, and elsewhere a line now and then."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from metal.reporting.console import Terminal

Item = TypeVar("Item")

_FEWEST_SHOWN = 20
_SECONDS_TO_FIRST_LINE = 10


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
    started = time.monotonic()
    seconds = _SECONDS_TO_FIRST_LINE
    for done, item in enumerate(items, 1):
        if time.monotonic() >= started + seconds:
            # Ever rarer, so that a long run leaves a few lines.
            seconds *= 3
            terminal.notice(f"{done:,} of {total:,} comparisons judged")
        yield item
