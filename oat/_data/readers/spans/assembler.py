"""Turning model and tool spans into steps. A model's output makes a step, and its input adds what others said."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from oat._data.readers.builder import StepBuilder
from oat._data.readers.content import holds_results
from oat._data.readers.format import Origin
from oat._data.readers.jsontext import arguments
from oat._data.readers.messages import content_of, is_item, is_turn, opened, role_of
from oat._data.readers.parts import result_text
from oat._data.readers.spans.span import Span
from oat._data.readers.values import Json, first, identifier, mapping, string
from oat._data.runs import Call, Step

EARLIER_TURNS = "the first model call carries earlier turns, which are left out as they have no spans"
# How many calls back a tool span is matched.
_RECENT_CALLS = 200


class _PlacedCall(NamedTuple):
    step: Step
    call: Call
    id: str | None


class Assembler(StepBuilder):
    def __init__(self, origin: Origin) -> None:
        super().__init__()
        self._origin = origin
        self._unmatched: list[_PlacedCall] = []
        """The calls that no tool span has been matched with yet."""
        self._unanswered_calls: list[Call] = []
        self._last: Span | None = None
        """The latest model span that gave a step."""
        self._latest: dict[str | None, Step] = {}
        self._code_steps: set[int] = set()
        """Steps with no call of their own, whose code may have called tools."""
        self._inputs: list[Json] = []
        """The input of the latest model span, which a retry repeats."""
        self._tools: deque[tuple[Span, Call]] = deque(maxlen=_RECENT_CALLS)
        self._cut_steps: set[int] = set()
        """Steps whose calls may have lost their arguments to a limit on attributes."""

    def call(self, step: Step, name: object, given: object, call_id: object = None) -> Call:
        call = super().call(step, name, given, call_id)
        self._unanswered_calls.append(call)
        self._unmatched.append(_PlacedCall(step, call, identifier(call_id)))
        del self._unmatched[:-_RECENT_CALLS]
        return call

    def model(self, span: Span) -> None:
        inputs = span.inputs
        if self._last is None and not self.task and not self.context:
            self._take_first_input(list(map(opened, inputs)), span)
        elif inputs != self._inputs and not (span.is_input_cut and len(inputs) <= len(self._inputs)):
            self._take_new_input(inputs, span)
        self._inputs = inputs
        self._outputs(span)

    def _outputs(self, span: Span) -> None:
        outputs = [message for message in map(opened, span.outputs) if is_turn(message) or is_item(message)]
        last, count = self._last, len(self.steps)
        if not outputs or (last and _is_same_model_call(span, last)):
            return
        # One reply may be spread over several messages, or over spans that follow on with no new input.
        follows_on = last and not span.inputs and 0 < span.start <= last.end and span.parent == last.parent
        is_open = follows_on and not any(call.result is not None for call in self.steps[-1].calls)
        self.continue_turn(self.steps[-1] if is_open else None)
        for message in outputs:
            self.take_any(message, span.source, span.agent)
            self.continue_turn(self.steps[-1] if len(self.steps) > count or is_open else None)
        self.continue_turn(None)
        if self.steps:
            self._last, self._latest[span.agent] = span, self.steps[-1]
            if not self.steps[-1].calls:
                self._code_steps.add(id(self.steps[-1]))
            if span.is_output_cut:
                self._cut_steps.add(id(self.steps[-1]))

    def tool(self, span: Span) -> None:
        call = self._recorded_already(span) or self._match(span)
        if call is None:
            step = self._latest.get(span.agent)
            if step is None or (id(step) not in self._code_steps and id(step) not in self._cut_steps):
                step = self.turn(span.source, span.agent)
            call = self.call(step, span.name, span.given)
            self._unmatched.pop()
            self.recorded = self.recorded or span.given is not None or span.returned is not None
        self._tools.append((span, call))
        call.error = call.error or span.error is not None
        if span.returned is not None or span.error:
            call.result = span.error if span.returned is None else result_text(span.returned)

    def _recorded_already(self, span: Span) -> Call | None:
        """Find the call, if another instrumentation has already recorded this run of the tool."""
        for other, call in reversed(self._tools):
            if other.name != span.name or span.start >= other.end:
                continue
            if span.call_id is not None and other.call_id is not None:
                if span.call_id == other.call_id and arguments(span.given) == arguments(other.given):
                    return call
            elif (given := arguments(span.given)) == arguments(other.given):
                is_expected = any(
                    made.call.name == span.name and made.call.arguments == given for made in self._unmatched
                )
                return None if is_expected or span.agent != other.agent else call
        return None

    def _match(self, span: Span) -> Call | None:
        """Find the span's call by id, or else by name, preferring the same agent and arguments, and a late step."""
        key, given = identifier(span.call_id), arguments(span.given)
        places = [n for n, made in enumerate(self._unmatched) if key is not None and made.id == key]
        places = places or [n for n, made in enumerate(self._unmatched) if made.call.name == span.name]
        if not places:
            return None
        last_step = self._unmatched[places[-1]].step

        def fit(place: int) -> tuple[bool, ...]:
            step, call, _ = self._unmatched[place]
            return call.name == span.name, step.agent == span.agent, call.arguments == given, step is last_step

        step, call, _ = self._unmatched.pop(max(places, key=fit))
        if id(step) in self._cut_steps:
            call.name, call.arguments = span.name, given or call.arguments
        return call

    def _take_first_input(self, inputs: list[Json], span: Span) -> None:
        """Take the prompt and the task. Turns before the user's last request belong to other runs, or are examples."""
        asked = [
            n for n, message in enumerate(inputs) if role_of(message) == "user" and not content_of(message).results
        ]
        start = _after_last_turn(inputs[: asked[-1]]) if asked else 0
        if start:
            self._origin.note(EARLIER_TURNS)
        for n, message in enumerate(inputs):
            role = role_of(message)
            is_known = role == "user" or is_turn(message) or (self.steps and (role or is_item(message)))
            if role in ("system", "instructions") or (n >= start and is_known):
                self.take_any(message, span.source, span.agent)

    def _take_new_input(self, inputs: list[Json], span: Span) -> None:
        """Take the messages that follow the agent's last turn in a model's input."""
        start = _after_last_turn(inputs)
        # A conversation that starts afresh within a trace is a sub-agent's, and no person is speaking.
        is_spoken_to = start > 0 or not self.task or (self._last is not None and span.trace != self._last.trace)
        self._unanswered_calls = [call for call in self._unanswered_calls if call.result is None]
        has_all_results = not self._unanswered_calls and self.steps and self.steps[-1].calls
        for message in map(opened, inputs[start:]):
            role = role_of(message)
            if role == "tool" and has_all_results:
                continue
            is_data = role == "tool" and message.get("content") is not None and not holds_results(message["content"])
            text, _, _, results = (result_text(message["content"]), "", [], []) if is_data else content_of(message)
            for result in results:
                if self._is_awaited(result.id, message):
                    self.result(result.text, result.id, error=result.error, name=result.name)
            if is_item(message) or (role == "tool" and not results):
                self._tool_message(message, text if start else "", span)
            elif role == "user" and not self.task:
                self.user(text)
            elif is_spoken_to and (role == "user" or (role == "system" and start)):
                self.reply(text, self._latest.get(span.agent))

    def _tool_message(self, message: Json, text: str, span: Span) -> None:
        if self._is_awaited(first(message, "tool_call_id", "call_id"), message):
            self.take_any(message, span.source)
        elif self.steps and not self.steps[-1].calls and not isinstance(message.get("content"), dict):
            # What came of code that the model wrote.
            self.reply(text)

    def _is_awaited(self, call_id: object, message: Json) -> bool:
        """Whether a result in a model's input is one that no tool span has given."""
        if call_id is not None:
            return self.awaits(call_id)
        # Langfuse lists tool definitions as messages of the role `tool`.
        is_definition = "function" in mapping(message.get("content"))
        return not is_definition and any(call.result is None for step in self.steps[-1:] for call in step.calls)


def _after_last_turn(messages: list[Json]) -> int:
    return next((n for n in range(len(messages), 0, -1) if is_turn(opened(messages[n - 1]))), 0)


def _is_same_model_call(span: Span, earlier: Span) -> bool:
    """Whether two instrumentations recorded one call side by side. They may differ on the system prompt."""
    if span.start >= earlier.end or _said(span.outputs) != _said(earlier.outputs):
        return False
    call_ids = [call.id for call in span.calls()]
    if any(call_ids) and call_ids == [call.id for call in earlier.calls()]:
        return True
    lengths = {sum(role_of(message) != "system" for message in one.inputs) for one in (span, earlier)}
    return span.agent == earlier.agent and len(lengths) == 1


def _said(messages: list[Json]) -> str:
    builder = StepBuilder()
    builder.extend(message for message in map(opened, messages) if is_turn(message))
    return string([[step.text, step.calls] for step in builder.steps])
