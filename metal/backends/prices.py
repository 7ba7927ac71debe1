"""Hosted models' prices, from the table that comes with genai-prices."""

from __future__ import annotations

from typing import Any

_SAMPLE_TOKENS = 1000


def look_up_price(
    model: str, provider: str | None, url: str, tier: object, input_tokens: int = _SAMPLE_TOKENS
) -> tuple[float, float] | None:
    """Dollars for a million input and output tokens, in a call of this size. The URL may name a provider."""
    if provider is None and not url.startswith("https://"):
        return None
    from genai_prices import Usage, calc_price

    where: dict[str, Any] = {"provider_id": provider} if provider else {"provider_api_url": url}
    usage = Usage(input_tokens=input_tokens, output_tokens=_SAMPLE_TOKENS)
    try:
        found = calc_price(usage, model, price_context={"service_tier": str(tier)} if tier else None, **where)
    except LookupError:
        return None
    return float(found.input_price * 10**6 / input_tokens), float(found.output_price * 10**6 / _SAMPLE_TOKENS)
