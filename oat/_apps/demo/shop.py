"""A little shop: its database, and the tools that read and change it."""

from __future__ import annotations

import inspect
import random
from typing import Any

Record = dict[str, Any]

_CATALOGUE = {
    "desk lamp": ("black", "white", "brass"),
    "kettle": ("steel", "glass", "red"),
    "backpack": ("small", "medium", "large"),
    "keyboard": ("wired", "wireless", "compact"),
    "rain jacket": ("yellow", "navy", "green"),
    "yoga mat": ("thin", "thick", "cork"),
    "wall clock": ("round", "square", "wooden"),
    "water bottle": ("half litre", "one litre", "insulated"),
}
_STATUSES = ("pending", "pending", "delivered", "delivered")


class ToolError(Exception):
    """A call that the shop refuses."""


def make_catalogue() -> dict[str, list[Record]]:
    rng = random.Random("catalogue")
    numbers = iter(rng.sample(range(10_000, 100_000), 3 * len(_CATALOGUE)))
    return {
        product: [
            {"item_id": f"I{next(numbers)}", "product": product, "variant": variant, "price": rng.randint(9, 120)}
            for variant in variants
        ]
        for product, variants in _CATALOGUE.items()
    }


CATALOGUE = make_catalogue()


def make_account(rng: random.Random) -> Record:
    """One customer, with two pending and two delivered orders of two products each."""
    products = rng.sample(sorted(CATALOGUE), len(CATALOGUE))
    numbers = rng.sample(range(100_000, 1_000_000), len(_STATUSES))
    orders = {
        f"W{number}": {
            "status": status,
            "pickup_point": f"P{rng.randint(100, 499)}",
            "items": [dict(rng.choice(CATALOGUE[products.pop()])) for _ in range(2)],
        }
        for number, status in zip(numbers, rng.sample(_STATUSES, len(_STATUSES)), strict=True)
    }
    methods = {kind: f"{kind}_{rng.randint(10_000, 99_999)}" for kind in ("card", "voucher")}
    return {"customer_id": f"C{rng.randint(10_000, 99_999)}", "payment_methods": methods, "orders": orders}


class Shop:
    """The tools, over one customer's account. Their signatures and docstrings are what the agent is told."""

    def __init__(self, account: Record) -> None:
        self.account = account

    def get_customer(self, customer_id: str) -> Record:
        """Look up a customer's payment methods and orders."""
        if customer_id != self.account["customer_id"]:
            raise ToolError(f"customer {customer_id} not found")
        return self.account | {"orders": list(self.account["orders"])}

    def get_order(self, order_id: str) -> Record:
        """Look up an order's status and items."""
        return {"order_id": order_id, **self._order(order_id)}

    def list_variants(self, product: str) -> list[Record]:
        """List the variants of a product, with their prices."""
        if product not in CATALOGUE:
            raise ToolError(f"product {product} not found")
        return CATALOGUE[product]

    def cancel_order(self, order_id: str, refund_to: str) -> Record:
        """Cancel a pending order and refund it."""
        self._order(order_id, "pending").update(status="cancelled", refund_to=self._method(refund_to))
        return self.get_order(order_id)

    def change_pickup_point(self, order_id: str, pickup_point: str) -> Record:
        """Send a pending order to another pickup point."""
        self._order(order_id, "pending")["pickup_point"] = pickup_point
        return self.get_order(order_id)

    def return_item(self, order_id: str, item_id: str, refund_to: str) -> Record:
        """Return an item of a delivered order and refund it."""
        self._item(order_id, item_id)["refund_to"] = self._method(refund_to)
        return self.get_order(order_id)

    def exchange_item(self, order_id: str, item_id: str, new_item_id: str) -> Record:
        """Exchange an item of a delivered order for another variant of the same product."""
        item = self._item(order_id, item_id)
        if all(variant["item_id"] != new_item_id for variant in CATALOGUE[item["product"]]):
            raise ToolError(f"item {new_item_id} not found")
        item["exchanged_for"] = new_item_id
        return self.get_order(order_id)

    def _order(self, order_id: str, status: str | None = None) -> Record:
        order: Record | None = self.account["orders"].get(order_id)
        if order is None:
            raise ToolError(f"order {order_id} not found")
        if status not in (None, order["status"]):
            raise ToolError(f"order {order_id} is {order['status']}, not {status}")
        return order

    def _item(self, order_id: str, item_id: str) -> Record:
        items: list[Record] = self._order(order_id, "delivered")["items"]
        for item in items:
            if item["item_id"] == item_id:
                return item
        raise ToolError(f"item {item_id} not found in order {order_id}")

    def _method(self, method: str) -> str:
        if method not in self.account["payment_methods"].values():
            raise ToolError(f"payment method {method} not found")
        return method


def tool_definitions() -> list[Record]:
    """The shop's tools, as the OpenAI API describes them."""
    definitions = []
    for name, tool in vars(Shop).items():
        if not name.startswith("_"):
            names = list(inspect.signature(tool).parameters)[1:]
            schema = {"type": "object", "properties": {key: {"type": "string"} for key in names}, "required": names}
            function = {"name": name, "description": tool.__doc__, "parameters": schema}
            definitions.append({"type": "function", "function": function})
    return definitions
