"""`metal prioritize`: rank unlabelled inputs so that labelling the first few finds most wrong answers.

`Prioritizer` and `Pool` are public. Every module of this package is private.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import metal
from metal import toolkit
from metal_prioritize.prioritizer import Pool, Prioritizer

if TYPE_CHECKING:
    import click

__all__ = ["Pool", "Prioritizer"]


@metal.hookimpl
def metal_extension_points() -> Iterable[toolkit.ExtensionPoint]:
    return [toolkit.ExtensionPoint("prioritizers", Prioritizer)]


@metal.hookimpl
def metal_prioritizers() -> Iterable[Prioritizer]:
    from metal_prioritize.methods import BUILT_IN

    return BUILT_IN


@metal.hookimpl
def metal_reporters() -> Iterable[toolkit.Reporter]:
    from metal_prioritize.summary import read_report

    return [toolkit.Reporter("prioritize", read_report)]


@metal.hookimpl
def metal_commands() -> Iterable[click.Command]:
    from metal_prioritize.command import prioritize

    return [prioritize]
