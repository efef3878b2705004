"""What the simulated customers want, and how a run is graded."""

from __future__ import annotations

import copy
import random
from dataclasses import dataclass

from oat._apps.demo.shop import CATALOGUE, Record, Shop, make_account

KINDS = ("cancel", "return", "exchange", "redirect", "total")


@dataclass(frozen=True)
class Task:
    id: str
    kind: str
    account: Record
    """The database before the run."""
    order_id: str
    item: Record
    """The item by which the customer knows the order."""
    wanted: Record
    """The variant that an exchange asks for."""
    method: str
    pickup_point: str

    @property
    def total(self) -> int:
        return sum(item["price"] for item in self.account["orders"][self.order_id]["items"])

    def write(self) -> tuple[str, dict[str, str]] | None:
        """The call that does what the customer wants; None where they only ask a question."""
        order = {"order_id": self.order_id}
        item = order | {"item_id": self.item["item_id"]}
        refund = {"refund_to": self.account["payment_methods"][self.method]}
        return {
            "cancel": ("cancel_order", order | refund),
            "return": ("return_item", item | refund),
            "exchange": ("exchange_item", item | {"new_item_id": self.wanted["item_id"]}),
            "redirect": ("change_pickup_point", order | {"pickup_point": self.pickup_point}),
        }.get(self.kind)

    def is_done(self, account: Record, said: str) -> bool:
        """Grade a run by the database it left and by what the agent said."""
        goal = Shop(copy.deepcopy(self.account))
        if write := self.write():
            getattr(goal, write[0])(**write[1])
        return account == goal.account and (write is not None or f"${self.total}." in said)


def make_task(number: int) -> Task:
    """A task is the same under every seed, so that runs of different seeds can be precedents for each other."""
    rng = random.Random(f"task {number}")
    kind = KINDS[number % len(KINDS)]
    account = make_account(rng)
    status = "pending" if kind in ("cancel", "redirect") else "delivered"
    order_id = rng.choice([key for key, order in account["orders"].items() if order["status"] == status])
    item = rng.choice(account["orders"][order_id]["items"])
    wanted = rng.choice([variant for variant in CATALOGUE[item["product"]] if variant != item])
    method = rng.choice(sorted(account["payment_methods"]))
    return Task(f"{kind}-{number}", kind, account, order_id, item, wanted, method, f"P{rng.randint(500, 999)}")
