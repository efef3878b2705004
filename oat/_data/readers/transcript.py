"""Building a run's steps from its turns, calls, results and replies, in any format."""

from __future__ import annotations

from collections import deque
from typing import Any

from oat._data.readers.format import NO_CONTENT
from oat._data.readers.jsontext import arguments
from oat._data.readers.opaque import without_base64
from oat._data.readers.values import identifier, string
from oat._data.runs import Call, Run, Step
from oat._errors import OatError


class Transcript:
    """A run that is being built. Readers add what happened in order, and each result is matched to its call."""

    def __init__(self) -> None:
        self.task = ""
        self.context = ""
        self.steps: list[Step] = []
        self.recorded = False
        """Whether any turn of the agent had content, be it empty, as opposed to null."""
        self._made: list[tuple[str | None, Call, Step]] = []
        """Every call with its id and its step, in order."""
        self._next = 0
        """The place in `_made` of the first call that may lack its result, in the latest step that made calls."""
        # Results mostly come in the order of the calls, so calls are indexed by id only when one does not.
        self._indexed = 0
        self._waiting: dict[str | None, list[tuple[Step, deque[Call]]]] = {}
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
        step = Step(source, None if agent is None else identifier(agent), without_base64(text), reasoning)
        self.steps.append(step)
        return step

    def say(self, step: Step, text: str = "", reasoning: str = "") -> None:
        self._append(step, "text", text)
        self._append(step, "reasoning", reasoning)

    def call(self, step: Step, name: object, given: Any, call_id: object = None) -> Call:
        call = Call(string(name), arguments(given))
        step.calls.append(call)
        made = self._made
        if made and made[-1][2] is not step:
            self._next = len(made)
        made.append((identifier(call_id), call, step))
        return call

    def result(self, text: str, call_id: object = None, *, error: bool = False, name: object = None) -> None:
        """Answer the nearest earlier unanswered call. A result with no call is kept as the step's reply."""
        key, made, call = identifier(call_id), self._made, None
        if key is not None and self._next < len(made) and made[self._next][0] == key:
            call = made[self._next][1]
            self._next += 1
        if call is None or call.result is not None:
            call = self._by_name(name) if key is None else self._by_id(key)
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

    def require_content(self) -> None:
        if self.steps and not self.recorded:
            raise OatError(NO_CONTENT)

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
        """The latest step that waits on this id is answered first, and its calls in the order they were made."""
        for own_key, call, step in self._made[self._indexed :]:
            waiting = self._waiting.setdefault(own_key, [])
            if not waiting or waiting[-1][0] is not step:
                waiting.append((step, deque()))
            waiting[-1][1].append(call)
        self._indexed = len(self._made)
        waiting = self._waiting.get(key, [])
        while waiting:
            calls = waiting[-1][1]
            while calls and calls[0].result is not None:
                calls.popleft()
            if calls:
                return calls[0]
            waiting.pop()
        return None

    def _by_id(self, key: str) -> Call | None:
        call = self._unanswered(key)
        # An id that no call has can only belong to a call that has none.
        return call if key in self._waiting else self._unanswered(None)

    def _by_name(self, name: object) -> Call | None:
        """The latest step's first unanswered call of this name, or else of any name."""
        made = self._made
        while self._next < len(made) and made[self._next][1].result is not None:
            self._next += 1
        if self._next == len(made):
            return None
        later = (made[place][1] for place in range(self._next, len(made) if name else 0))
        return next((call for call in later if call.result is None and call.name == name), made[self._next][1])
