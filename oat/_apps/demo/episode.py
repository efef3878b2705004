"""One conversation between the simulated agent, its customer and the shop."""

from __future__ import annotations

import copy
import json
import random
from collections.abc import Sequence
from typing import Any

from oat._apps.demo import wording
from oat._apps.demo.shop import Record, Shop, ToolError
from oat._apps.demo.tasks import Task


class Episode:
    """Runs the agent's calls against the shop and records everything as OpenAI chat messages."""

    def __init__(self, task: Task, rng: random.Random) -> None:
        self.task = task
        self.rng = rng
        self.shop = Shop(copy.deepcopy(task.account))
        self.messages: list[Record] = [{"role": "system", "content": wording.SYSTEM}]
        self.error_steps: list[int] = []
        self._steps = 0

    def line(self, choices: Sequence[str], **values: object) -> str:
        task = self.task
        known = {
            "customer": task.account["customer_id"],
            "order": task.order_id,
            "product": task.item["product"],
            "wanted": task.wanted["variant"],
            "method": task.method,
            "point": task.pickup_point,
        }
        return self.rng.choice(choices).format(**known, **values)

    def hear(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def say(self, text: str, *, wrong: bool = False) -> None:
        self._turn({"content": text}, wrong)

    def call(self, name: str, arguments: dict[str, str], *, wrong: bool = False, outage: bool = False) -> Any:
        """The tool's result, or None if the call failed."""
        call_id = f"call_{self._steps}"
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        self._turn({"content": self.line(wording.THINKING) or None, "tool_calls": [call]}, wrong)
        try:
            if outage:
                raise ToolError("the order service timed out and nothing was changed")
            result = getattr(self.shop, name)(**arguments)
            content = json.dumps(result)
        except ToolError as error:
            result, content = None, f"Error: {error}"
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        return result

    def succeeded(self) -> bool:
        said = " ".join(message["content"] or "" for message in self.messages if message["role"] == "assistant")
        return self.task.is_done(self.shop.account, said)

    def _turn(self, message: Record, wrong: bool) -> None:
        if wrong:
            self.error_steps.append(self._steps)
        self.messages.append({"role": "assistant", **message})
        self._steps += 1
