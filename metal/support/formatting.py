"""Figures as a sentence shows them."""

from __future__ import annotations

from collections.abc import Sequence


def percent(rate: float | None) -> str:
    if rate is None:
        return ""
    if 0 < rate < 0.0005 or 0.9995 <= rate < 1:
        return "<0.1%" if rate < 0.5 else ">99.9%"
    return f"{rate:.1%}" if 0 < rate < 0.095 or 0.995 <= rate < 1 else f"{rate:.0%}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b and 3 more`."""
    shown = list(dict.fromkeys(names))
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
