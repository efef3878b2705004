"""Making a run of spans: ordering them, dropping duplicates, and noting what the user should know."""

from __future__ import annotations

from itertools import takewhile

from oat._data.readers.format import NO_CONTENT, NO_ROOT, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import content_of, is_turn, role_of
from oat._data.readers.parts import text_of
from oat._data.readers.spans.assembler import Assembler
from oat._data.readers.spans.span import Span, is_pause
from oat._data.readers.spans.tree import SpanTree
from oat._data.readers.values import Json, first, mapping, string
from oat._data.runs import Run, Step
from oat._errors import OatError


def assemble(spans: list[Span], origin: Origin, run_id: object, metadata: Json) -> Run:
    spans = _in_order(spans)
    tree = SpanTree(spans)
    # A tool that paused has not run yet, and gets another span when it does.
    acting = [span for span in tree.without_wrappers() if not (span.kind == "tool" and is_pause(span.error))]
    for span in acting:
        span.agent = span.agent or next((above.agent for above in tree.ancestors(span) if above.agent), None)
    _recover_outputs([span for span in acting if span.kind == "model"], tree)
    assembler = Assembler(origin)
    has_replies = any(span.kind == "model" and span.outputs for span in acting)
    fullest = None if has_replies else max(spans, key=lambda span: len(_conversation(span)), default=None)
    if fullest and any(map(is_turn, fullest.outputs)):
        # With no model spans, an agent's span may hold the whole conversation.
        assembler.extend(_conversation(fullest))
        _set_span_ids(assembler.steps, fullest)
    else:
        for span in acting:
            known_steps = len(assembler.steps)
            assembler.model(span) if span.kind == "model" else assembler.tool(span)
            _set_span_ids(assembler.steps[known_steps:], span)
    assembler.settle()
    has_crashed_at_once = not assembler.steps and any(span.error is not None for span in spans)
    if not (assembler.recorded or has_crashed_at_once):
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


def _set_span_ids(steps: list[Step], span: Span) -> None:
    if span.trace is not None:
        for step in steps:
            step.trace_id, step.span_id = span.trace, span.id


def _in_order(spans: list[Span]) -> list[Span]:
    """Sort by time, without duplicates. Where a coarse clock ties, the shorter history came first."""
    copies: dict[object, Span] = {}
    for span in spans:
        key = (span.trace, span.id) if span.id else span
        # Of a span that was exported twice, one copy may date from its start.
        other = copies.get(key)
        copies[key] = max(span, other, key=lambda copy: (copy.returned is not None, copy.end)) if other else span
    unique = list(copies.values())
    if not all(span.start for span in unique if span.kind in ("model", "tool")):
        return unique
    return sorted(unique, key=lambda span: (span.start, span.end, span.kind == "tool", len(span.inputs)))


def _conversation(span: Span) -> list[Json]:
    """A graph's output state repeats its input."""
    return span.outputs if span.outputs and not is_turn(span.outputs[0]) else span.inputs + span.outputs


def _task_of(span: Span) -> str:
    if span.kind not in ("agent", "other"):
        return ""
    given = unwrapped(span.given)
    asked = next((content_of(message).text for message in span.inputs if role_of(message) == "user"), "")
    return asked or text_of(first(mapping(given), "task", "input", "prompt", "query", "question") or given or None)
