"""Adaptive testing: choose the next test from those already run.

The public API is the names in `__all__`. Every module of this package is private.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import metal
from metal import toolkit
from metal_adaptive.interface import Distance, Pool, Search, Strategy

if TYPE_CHECKING:
    from collections.abc import Iterable

    import click

__all__ = ["Distance", "Pool", "Search", "Strategy"]


@metal.hookimpl
def metal_extension_points() -> Iterable[toolkit.ExtensionPoint]:
    return toolkit.ExtensionPoint("distances", Distance), toolkit.ExtensionPoint("strategies", Strategy)


@metal.hookimpl
def metal_commands() -> Iterable[click.Command]:
    from metal_adaptive.command import adaptive

    return (adaptive,)


@metal.hookimpl
def metal_reporters() -> Iterable[toolkit.Reporter]:
    from metal_adaptive.summary import read_report

    return (toolkit.Reporter("adaptive", read_report),)


@metal.hookimpl
def metal_distances() -> Iterable[Distance]:
    from metal_adaptive.ordering.distances import DISTANCES

    return DISTANCES


@metal.hookimpl
def metal_strategies() -> Iterable[Strategy]:
    from metal_adaptive.ordering.strategies import built_in

    return built_in()


@metal.hookimpl
def metal_schedulers() -> Iterable[toolkit.Scheduler]:
    from metal_adaptive.ordering.schedulers import built_in

    return built_in()
