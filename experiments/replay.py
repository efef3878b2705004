"""A finished run as OpenAI chat messages again, to play back to the live monitor or to write to a file."""

from __future__ import annotations

import json
from typing import Any

import oat


def started_monitor(model: oat.Model, run: oat.Run, alpha: float = 0.1) -> oat.Monitor:
    """It has been given all that came before the run's first step."""
    monitor = model.monitor(alpha=alpha, task_id=run.task_id)
    monitor.add(*_opening(run))
    return monitor


def as_plain_run(run: oat.Run) -> dict[str, Any]:
    messages = [*_opening(run), *(message for step in run.steps for message in messages_of(step))]
    return {"id": run.id, "task_id": run.task_id, "success": run.success, "messages": messages}


def _opening(run: oat.Run) -> list[dict[str, Any]]:
    return [{"role": "system", "content": run.context}, {"role": "user", "content": run.task}]


def _function(call: oat.Call) -> dict[str, str]:
    is_text = isinstance(call.arguments, str)
    return {"name": call.name, "arguments": str(call.arguments) if is_text else json.dumps(call.arguments)}


def messages_of(step: oat.Step) -> list[dict[str, Any]]:
    """The agent's turn, and then all that came back."""
    calls = {str(number): call for number, call in enumerate(step.calls)}
    proposed = [{"id": key, "type": "function", "function": _function(call)} for key, call in calls.items()]
    results = [
        {"role": "tool", "tool_call_id": key, "content": call.result}
        for key, call in calls.items()
        if call.result is not None
    ]
    replies = [{"role": "user", "content": step.reply}] if step.reply else []
    return [{"role": "assistant", "content": step.text, "tool_calls": proposed}, *results, *replies]
