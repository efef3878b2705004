"""A step with its calls and their values, normalised. The checks and the diff read these."""

from __future__ import annotations

import msgspec

from oat._data.diagnosis import Quote
from oat._data.runs import Call, Step
from oat._features.arguments import flatten
from oat._features.kinds import Kind
from oat._features.values import canonical

_LONGEST_QUOTE = 200


class Value(msgspec.Struct, eq=False, gc=False):
    path: str
    text: str
    digest: int
    is_prose: bool
    source: int = 0
    """One of `Source`."""
    is_new_id: bool = False
    """One of the run's own writes made it."""


class Action(msgspec.Struct, eq=False, gc=False):
    """A call, normalised."""

    step: int
    place: int
    """Among its step's calls, as they were written."""
    turn: int
    call: Call
    written: Call
    """The same, as the trace has it."""
    tool: str
    is_command: bool
    """It is one command of a tool that does everything."""
    values: list[Value]
    cue: float
    """What its name or its command says of whether it changes anything."""
    writes: bool
    failed: bool
    kind: Kind
    result_text: int
    """The place of its result among its batch's texts."""
    key: int = 0
    """Equal for calls of one tool with the same arguments."""

    def as_written(self, value: Value) -> str:
        if len(value.text) > _LONGEST_QUOTE or not any(map(str.isdigit, value.text)):
            return value.text
        spellings = (text for path, text in flatten(self.written.arguments) if path == value.path)
        return next(
            (text for text in spellings if canonical(text, value.path.rpartition(".")[2]) == value.text), value.text
        )

    def quote(self, value: Value) -> Quote:
        return Quote(self.step, "arguments", self.as_written(value)[:_LONGEST_QUOTE], self.place)

    def quote_result(self) -> Quote:
        return Quote(self.step, "result", (self.call.result or "")[:_LONGEST_QUOTE], self.place)


class Request(msgspec.Struct, eq=False, gc=False):
    """The task starts a run's first turn, and each reply starts another."""

    turn: int
    text: str
    asked_at: int | None = None
    """The step whose reply it is. None for the task."""


class StepView(msgspec.Struct, eq=False, gc=False):
    index: int
    text: str
    reply: str
    step: Step
    actions: list[Action]
    writes: list[Action]
    """Those of the actions that try to change something."""
    kind: Kind
    request: Request
