"""SWE-agent's `.traj` files and mini-swe-agent's `.traj.json`. Neither holds a grade."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oat._data.readers.builder import StepBuilder
from oat._data.readers.content import CallPart
from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import role_of
from oat._data.readers.outcomes import OUTCOME_FIELDS
from oat._data.readers.parts import text_of
from oat._data.readers.textcalls import command_call, last_fence
from oat._data.readers.values import Json, dig, encodable, first, identifier, mapping, objects, present, string, word
from oat._data.runs import Run

_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d{1,9})</returncode>")


def detect(record: Json) -> bool:
    if any("trajectory" in attempt for attempt in objects(record.get("attempts"))):
        return True
    if any("agent" in message and "role" in message for message in objects(record.get("history"))[:3]):
        return True
    return any("action" in step and "observation" in step for step in objects(record.get("trajectory"))[:1])


def split(record: Json, origin: Origin) -> Iterator[Json]:
    """Each try of a retrying agent is a run."""
    instance = _instance(record, origin)
    attempts = objects(record.get("attempts"))
    name = identifier(record.get("id") or instance)
    if len(attempts) < 2:
        yield {**present(record, *OUTCOME_FIELDS), **(attempts or [record])[0], "id": name, "instance_id": instance}
        return
    for index, attempt in enumerate(attempts):
        # Only the chosen attempt's patch is submitted, so only it can have been graded.
        is_chosen = index == dig(record, "info", "best_attempt_idx")
        yield {
            **(present(record, *OUTCOME_FIELDS) if is_chosen else {}),
            **attempt,
            "id": name and f"{name}/{index + 1}",
            "instance_id": instance,
            "metadata": mapping(attempt.get("metadata")) | {"chosen_attempt": is_chosen},
        }


def attempt_files(paths: Sequence[Path]) -> dict[Path, Path]:
    """A retrying agent also saves each attempt in a folder of its own."""
    listed = set(paths)
    wholes = {path: path.parent.parent / path.name for path in paths if path.parent.name.startswith("attempt_")}
    return {part: whole for part, whole in wholes.items() if part.suffix == ".traj" and whole in listed}


def read(record: Json, origin: Origin) -> Run:
    builder = StepBuilder()
    trajectory = objects(record.get("trajectory"))
    history = objects(record.get("history"))
    if not history and trajectory:
        history = objects(first(trajectory[0], "query", "messages"))
    # A lone agent is called "main" or "primary", and has no name in other formats.
    is_team = len({string(message["agent"]) for message in history if message.get("agent")}) > 1
    for source, message in enumerate(history):
        agent = message.get("agent") if is_team else None
        if message.get("is_demo"):
            continue
        action = string(message.get("action")).strip()
        if role_of(message) == "assistant" and action and not message.get("tool_calls"):
            step = builder.turn(source, agent, text_of(message.get("thought", message.get("content"))))
            builder.written_calls(step, [command_call(action)])
        else:
            builder.take(message, source, agent)
    # The history stops before the last observation, and may be absent.
    if len(builder.steps) == len(trajectory) > 0:
        if any(call.result is None for call in builder.steps[-1].calls):
            builder.result(string(trajectory[-1].get("observation")))
    elif not record.get("history"):
        for source, entry in enumerate(trajectory):
            step = builder.turn(source, None, string(first(entry, "thought", "response")))
            if action := string(entry.get("action")).strip():
                builder.call(step, *command_call(action))
            builder.result(string(entry.get("observation")))
    return _finished_run(builder, record, origin, record["id"], record["instance_id"])


def detect_mini(record: Json) -> bool:
    if word(record.get("trajectory_format")).startswith("mini-swe-agent") or dig(record, "info", "mini_version"):
        return True
    # The earliest files are a bare list of messages.
    messages = record.get("messages")
    return isinstance(messages, list) and any(
        isinstance(body := message.get("content"), str)
        and body.startswith("<returncode>")
        and role_of(message) == "user"
        for message in objects(messages[2:8])
    )


def read_mini(record: Json, origin: Origin) -> Run:
    builder = StepBuilder()
    for source, message in enumerate(objects(unwrapped(record.get("messages")))):
        turns = len(builder.steps)
        waiting = [call for step in builder.steps[-1:] for call in step.calls if call.result is None]
        builder.take(message, source)
        if len(builder.steps) > turns and not (step := builder.steps[-1]).calls:
            rest, block = last_fence(step.text, ("bash", "mswea_bash_command"))
            actions = objects(dig(message, "extra", "actions"))
            commands = [action.get("command") for action in actions] or ([] if block is None else [block])
            step.text = rest
            builder.written_calls(step, [CallPart("bash", {"command": command}, None) for command in commands])
        for call in waiting:
            if call.result is not None:
                code = _RETURN_CODE.match(call.result)
                call.error = bool(int(code[1]) if code else dig(message, "extra", "returncode"))
    instance = _instance(record, origin)
    return _finished_run(builder, record, origin, record.get("id") or instance, record.get("task_id") or instance)


def _instance(record: Json, origin: Origin) -> object:
    name = encodable(origin.path.name) if origin.path else ""
    return record.get("instance_id") or (name.partition(".traj")[0] if ".traj" in name else None)


def _finished_run(builder: StepBuilder, record: Json, origin: Origin, run_id: object, task_id: object) -> Run:
    metadata = mapping(record.get("metadata")) | present(mapping(record.get("info")), "exit_status")
    return builder.run(run_id, task_id, success=origin.outcome(record), metadata=metadata)


FORMAT = Format("swe-agent", detect, read, split, companions=attempt_files)
MINI = Format("mini-swe-agent", detect_mini, read_mini)
