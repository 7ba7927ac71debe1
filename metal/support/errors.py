"""Errors that reach the user as one line, without a traceback."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class MetalError(Exception):
    """Bad usage or input. The message names the cause and, where there is one, the fix."""

    exit_code = 2


class IncompleteError(MetalError):
    """Work stopped early. What was paid for is saved, and the same command resumes."""

    exit_code = 3


@contextmanager
def without_exits() -> Iterator[None]:
    """A plugin's `sys.exit()` would end a gated run as if it had passed."""
    try:
        yield
    except SystemExit as error:
        raise MetalError(f"A plugin called sys.exit({error.code!r}), so there is no result.") from error


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Report a failure in a plugin's or a user's code as theirs, without a traceback."""
    try:
        yield
    except MetalError:
        raise
    except (Exception, SystemExit) as error:
        raise MetalError(f"{what}: {type(error).__name__}: {error}") from error


def suggest(name: str, known: Iterable[str], list_all: bool = True) -> str:
    """The sentence that follows "unknown X": what was probably meant, else what there is."""
    import difflib

    names = sorted(set(known))
    by_folded = {candidate.casefold(): candidate for candidate in names}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if close or not list_all:
        return f"Did you mean '{by_folded[close[0]]}'?" if close else ""
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MetalError(
            f"This needs the '{extra}' extra ({error}). In METAL's folder, run: pip install \".[{extra}]\""
        ) from error
