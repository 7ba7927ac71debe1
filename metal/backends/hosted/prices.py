"""Hosted models' prices, from the table that comes with genai-prices."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

# Few enough to stay below any long-context tier.
_SAMPLE_TOKENS = 1000
_DEARER = ("priority", "fast")


class Tokens(NamedTuple):
    """What a call is billed for. `input` includes what was read from or written to the provider's cache."""

    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0


class Tariff(NamedTuple):
    """Whose prices apply. Without a `provider`, the URL may name one."""

    model: str
    provider: str | None
    url: str
    service_tier: str | None
    speed: str | None = None


def list_price(tariff: Tariff) -> tuple[float, float] | None:
    """Dollars for a million input and a million output tokens, in calls of ordinary size."""
    prices = _calculate(tariff, Tokens(_SAMPLE_TOKENS, _SAMPLE_TOKENS))
    return prices and (float(prices[0] * 10**6 / _SAMPLE_TOKENS), float(prices[1] * 10**6 / _SAMPLE_TOKENS))


def call_cost(tariff: Tariff, tokens: Tokens) -> float | None:
    prices = None if tokens.input is None or tokens.output is None else _calculate(tariff, tokens)
    return prices and float(prices[2])


@lru_cache(maxsize=4096)
def _calculate(tariff: Tariff, tokens: Tokens) -> tuple[Any, Any, Any] | None:
    """The input's, the output's and the whole price."""
    if tariff.provider is None and not tariff.url.startswith("https://"):
        return None
    from genai_prices import Usage, calc_price

    where: dict[str, Any] = {"provider_id": tariff.provider, "provider_api_url": None}
    if tariff.provider is None:
        where["provider_api_url"] = tariff.url
    modes = {"service_tier": tariff.service_tier, "speed": tariff.speed}
    context = {name: mode for name, mode in modes.items() if mode}
    # A gateway may count cached tokens apart from the prompt's.
    read, written = tokens.cache_read, tokens.cache_write
    usage = Usage(
        input_tokens=max(tokens.input or 0, read + written),
        output_tokens=tokens.output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    model = tariff.model.removeprefix("models/")
    try:
        found = calc_price(usage, model, price_context=context, **where)
    except LookupError:
        return None
    # Where the table lacks a dearer mode it gives the usual rate, and a budget would be overrun.
    is_dearer = found.total_price and any(mode in _DEARER for mode in context.values())
    if is_dearer and found.total_price == calc_price(usage, model, **where).total_price:
        return None
    return found.input_price, found.output_price, found.total_price
