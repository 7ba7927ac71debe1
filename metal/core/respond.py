"""What it means to get a reply to an input, which may take several calls."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import NamedTuple

from metal.core.extension.backend import Reply, Request


class Query(NamedTuple):
    """An input to get a reply to. `repeat` and `alone` are those of `Request`."""

    fields: Mapping[str, str]
    repeat: int = 0
    alone: bool = False


Respond = Callable[[Sequence[Query]], list[Reply]]
Dialogue = Generator[Request, Reply, Reply]
"""Yields each request, is sent its reply, and returns the reply to the input as a whole."""
