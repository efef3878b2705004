"""Spans to steps. Steps come from what models put out; their inputs only add what people and tools said."""

from __future__ import annotations

from collections import deque
from itertools import takewhile
from typing import NamedTuple

from oat._data.readers.content import holds_results
from oat._data.readers.format import NO_CONTENT, NO_ROOT, Origin
from oat._data.readers.jsontext import arguments, unwrapped
from oat._data.readers.messages import StepBuilder, content_of, is_item, is_turn, opened, role_of
from oat._data.readers.parts import result_text, text_of
from oat._data.readers.spans.span import Span
from oat._data.readers.spans.tree import SpanTree
from oat._data.readers.values import Json, first, identifier, mapping, string
from oat._data.runs import Call, Run, Step
from oat._errors import OatError

# How many calls back a tool span is matched.
_RECENT_CALLS = 200


def assemble(spans: list[Span], origin: Origin, run_id: object, metadata: Json) -> Run:
    spans = _in_order(spans)
    tree = SpanTree(spans)
    acting = tree.without_wrappers()
    for span in acting:
        span.agent = span.agent or next((above.agent for above in tree.ancestors(span) if above.agent), None)
    _recover_outputs([span for span in acting if span.kind == "model"], tree)
    assembler = _Assembler(origin)
    fullest = max(spans, key=lambda span: len(_conversation(span)), default=None)
    if any(span.kind == "model" and span.outputs for span in acting) or not (fullest and _has_turns(fullest)):
        for span in acting:
            known_steps = len(assembler.steps)
            assembler.model(span) if span.kind == "model" else assembler.tool(span)
            _name_span(assembler.steps[known_steps:], span)
    elif fullest:
        # With no model spans, an agent's span may hold the whole conversation.
        assembler.extend(_conversation(fullest))
        _name_span(assembler.steps, fullest)
    assembler.settle()
    if not assembler.recorded:
        raise OatError(NO_CONTENT)
    if any(span.kind == "model" and span.error is None and not tree.has_output(span) for span in acting):
        origin.note("some model calls were recorded without their content, so steps are missing")
    if any(span.is_input_cut or span.is_output_cut for span in acting):
        origin.note("some messages were cut short by a limit on the size of attributes")
    assembler.task = assembler.task or next((task for span in spans if (task := _task_of(span))), "")
    run = assembler.run(run_id, tools=next((span.tools for span in spans if span.tools), []), metadata=metadata)
    last_trace = (acting or spans)[-1].trace if spans else None
    if last_trace is not None:
        root = tree.root(last_trace)
        run.trace_id, run.span_id = last_trace, root.id if root else None
        if not tree.has_ended(last_trace):
            origin.note(NO_ROOT)
    # A lone agent has no name in other formats.
    if len({step.agent for step in run.steps}) == 1 and run.steps[0].agent:
        run.metadata["agent"] = run.steps[0].agent
        for step in run.steps:
            step.agent = None
    return run


def find_plain_tools(spans: list[Span], candidates: list[Span]) -> None:
    """Langfuse's integrations may record a tool as a plain span, which has the name that a model called."""
    plain = [span for span in candidates if span.kind == "other"]
    called = {string(call.name) for span in spans if plain and span.kind == "model" for call in span.calls()}
    parents = {span.parent for span in spans}
    for span in plain:
        if span.name in called and span.id not in parents:
            span.kind = "tool"
            span.take_tool_message()


def _recover_outputs(models: list[Span], tree: SpanTree) -> None:
    """A reply that was lost or cut is also in the input of the same agent's next model call."""
    following: dict[str | None, Span] = {}
    for span in reversed(models):
        later = following.get(span.agent)
        if later and span.error is None and (span.is_output_cut or not tree.has_output(span)):
            known = len(span.inputs)
            is_continued = known and not span.is_input_cut and later.inputs[known - 1 : known] == span.inputs[-1:]
            # The last of the inputs that were cut may be only half there.
            added = later.inputs[known : -1 if later.is_input_cut else None] if is_continued else []
            if reply := list(takewhile(is_turn, added)):
                span.outputs, span.is_output_cut = reply, False
        following[span.agent] = span


