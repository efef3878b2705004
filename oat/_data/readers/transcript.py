"""Assembling steps from what was said, whatever format said it."""

from __future__ import annotations

from collections import deque
from typing import Any

from oat._data.readers.jsontext import arguments
from oat._data.readers.opaque import without_base64
from oat._data.readers.values import identifier, string
from oat._data.runs import Call, Run, Step


class Transcript:
    """A run in the making. Readers say what happened in order, and results find their calls here."""

    def __init__(self) -> None:
        self.task = ""
        self.context = ""
        self.steps: list[Step] = []
        # For each call id, the steps that still wait on it, the latest last.
        self._waiting: dict[str | None, list[tuple[Step, deque[Call]]]] = {}
        # The calls of the latest step that made any, for results that name no id.
        self._recent: deque[Call] = deque()
        self._recent_step: Step | None = None
        # Text still to be joined. Adding each piece at once would cost the square of their number.
        self._pieces: dict[tuple[int, str], tuple[object, list[str]]] = {}

    def system(self, text: str) -> None:
        """Instructions given after the first step count as its reply, so that earlier steps never change."""
        if self.steps:
            self.reply(text)
        else:
            self._append(self, "context", text)

    def user(self, text: str) -> None:
        if not self.steps or not self.task:
            self._append(self, "task", text)
        self.reply(text)

    def reply(self, text: str, step: Step | None = None) -> None:
        if self.steps:
            self._append(step or self.steps[-1], "reply", text)

    def turn(self, source: int, agent: object = None, text: str = "", reasoning: str = "") -> Step:
        step = Step(source, identifier(agent), without_base64(text), reasoning)
        self.steps.append(step)
        return step

    def say(self, step: Step, text: str = "", reasoning: str = "") -> None:
        self._append(step, "text", text)
        self._append(step, "reasoning", reasoning)

    def call(self, step: Step, name: object, given: Any, call_id: object = None) -> Call:
        call = Call(string(name), arguments(given))
        step.calls.append(call)
        waiting = self._waiting.setdefault(identifier(call_id), [])
        if not waiting or waiting[-1][0] is not step:
            waiting.append((step, deque()))
        waiting[-1][1].append(call)
        if self._recent_step is not step:
            self._recent_step, self._recent = step, deque()
        self._recent.append(call)
        return call

    def result(self, text: str, call_id: object = None, *, error: bool = False, name: object = None) -> None:
        """Answer the nearest earlier unanswered call. A result with no call is kept as the step's reply."""
        key = identifier(call_id)
        call = self._unanswered(key) if key in self._waiting and key is not None else self._by_position(key, name)
        if call is None:
            self.reply(text)
        else:
            call.result, call.error = without_base64(text), call.error or error

    def awaits(self, call_id: object) -> bool:
        """Whether a call with this id has no result yet."""
        return self._unanswered(identifier(call_id)) is not None

    def run(self, run_id: object = None, task_id: object = None, **fields: Any) -> Run:
        """The finished run. One with no id is given the name of its place later."""
        self.settle()
        return Run(
            id=identifier(run_id) or "",
            task_id=identifier(task_id),
            task=self.task,
            context=self.context,
            steps=self.steps,
            **fields,
        )

    def settle(self) -> None:
        """Bring the task, the context and the steps up to date with all that was said."""
        for (_, field), (owner, pieces) in self._pieces.items():
            setattr(owner, field, "\n".join([getattr(owner, field), *pieces]))
        self._pieces.clear()

    def _append(self, owner: object, field: str, text: str) -> None:
        if not text:
            return
        text = without_base64(text)
        if getattr(owner, field):
            self._pieces.setdefault((id(owner), field), (owner, []))[1].append(text)
        else:
            setattr(owner, field, text)

    def _unanswered(self, key: str | None) -> Call | None:
        waiting = self._waiting.get(key, [])
        while waiting:
            # Parallel calls that share an id are answered in the order they were made.
            if call := _first_unanswered(waiting[-1][1]):
                return call
            waiting.pop()
        return None

    def _by_position(self, key: str | None, name: object) -> Call | None:
        if key is not None:
            # An id that no call has can only belong to a call that has none.
            return self._unanswered(None)
        oldest = _first_unanswered(self._recent)
        if oldest and name and oldest.name != name:
            return next((call for call in self._recent if call.result is None and call.name == name), oldest)
        return oldest


def _first_unanswered(calls: deque[Call]) -> Call | None:
    while calls and calls[0].result is not None:
        calls.popleft()
    return calls[0] if calls else None
