"""Real runs as OTLP spans, in as many distinct copies as a benchmark needs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, Literal

from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from oat._data.runs import Call, Run, Step

Convention = Literal["GenAI", "OpenInference"]
CONVENTIONS: tuple[Convention, ...] = ("GenAI", "OpenInference")
Message = dict[str, Any]

# It starts each trace id and ends each text, so that replacing it makes a copy that no cache has seen.
_MARK = "@copy-@@"
_START_NANOSECONDS = 1_780_000_000 * 10**9
_SPANS_A_REQUEST = 512  # The default of the SDK's exporter.
_BYTES_A_REQUEST = 32 << 20  # Half of the server's limit, which 512 spans of long runs can pass.


def trace_of(run: Run, number: int, convention: Convention) -> list[Span]:
    """In the order in which they end. As in production, each model call repeats the conversation so far."""
    history: list[Message] = [{"role": "system", "text": run.context}, {"role": "user", "text": f"{run.task} {_MARK}"}]
    activity = []
    for step in run.steps:
        calls = {f"call-{len(history)}-{place}": call for place, call in enumerate(step.calls)}
        turn = {"role": "assistant", "text": step.text and f"{step.text} {_MARK}", "calls": calls}
        activity.append(_model_call(history, turn, convention))
        activity += [_tool_call(call_id, call, convention) for call_id, call in calls.items()]
        history += [turn, *_answers(step, calls)]
    root_kind = (
        {"gen_ai.operation.name": "invoke_agent"} if convention == "GenAI" else {"openinference.span.kind": "AGENT"}
    )
    activity.append(root_kind | {"task_id": run.task_id or ""})
    spans = []
    for place, attributes in enumerate(activity, 1):
        is_root = place == len(activity)
        span = Span(
            trace_id=_MARK.encode() + number.to_bytes(8),
            span_id=place.to_bytes(8),
            parent_span_id=b"" if is_root else len(activity).to_bytes(8),
            name="span",
            start_time_unix_nano=_START_NANOSECONDS + (0 if is_root else 10 * place),
            end_time_unix_nano=_START_NANOSECONDS + 10 * place + 5,
        )
        for key, text in attributes.items():
            span.attributes.add(key=key).value.string_value = text
        spans.append(span)
    return spans


def request_of(spans: list[Span]) -> bytes:
    request = TracesData()
    request.resource_spans.add().scope_spans.add().spans.extend(spans)
    return bytes(request.SerializeToString())


def requests_of(spans: list[Span]) -> list[bytes]:
    """The batches that an exporter would send."""
    batches: list[list[Span]] = [[]]
    size = 0
    for span in spans:
        if len(batches[-1]) == _SPANS_A_REQUEST or size > _BYTES_A_REQUEST:
            batches.append([])
            size = 0
        batches[-1].append(span)
        size += span.ByteSize()
    return list(map(request_of, batches))


def copy_of(request: bytes, copy: int) -> bytes:
    return request.replace(_MARK.encode(), f"{copy:0{len(_MARK)}}".encode())


def _answers(step: Step, calls: dict[str, Call]) -> Iterator[Message]:
    for call_id, call in calls.items():
        yield {"role": "tool", "text": call.result or "", "id": call_id}
    if step.reply:
        yield {"role": "user", "text": f"{step.reply} {_MARK}"}


def _tool_call(call_id: str, call: Call, convention: Convention) -> dict[str, str]:
    values = call.name, call_id, json.dumps(call.arguments), call.result or ""
    if convention == "GenAI":
        keys = (f"gen_ai.tool.{key}" for key in ("name", "call.id", "call.arguments", "call.result"))
        return {"gen_ai.operation.name": "execute_tool", **dict(zip(keys, values, strict=True))}
    attributes = zip(("tool.name", "tool.id", "input.value", "output.value"), values, strict=True)
    return {"openinference.span.kind": "TOOL", **dict(attributes)}


def _model_call(history: list[Message], turn: Message, convention: Convention) -> dict[str, str]:
    if convention == "GenAI":
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(list(map(_with_parts, history))),
            "gen_ai.output.messages": json.dumps([_with_parts(turn)]),
        }
    attributes = {"openinference.span.kind": "LLM"}
    for side, messages in (("input", history), ("output", [turn])):
        for place, message in enumerate(messages):
            attributes |= {f"llm.{side}_messages.{place}.message.{key}": text for key, text in _flat(message) if text}
    return attributes


def _with_parts(message: Message) -> Message:
    if message["role"] == "tool":
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": message["id"], "response": message["text"]}],
        }
    parts = [{"type": "text", "content": message["text"]}] if message["text"] else []
    for call_id, call in message.get("calls", {}).items():
        parts.append({"type": "tool_call", "id": call_id, "name": call.name, "arguments": call.arguments})
    return {"role": message["role"], "parts": parts}


def _flat(message: Message) -> Iterator[tuple[str, str]]:
    yield from (("role", message["role"]), ("content", message["text"]), ("tool_call_id", message.get("id", "")))
    for place, (call_id, call) in enumerate(message.get("calls", {}).items()):
        prefix = f"tool_calls.{place}.tool_call"
        yield f"{prefix}.id", call_id
        yield f"{prefix}.function.name", call.name
        yield f"{prefix}.function.arguments", json.dumps(call.arguments)
