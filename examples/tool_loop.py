"""A plain tool loop that pauses before a suspect write.

    oat demo
    python examples/tool_loop.py oat-demo/model.oat oat-demo/runs.jsonl

Recordings stand in for the LLM and its tools, so this needs no key.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

from recordings import Message, Recording, two_recordings

import oat

WRITES = {"cancel_order", "change_pickup_point", "exchange_item", "return_item"}


def run_agent(model: oat.Model, world: Recording, approve: Callable[[list[str]], bool]) -> str:
    monitor = model.monitor(alpha=0.1, task_id=world.task_id, tools=world.tools)
    messages: list[Message] = []

    def record(*new: Message) -> None:
        messages.extend(new)
        monitor.add(*new)

    record(*world.user(messages))
    while turn := world.llm(messages):
        calls: list[dict[str, Any]] = turn.get("tool_calls") or []
        if writes := [call["function"] for call in calls if call["function"]["name"] in WRITES]:
            verdict = monitor.check(turn)
            if verdict.alarm and not approve(verdict.reasons):
                return f"paused before {writes[0]['name']}({json.loads(writes[0]['arguments'])})"
        record(turn)
        record(*(map(world.tool, calls) if calls else world.user(messages)))
    return "finished"


def ask_a_person(reasons: list[str]) -> bool:
    """Put your own approval here. This one shows the reasons and declines."""
    for reason in reasons:
        print(f"  {reason!r}")
    return False


if __name__ == "__main__":
    model = oat.load(sys.argv[1])
    for name, recording in two_recordings(sys.argv[2]).items():
        print(f"The {name} run {run_agent(model, recording, ask_a_person)}.")
