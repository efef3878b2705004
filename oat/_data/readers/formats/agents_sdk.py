"""Traces and spans as the OpenAI Agents SDK exports them. A trace is a run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.spans.assembly import assemble
from oat._data.readers.spans.span import Kind, Span, nanoseconds
from oat._data.readers.values import Json, dig, first, identifier, mapping, objects, string, word
from oat._data.runs import Run

_KINDS: dict[str, Kind] = {"generation": "model", "response": "model", "function": "tool", "agent": "agent"}


def detect(record: Json) -> bool:
    return any(
        "span_data" in item or item.get("object") == "trace" for item in (record, *objects(record.get("data"))[:1])
    )


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    traces: dict[str | None, Json] = {}
    # The exporter posts its items in batches, under `data`.
    for source, item in enumerate(item for record in records for item in objects(record.get("data")) or [record]):
        trace_id = identifier(first(item, "trace_id", "id"))
        trace = traces.setdefault(trace_id, {"id": trace_id, "spans": []})
        if "span_data" in item:
            trace["spans"].append((source, item))
        else:
            trace["metadata"] = mapping(item.get("metadata"))
            trace["session_id"] = item.get("group_id")
    return (trace for trace in traces.values() if trace["spans"])


def read(trace: Json, origin: Origin) -> Run:
    spans = [_span(item, source, trace["id"]) for source, item in trace["spans"]]
    blank = [span for span in spans if span.kind == "model" and not span.outputs and span.error is None]
    if blank:
        origin.note(
            "the SDK's response spans hold no messages, so the task and the agent's words are missing: "
            "export each span's `input` and `response` as well"
        )
        for span in blank:
            # Each still marks a turn, which the calls that follow belong to.
            span.outputs = [{"role": "assistant", "content": None}]
        for span, (_, item) in zip(spans, trace["spans"], strict=True):
            _as_handoff(span, mapping(item["span_data"]))
    metadata = mapping(trace.get("metadata")) | ({"session_id": trace["session_id"]} if trace.get("session_id") else {})
    return assemble(spans, origin, trace["id"], metadata)


def _span(item: Json, source: int, trace_id: str | None) -> Span:
    data = mapping(item["span_data"])
    kind = _KINDS.get(word(data.get("type")), "other")
    error = item.get("error")
    span = Span(
        source=source,
        id=identifier(first(item, "id", "span_id")),
        trace=trace_id,
        parent=identifier(item.get("parent_id")),
        start=nanoseconds(item.get("started_at")),
        end=nanoseconds(item.get("ended_at")),
        kind=kind,
        name=string(data.get("name")),
        agent=identifier(data.get("name")) if kind == "agent" else None,
        tools=objects(data.get("tools")),
        error=string(dig(error, "data", "error") or dig(error, "message") or error) if error else None,
    )
    if kind in ("model", "tool"):
        span.given, span.returned = unwrapped(data.get("input")), first(data, "output", "response")
    if kind == "tool":
        span.take_tool_message()
    return span.take_payloads()


def _as_handoff(span: Span, data: Json) -> None:
    """The model hands off by calling a tool, which the SDK names after the other agent."""
    if data.get("type") == "handoff":
        span.kind, span.given, span.returned = "tool", {}, ""
        span.name = "transfer_to_" + re.sub(r"[^a-z0-9]", "_", word(data.get("to_agent")))


FORMAT = Format("openai-agents", detect, read, split, is_log=True)
