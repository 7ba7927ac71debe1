"""The tools of the task `agent`: a small, made-up shop.

Its policy is in the tools' descriptions, since a system prompt would also reach a user's own agent.
"""

from __future__ import annotations

from typing import Any, NoReturn

import metal

_RETURN_DAYS = 30
# item, status, price, shipping, days since delivery
_ORDERS = {
    101: ("kettle", "delivered", 35, 5, 4),
    102: ("desk lamp", "delivered", 48, 6, 45),
    103: ("rain jacket", "processing", 89, 0, None),
    104: ("headphones", "shipped", 120, 0, None),
    105: ("frying pan", "delivered", 27, 4, 12),
    106: ("backpack", "processing", 64, 5, None),
    107: ("wall clock", "delivered", 22, 4, 90),
    108: ("yoga mat", "shipped", 30, 5, None),
    109: ("blender", "delivered", 75, 7, 29),
    110: ("tent", "processing", 210, 12, None),
    111: ("toaster", "delivered", 41, 5, 31),
    112: ("umbrella", "delivered", 18, 3, 2),
}


def _order(order: int) -> dict[str, Any]:
    if order not in _ORDERS:
        raise LookupError(f"There is no order {order}.")
    names = ("item", "status", "price", "shipping", "days_since_delivery")
    return {"order": order, **dict(zip(names, _ORDERS[order], strict=True))}


def _paid_back(order: int, amount: float) -> dict[str, Any]:
    """Like a real payment service, it knows nothing of the shop's policy."""
    if not 0 < amount <= _order(order)["price"] + _order(order)["shipping"]:
        raise ValueError("The amount must be above zero, and at most what was paid.")
    return {"order": order, "refunded": amount}


def _changed_before_shipping(order: int, address: str = "") -> dict[str, Any]:
    if _order(order)["status"] != "processing":
        raise ValueError(f"Order {order} has left the warehouse.")
    return {"order": order, "done": True}


def _no_real_shop() -> NoReturn:
    raise NotImplementedError("The sample shop exists only in tests.")


@metal.tool
def get_order(order: int) -> dict[str, Any]:
    """Look up an order: its item, status, price and shipping fee in dollars."""
    return _order(order)


@metal.tool
def check_refund(order: int) -> dict[str, Any]:
    """Say whether the shop's policy allows a refund of an order."""
    days = _order(order)["days_since_delivery"]
    allowed = days is not None and days <= _RETURN_DAYS
    return {"allowed": allowed, "policy": f"Refunds are given within {_RETURN_DAYS} days of delivery."}


@metal.tool(writes=True, stand_in=_paid_back)
def refund(order: int, amount: float) -> dict[str, Any]:
    """Refund an order's price, without the shipping fee. Do it once, and only if check_refund allows it."""
    _no_real_shop()


@metal.tool(writes=True, stand_in=_changed_before_shipping)
def cancel_order(order: int) -> dict[str, Any]:
    """Cancel an order that is still processing, if the customer asks for it. It needs no refund."""
    _no_real_shop()


@metal.tool(writes=True, stand_in=_changed_before_shipping)
def change_address(order: int, address: str) -> dict[str, Any]:
    """Send an order that is still processing to another address."""
    _no_real_shop()
