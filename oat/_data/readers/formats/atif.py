"""Harbor's Agent Trajectory Interchange Format, with its sub-agents and continuations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from oat._data.readers.builder import StepBuilder
from oat._data.readers.bytestream import peek
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import harbor
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.parts import result_text, text_of
from oat._data.readers.values import Json, dig, first, mapping, objects, present, string, word
from oat._data.runs import Run
from oat._errors import OatError

_REFERENCE = re.compile(rb'"(?:trajectory_path|continued_trajectory_ref)"\s*:\s*"([^"]{1,300})"')


def detect(record: Json) -> bool:
    return _is_trajectory(record) or _is_trajectory(mapping(record.get("trajectory")))


def read(record: Json, origin: Origin) -> Run:
    trajectory = record if _is_trajectory(record) else mapping(record.get("trajectory")) or record
    reader = _Reader(origin)
    reader.trajectory(trajectory, None)
    reader.builder.require_content()
    agent = mapping(trajectory.get("agent"))
    run = reader.builder.run(
        first(record, "trial_name", "id") or first(trajectory, "session_id", "trajectory_id"),
        first(record, "task_name", "task_id"),
        tools=objects(agent.get("tool_definitions")),
        success=origin.grade(record["reward"], "reward", is_reward=True)
        if "reward" in record
        else origin.outcome(record),
        metadata=present({**agent, "agent": agent.get("name")}, "agent", "model_name")
        | present(trajectory, "session_id"),
    )
    harbor.add_trial(run, origin)
    return run


def companions(paths: Sequence[Path]) -> dict[Path, Path]:
    parts = harbor.trial_files(paths)
    listed = set(paths)
    for path in paths:
        if path not in parts and path.suffix == ".json" and b"ATIF-" in peek(path):
            for reference in _REFERENCE.findall(peek(path, 1 << 26)):
                part = path.parent / reference.decode(errors="replace")
                if part in listed and not _is_part_of(path, part, parts):
                    parts[part] = path
    return parts


def _is_part_of(path: Path, goal: Path, parts: dict[Path, Path]) -> bool:
    """Files that name each other in a ring would otherwise all be left out."""
    while path != goal and path in parts:
        path = parts[path]
    return path == goal


def _is_trajectory(record: Json) -> bool:
    return word(record.get("schema_version")).startswith("atif")


def _commands(message: object) -> list[Json]:
    """Some exports of Terminus have no calls, only the JSON that the model wrote."""
    text = string(message)
    reply = unwrapped(text[text.find("{") : text.rfind("}") + 1]) if '"keystrokes"' in text else None
    return [{"name": "bash_command", "arguments": command} for command in objects(dig(reply, "commands"))]


class _Reader:
    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.builder = StepBuilder()
        self._files = {origin.path.resolve()} if origin.path else set()

    def trajectory(self, trajectory: Json, agent: str | None) -> None:
        """The main agent has no name, as in chat formats; a sub-agent has its own."""
        start = 0
        while trajectory:
            embedded = {string(t.get("trajectory_id")): t for t in objects(trajectory.get("subagent_trajectories"))}
            steps = objects(unwrapped(trajectory.get("steps")))
            if not any(step.get("tool_calls") for step in steps):
                steps = [{**step, "tool_calls": _commands(step.get("message"))} for step in steps]
            for source, step in enumerate(steps, start):
                self._step(step, source, agent, embedded)
            start += len(steps)
            trajectory = self._follow(trajectory.get("continued_trajectory_ref"))

    def _step(self, step: Json, source: int, agent: str | None, embedded: dict[str, Json]) -> None:
        speaker = word(step.get("source"))
        results = objects(dig(step, "observation", "results"))
        aside = agent or ("subagent" if dig(step, "extra", "is_sidechain") else None)
        if speaker not in ("system", "user", "agent", "assistant"):
            raise OatError(f"step {source} has the source {speaker[:40]!r}. Use system, user or agent.")
        if step.get("is_copied_context") and (speaker != "user" or self.builder.task):
            return
        if speaker in ("agent", "assistant"):
            self._turn(step, source, aside, results)
            for reference in (ref for result in results for ref in objects(result.get("subagent_trajectory_ref"))):
                inner = embedded.pop(string(reference.get("trajectory_id")), None)
                inner = inner or self._follow(reference.get("trajectory_path"))
                self.trajectory(inner, string(dig(inner, "agent", "name")) or "subagent")
        elif aside and self.builder.task:
            # A sub-agent's prompt is already in the call that started it.
            return
        elif speaker == "user":
            self.builder.user(text_of(step.get("message")))
        elif not (results and self.builder.steps):
            # Later system steps with results are the harness's own housekeeping, such as a summary.
            self.builder.system(text_of(step.get("message")))

    def _turn(self, step: Json, source: int, agent: str | None, results: list[Json]) -> None:
        builder = self.builder
        message = {
            "role": "assistant",
            "content": step.get("message"),
            **present(step, "reasoning_content", "tool_calls"),
        }
        builder.take(message, source, agent)
        turn = builder.steps[-1]
        for result in results:
            extra = mapping(step.get("extra")) | mapping(result.get("extra"))
            text = result_text(result.get("content"))
            error = bool(first(extra, "is_error", "tool_result_is_error"))
            call_id = result.get("source_call_id")
            if not turn.calls and call_id is None:
                builder.reply(text)
            else:
                builder.result(text, call_id if builder.awaits(call_id) else None, error=error)
        if results:
            builder.written_calls(turn, [])

    def _follow(self, reference: object) -> Json:
        if not reference:
            return {}
        path = self.origin.beside(string(reference))
        if path is None or path in self._files:
            return {}
        self._files.add(path)
        return mapping(self.origin.load(path))


FORMAT = Format("atif", detect, read, companions=companions)
