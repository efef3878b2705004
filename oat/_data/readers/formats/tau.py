"""Result files of tau-bench and tau2-bench. Their answer keys are left out."""

from __future__ import annotations

from collections.abc import Iterator

from oat._data.readers.builder import StepBuilder
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats.chat import finished_run, read_messages
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import content_of, role_of
from oat._data.readers.values import Json, dig, identifier, items, mapping, objects, present, string, word
from oat._data.runs import Run


def read_tau(record: Json, origin: Origin) -> Run:
    builder = read_messages(record, items(unwrapped(record.get("traj"))))
    run = finished_run(builder, {**record, "reward": None}, origin)
    run.metadata = run.metadata | present(record, "trial")
    # The harness gives 0 to a trial that crashed.
    run.success = None if dig(record, "info", "error") else origin.grade(record.get("reward"), "reward", is_reward=True)
    return run


def detect_tau2(record: Json) -> bool:
    return ("simulations" in record and "tasks" in record) or (
        "reward_info" in record and "termination_reason" in record
    )


def split_tau2(record: Json, origin: Origin) -> Iterator[Json]:
    results, simulations = record, objects(record.get("simulations"))
    if "simulations" not in record:
        simulations = [record]
        if origin.path and origin.path.parent.name == "simulations":
            results = mapping(origin.load(origin.path.parent.parent / "results.json"))
    environment = mapping(dig(results, "info", "environment_info"))
    for simulation in simulations:
        yield {**simulation, "environment": environment}


def read_tau2(simulation: Json, origin: Origin) -> Run:
    environment = simulation["environment"]
    builder = StepBuilder()
    builder.system(string(simulation.get("policy") or environment.get("policy")))
    for source, outer in _messages(simulation):
        for message in objects(outer.get("tool_messages")) or [outer]:
            _take_tau2(builder, message, source)
    crashed = simulation.get("termination_reason") == "infrastructure_error"
    # Every domain counts its tasks from 0.
    domain, task = identifier(environment.get("domain_name")), identifier(simulation.get("task_id"))
    return builder.run(
        simulation.get("id"),
        f"{domain}/{task}" if domain and task else task,
        task_alias=task if domain else None,
        tools=objects(list(mapping(environment.get("tool_defs")).values())),
        success=None if crashed else origin.grade(dig(simulation, "reward_info", "reward"), "reward", is_reward=True),
        metadata=present(simulation, "trial", "termination_reason"),
    )


def _take_tau2(builder: StepBuilder, message: Json, source: int) -> None:
    """What the person does on their own device goes into the step's reply, as it is no act of the agent."""
    role = role_of(message)
    if role == "tool" and word(message.get("requestor")) == "user":
        builder.reply(f"[{'error' if message.get('error') else 'result'}] {string(message.get('content'))}")
        return
    builder.take(message, source)
    if role == "user":
        for call in content_of(message).calls:
            builder.reply(f"[user calls {string(call.name)}({string(call.arguments or None)})]")


def _messages(simulation: Json) -> list[tuple[int, Json]]:
    return list(enumerate(objects(simulation.get("messages")))) or _from_ticks(objects(simulation.get("ticks")))


def _from_ticks(ticks: list[Json]) -> list[tuple[int, Json]]:
    """A voice run holds a fraction of a second of each side's speech in each tick."""
    turns: list[tuple[int, Json]] = []
    speaking: dict[str, Json] = {}
    for source, tick in enumerate(ticks):
        for role, side in (("user", "user"), ("assistant", "agent")):
            chunk = mapping(tick.get(f"{side}_chunk"))
            calls = objects(tick.get("agent_tool_calls") or chunk.get("tool_calls")) if side == "agent" else []
            if not chunk.get("content") and not calls:
                speaking.pop(role, None)
                continue
            if role not in speaking:
                speaking[role] = {"role": role, "content": ""}
                turns.append((source, speaking[role]))
            speaking[role]["content"] += string(chunk.get("content"))
            if calls:
                speaking.pop(role)["tool_calls"] = calls
        if user_calls := objects(tick.get("user_tool_calls")):
            turns.append((source, {"role": "user", "tool_calls": user_calls}))
        for result in objects(tick.get("user_tool_results")):
            turns.append((source, {"role": "tool", **result, "requestor": "user"}))
        turns += [(source, {"role": "tool", **result}) for result in objects(tick.get("agent_tool_results"))]
    return turns


TAU = Format("tau-bench", lambda record: "traj" in record and "reward" in record, read_tau)
TAU2 = Format("tau2", detect_tau2, read_tau2, split_tau2)