def _name_span(steps: list[Step], span: Span) -> None:
    if span.trace is not None:
        for step in steps:
            step.trace_id, step.span_id = span.trace, span.id


def _in_order(spans: list[Span]) -> list[Span]:
    """By time. Coarse clocks tie, and then the shorter history came first."""
    copies: dict[object, Span] = {}
    for span in spans:
        key = (span.trace, span.id) if span.id else span
        # Of a span that was exported twice, one copy may date from its start.
        copies[key] = max(span, copies.get(key, span), key=lambda copy: (copy.returned is not None, copy.end))
    unique = list(copies.values())
    if not all(span.start for span in unique if span.kind in ("model", "tool")):
        return unique
    return sorted(unique, key=lambda span: (span.start, span.end, span.kind == "tool", len(span.inputs)))


def _has_turns(span: Span) -> bool:
    return any(map(is_turn, span.outputs))


def _conversation(span: Span) -> list[Json]:
    """A graph's output state repeats its input."""
    return span.outputs if span.outputs and not is_turn(span.outputs[0]) else span.inputs + span.outputs


def _task_of(span: Span) -> str:
    if span.kind not in ("agent", "other"):
        return ""
    given = unwrapped(span.given)
    asked = next((content_of(message).text for message in span.inputs if role_of(message) == "user"), "")
    return asked or text_of(first(mapping(given), "task", "input", "prompt", "query", "question") or given or None)


class _Made(NamedTuple):
    step: Step
    call: Call
    id: str | None


