"""Figures as a sentence shows them."""

from __future__ import annotations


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
