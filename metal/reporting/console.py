"""The terminal: results on standard output, progress and warnings on standard error.

Everything is printed as plain text, so markup and escape codes in a reply are shown, not obeyed.
"""

from __future__ import annotations

import json
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.progress import Progress
    from rich.text import Text

_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
)
_NUMERIC = re.compile(r"[-+<>/\d.,% ]*(to [-+<>\d.%]+)?")
_SECONDS_BETWEEN_LINES = 10
_LONGEST_SILENCE = 300
_SECONDS_OF_SILENCE = 0.5
_UNWRAPPED_WIDTH = 24
_GAP = 2
_WIDTH_WITHOUT_A_TERMINAL = 120


def visible(text: str) -> str:
    """The text with its control and invisible characters spelt out."""
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


class Terminal:
    def __init__(self, quiet: bool = False, as_json: bool = False, verbose: bool = False) -> None:
        self.verbose = verbose
        self._quiet = quiet
        self._as_json = as_json
        self._stdout = sys.stdout
        self._has_shown = False
        self.progress = ProgressBar(self, shown=not quiet)

    @cached_property
    def errors(self) -> Console:
        return _console(stderr=True)

    @property
    def shows_results(self) -> bool:
        return not (self._quiet or self._as_json)

    @cached_property
    def width(self) -> int:
        return _console(stderr=False).width

    def height(self, line: Text) -> int:
        """The lines that it takes on the screen."""
        return max(1, len(line.wrap(self.errors, self.width)))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Say so on a terminal if nothing else has appeared soon, as while a model loads."""
        timer = threading.Timer(_SECONDS_OF_SILENCE, self._break_silence)
        timer.daemon = True
        if not self._quiet and sys.stderr.isatty():
            timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _break_silence(self) -> None:
        if not (self._has_shown or self.progress.is_drawn):
            print("Getting ready ...", file=sys.stderr)

    def show(self, renderable: RenderableType, wrap: bool = True) -> None:
        """Without `wrap`, lines are broken only on a terminal, and stay whole in a pipe."""
        if self.shows_results:
            self._has_shown = True
            self.progress.pause()
            console = _console(stderr=False)
            console.print(renderable, soft_wrap=not (wrap or console.is_terminal))

    def say(self, text: str, style: str = "") -> None:
        from rich.text import Text

        self.show(Text(visible(text), style), wrap=False)

    def verbatim(self, text: str) -> None:
        """Lines that are never broken, so that they can be copied."""
        if self.shows_results:
            _console(stderr=False).print(visible(text), soft_wrap=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
        from rich import box
        from rich.table import Table
        from rich.text import Text

        cells = [[c if isinstance(c, Text) else Text(visible(_cell(c))) for c in row] for row in rows]
        columns = [[visible(name), *(row[index].plain for row in cells)] for index, name in enumerate(header)]
        numeric = [all(map(_NUMERIC.fullmatch, column[1:])) for column in columns]
        narrowest = list(map(_narrowest, columns, numeric))
        if title:
            self.say(title, "bold")
        for part in _parts_that_fit(narrowest, _console(stderr=False).width):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
            for index in part:
                fixed = narrowest[index] >= max(map(len, columns[index][1:]), default=0)
                table.add_column(
                    Text(columns[index][0]),
                    justify="right" if numeric[index] else "left",
                    overflow="fold",
                    min_width=narrowest[index],
                    no_wrap=fixed,
                )
            for row in cells:
                table.add_row(*(row[index] for index in part))
            self.show(table)
            self.say("")

    def warn(self, text: str) -> None:
        self.notice(f"Warning: {text}", "bold yellow")

    def notice(self, text: str, style: str = "") -> None:
        from rich.text import Text

        self.errors.print(Text(visible(text), style), soft_wrap=True)

    def print_json(self, data: Any) -> None:
        if self._as_json:
            self.progress.pause()
            print(json.dumps(data, indent=2, default=str), file=self._stdout)


def _console(stderr: bool) -> Console:
    from rich.console import Console

    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal and console.width < _WIDTH_WITHOUT_A_TERMINAL:
        console.width = _WIDTH_WITHOUT_A_TERMINAL
    return console


def _narrowest(column: Sequence[str], numeric: bool) -> int:
    """The width below which a column would break words, or look cramped."""
    longest = max(map(len, column))
    if numeric or longest <= _UNWRAPPED_WIDTH:
        return longest
    longest_word = max(len(word) for text in column for word in text.split(" "))
    return min(max(longest_word, _UNWRAPPED_WIDTH), 2 * _UNWRAPPED_WIDTH)


def _parts_that_fit(widths: Sequence[int], room: int) -> list[list[int]]:
    """A table that is too wide continues below, with its first column again."""
    parts = [[0]]
    for index in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[i] + _GAP for i in parts[-1]) + widths[index] > room:
            parts.append([0])
        parts[-1].append(index)
    return parts


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


class ProgressBar:
    """A bar on a terminal; elsewhere a line now and then, so that a log shows no silent hang."""

    def __init__(self, terminal: Terminal, shown: bool) -> None:
        self._terminal, self._shown = terminal, shown
        self.ahead = 0
        """An estimate of the requests that are not planned yet."""
        self._done = self._expected = 0
        self._retries: Counter[str] = Counter()
        self._bar: Progress | None = None
        self._on_terminal = shown and sys.stderr.isatty()
        self._seconds_between = _SECONDS_BETWEEN_LINES
        self._next_update = time.monotonic() + (0 if self._on_terminal else _SECONDS_BETWEEN_LINES)

    @property
    def is_drawn(self) -> bool:
        return self._bar is not None

    def expect(self, count: int) -> None:
        self._expected += count
        # Drawn now so that rich is imported before any call is in flight, whose latency it would add to.
        self.advance(0)

    def advance(self, count: int) -> None:
        self._done += count
        if self._shown and time.monotonic() >= self._next_update:
            self._draw()

    def retrying(self, reason: str, message: str, delay: float) -> None:
        self._retries[reason] += 1
        if self._shown and self._retries[reason] == 1:
            self._terminal.notice(f"Retrying in {delay:.1f} s ({reason}): {message}")
        self.advance(0)

    def pause(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _draw(self) -> None:
        total = self._expected + self.ahead
        retries = "".join(f", {count} retried ({visible(why)})" for why, count in self._retries.items())
        if not self._on_terminal:
            # Ever rarer, so that a long run leaves a few lines.
            self._seconds_between *= 2
            self._next_update = time.monotonic() + min(self._seconds_between, _LONGEST_SILENCE)
            self._terminal.notice(f"{self._done:,} of {total:,} replies{retries}")
        elif self._done < total:
            self._next_update = time.monotonic() + 0.1
            bar = self._bar = self._bar or self._start_bar()
            bar.update(bar.task_ids[0], completed=self._done, total=total, description=f"replies{retries}")
        else:
            self.pause()

    def _start_bar(self) -> Progress:
        from rich import progress

        bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeRemainingColumn(),
            console=self._terminal.errors,
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("replies")
        bar.start()
        return bar