class _Assembler(StepBuilder):
    def __init__(self, origin: Origin) -> None:
        super().__init__()
        self._origin = origin
        self._unclaimed: list[_Made] = []
        """Calls that no tool span has been matched with."""
        self._last: Span | None = None
        """The latest model span that gave a step."""
        self._latest: dict[str | None, Step] = {}
        self._hosts: set[int] = set()
        """Steps with no call of their own, whose code may have called tools."""
        self._inputs: list[Json] = []
        """Those of the latest model span, which a retry repeats."""
        self._tools: deque[tuple[Span, Call]] = deque(maxlen=_RECENT_CALLS)
        self._cut_steps: set[int] = set()
        """Steps whose calls may have lost their arguments to a limit on attributes."""

    def call(self, step: Step, name: object, given: object, call_id: object = None) -> Call:
        call = super().call(step, name, given, call_id)
        self._unclaimed.append(_Made(step, call, identifier(call_id)))
        del self._unclaimed[:-_RECENT_CALLS]
        return call

    def model(self, span: Span) -> None:
        inputs = [opened(message) for message in span.inputs]
        if self._last is None and not self.task and not self.context:
            self._opening(inputs, span)
        elif inputs != self._inputs and not (span.is_input_cut and len(inputs) <= len(self._inputs)):
            self._news(inputs, span)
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
            self.take(message, span.source, span.agent)
            self.continue_turn(self.steps[-1] if len(self.steps) > count or is_open else None)
        self.continue_turn(None)
        if self.steps:
            self._last, self._latest[span.agent] = span, self.steps[-1]
            if not self.steps[-1].calls:
                self._hosts.add(id(self.steps[-1]))
            if span.is_output_cut:
                self._cut_steps.add(id(self.steps[-1]))

    def tool(self, span: Span) -> None:
        call = self._recorded_already(span) or self._claim(span)
        if call is None:
            step = self._latest.get(span.agent)
            if step is None or (id(step) not in self._hosts and id(step) not in self._cut_steps):
                step = self.turn(span.source, span.agent)
            call = self.call(step, span.name, span.given)
            self._unclaimed.pop()
            self.recorded = self.recorded or span.given is not None or span.returned is not None
        self._tools.append((span, call))
        call.error = call.error or span.error is not None
        if span.returned is not None or span.error:
            call.result = span.error if span.returned is None else result_text(span.returned)

    def _recorded_already(self, span: Span) -> Call | None:
        """The call of a span that another instrumentation made of the same run of a tool."""
        for other, call in reversed(self._tools):
            if other.name != span.name or span.start >= other.end:
                continue
            if span.call_id is not None and other.call_id is not None:
                if span.call_id == other.call_id and arguments(span.given) == arguments(other.given):
                    return call
            elif (given := arguments(span.given)) == arguments(other.given):
                is_expected = any(
                    made.call.name == span.name and made.call.arguments == given for made in self._unclaimed
                )
                return None if is_expected or span.agent != other.agent else call
        return None

    def _claim(self, span: Span) -> Call | None:
        """By id where both have one; else by name, preferring the same agent and arguments, in the nearest step."""
        key, given = identifier(span.call_id), arguments(span.given)
        places = [n for n, made in enumerate(self._unclaimed) if key is not None and made.id == key]
        places = places or [n for n, made in enumerate(self._unclaimed) if made.call.name == span.name]
        if not places:
            return None
        last_step = self._unclaimed[places[-1]].step

        def fit(place: int) -> tuple[bool, ...]:
            step, call, _ = self._unclaimed[place]
            return call.name == span.name, step.agent == span.agent, call.arguments == given, step is last_step

        step, call, _ = self._unclaimed.pop(max(places, key=fit))
        if id(step) in self._cut_steps:
            call.name, call.arguments = span.name, given or call.arguments
        return call

    def _opening(self, inputs: list[Json], span: Span) -> None:
        """Turns before the last request of a person belong to other runs, or are examples."""
        asked = [
            n for n, message in enumerate(inputs) if role_of(message) == "user" and not content_of(message).results
        ]
        start = max((n + 1 for n in range(asked[-1]) if is_turn(inputs[n])), default=0) if asked else 0
        if start:
            self._origin.note("the first model call carries earlier turns, which are left out as they have no spans")
        for n, message in enumerate(inputs):
            role = role_of(message)
            is_known = role == "user" or is_turn(message) or (self.steps and (role or is_item(message)))
            if role in ("system", "instructions") or (n >= start and is_known):
                self.take(message, span.source, span.agent)

    def _news(self, inputs: list[Json], span: Span) -> None:
        """What follows the agent's last turn in a model's input."""
        start = max((n + 1 for n, message in enumerate(inputs) if is_turn(message)), default=0)
        # A conversation that starts afresh within a trace is a sub-agent's, and no person is speaking.
        is_spoken_to = start > 0 or not self.task or (self._last is not None and span.trace != self._last.trace)
        for message in inputs[start:]:
            role = role_of(message)
            is_data = role == "tool" and message.get("content") is not None and not holds_results(message["content"])
            text, _, _, results = (result_text(message["content"]), "", [], []) if is_data else content_of(message)
            for result in results:
                if self._is_due(result.id, message):
                    self.result(result.text, result.id, error=result.error, name=result.name)
            if is_item(message) or (role == "tool" and not results):
                self._tool_message(message, text if start else "", span)
            elif role == "user" and not self.task:
                self.user(text)
            elif is_spoken_to and (role == "user" or (role == "system" and start)):
                self.reply(text, self._latest.get(span.agent))

    def _tool_message(self, message: Json, text: str, span: Span) -> None:
        if self._is_due(first(message, "tool_call_id", "call_id"), message):
            self.take(message, span.source)
        elif self.steps and not self.steps[-1].calls and not isinstance(message.get("content"), dict):
            # What came of code that the model wrote.
            self.reply(text)

    def _is_due(self, call_id: object, message: Json) -> bool:
        """Whether a result in a model's input is one that no tool span has given."""
        if call_id is not None:
            return self.awaits(call_id)
        # Langfuse lists tool definitions as messages of the role `tool`.
        is_definition = "function" in mapping(message.get("content"))
        return not is_definition and any(call.result is None for step in self.steps[-1:] for call in step.calls)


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
