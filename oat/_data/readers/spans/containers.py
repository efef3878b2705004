"""The envelopes that spans come in: OTLP, Tempo, Jaeger, flat and SDK dumps, and Phoenix's exports."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from oat._data.readers.jsontext import unquoted, unwrapped
from oat._data.readers.outcomes import number
from oat._data.readers.spans.ids import SPAN_ID_BYTES, TRACE_ID_BYTES, hex_id
from oat._data.readers.spans.span import Span, is_pause, nanoseconds
from oat._data.readers.values import Json, dig, first, identifier, items, mapping, objects, present, string, word

_ENVELOPES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_LEVELS = (
    *_ENVELOPES,
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs"),
    *("spans", "logRecords", "log_records", "data", "trace", "traces", "result"),
)
_SPAN_ID = ("spanId", "spanID", "span_id", "context.span_id")
_TRACE_ID = ("traceId", "traceID", "trace_id", "context.trace_id")
_SESSION_KEYS = ("gen_ai.conversation.id", "session.id", "langfuse.session.id", "ai.telemetry.metadata.sessionId")
_ERROR_KEYS = ("otel.status_code", "error.type", "error", "langfuse.observation.level")
_DEEPEST_KEY = 12
# The bit of a span's `flags` that says its parent is in another process.
_REMOTE_PARENT = 0x200


class Recorded(msgspec.Struct):
    """A span whose meaning is still in its attributes."""

    span: Span
    attributes: Json
    """The attributes by dotted key, however they were nested."""
    events: list[tuple[str, Json]]
    is_log: bool
    """A log record, whose one event belongs to the span with the same id."""
    written_trace_id: str | None
    """The trace's id as the file spells it, which names the run."""
    resource: Json
    """The attributes of the process that made the span."""
    has_dropped_attributes: bool


def holds_spans(record: Json) -> bool:
    if any(key in record for key in _ENVELOPES):
        return True
    # Cheap, as every line of every file is asked.
    could = any(key in record for key in (*_SPAN_ID, "context", "spans", "data", "trace", "traces", "result"))
    return could and next(span_records(record), None) is not None


def recorded_spans(records: list[Json]) -> list[Recorded]:
    """List each span once, with its logs. Exporters repeat batches, and some also send a span as it starts."""
    found = [recorded_span(raw, source) for source, raw in enumerate(span for r in records for span in span_records(r))]
    spans: dict[tuple[str | None, str | None], Recorded] = {}
    for one in (one for one in found if not one.is_log):
        key = one.span.trace, one.span.id
        spans[key] = max(spans[key], one, key=_completeness) if key in spans else one
    logs = {
        (log.span.trace, log.span.id, log.span.start or log.span.source, string(log.events)): log
        for log in found
        if log.is_log
    }
    for log in sorted(logs.values(), key=lambda log: log.span.start):
        owner = spans.setdefault((log.span.trace, log.span.id), log)
        if owner is not log:
            owner.events += log.events
    return list(spans.values())


def _completeness(recorded: Recorded) -> tuple[int, bool]:
    return len(recorded.attributes) + len(recorded.events), recorded.span.end > 0


def span_records(record: Json, depth: int = 0) -> Iterator[Json]:
    """The spans and log records in an envelope, each with its resource."""
    has_id = first(record, *_SPAN_ID) or dig(record, "context", "span_id")
    if (
        has_id
        and "messages" not in record
        and any(key in record for key in ("name", "operationName", "attributes", "body"))
    ):
        yield record
    elif depth < _DEEPEST_KEY:
        for level in _LEVELS:
            for inner in objects(items(record.get(level)) or [record.get(level)]):
                for span in span_records(inner, depth + 1):
                    yield {"resource": record["resource"], **span} if "resource" in record else span


def ids_of(raw: Json) -> tuple[str | None, str | None, str | None]:
    """The ids of a span's trace, of the span and of its parent."""
    own = first(raw, *_SPAN_ID) or dig(raw, "context", "span_id")
    named = first(raw, "parentSpanId", "parent_span_id", "parent_id") or dig(raw, "parent", "span_id")
    named = named or next((reference.get("spanID") for reference in objects(raw.get("references"))), None)
    parent = hex_id(named, SPAN_ID_BYTES)
    # Some exporters give a root a parent of zeros.
    parent = parent if parent and parent.strip("0") else None
    return hex_id(_written_trace_id(raw), TRACE_ID_BYTES), hex_id(own, SPAN_ID_BYTES), parent


def _written_trace_id(raw: Json) -> object:
    return first(raw, *_TRACE_ID) or dig(raw, "context", "trace_id")


def session_named_by(raw: Json) -> str | None:
    """The session of one span, for a receiver that has no need of the rest yet."""
    return _session(_attributes_of(raw), _attributes(dig(raw, "resource", "attributes")))


def session_of(spans: list[Recorded]) -> str | None:
    return next(filter(None, (_session(one.attributes, one.resource) for one in spans)), None)


def _session(attributes: Json, resource: Json) -> str | None:
    named = first(attributes, *_SESSION_KEYS) or resource.get("mlflow.trace.session")
    return identifier(unquoted(named)) if named else None


def _attributes_of(raw: Json) -> Json:
    given = _attributes(raw.get("attributes"))
    if not given:  # A data frame has a column for each attribute.
        columns = {key.removeprefix("attributes."): raw[key] for key in raw if key.startswith("attributes.")}
        given = columns | _attributes(raw.get("tags"))
    attributes = _flat(given)
    if "mlflow.spanType" in attributes or "mlflow.traceRequestId" in attributes:
        # MLflow writes every attribute as JSON.
        attributes = {key: unquoted(value) for key, value in attributes.items() if value != "null"}
    if raw.get("span_kind"):
        attributes.setdefault("openinference.span.kind", raw["span_kind"])
    return attributes


def recorded_span(raw: Json, source: int) -> Recorded:
    attributes = _attributes_of(raw)
    listed = first(raw, "events", "span_events", "logs")
    events = [_event(event) for event in objects(unwrapped(listed))] if listed else []
    is_log = "body" in raw or "eventName" in raw or "event_name" in raw
    times = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time", "timeUnixNano", "time_unix_nano")
    (trace, own, parent), flags = ids_of(raw), raw.get("flags")
    span = Span(
        source=source,
        id=own,
        trace=trace,
        parent=parent,
        has_remote_parent=isinstance(flags, int) and bool(flags & _REMOTE_PARENT),
        name=string(first(raw, "name", "operationName")),
        start=nanoseconds(first(raw, *times, "observedTimeUnixNano", "timestamp")),
        end=nanoseconds(first(raw, "endTimeUnixNano", "end_time_unix_nano", "endTime", "end_time")),
        error=_error(raw, attributes, events),
    )
    if isinstance(raw.get("duration"), int) and "operationName" in raw:
        span.end = span.start + raw["duration"] * 1000
    resource = _attributes(dig(raw, "resource", "attributes"))
    dropped = number(first(raw, "droppedAttributesCount", "dropped_attributes_count", "dropped_attributes"))
    events = [_event(raw)] if is_log else events
    return Recorded(span, attributes, events, is_log, identifier(_written_trace_id(raw)), resource, bool(dropped))


def _error(raw: Json, attributes: Json, events: list[tuple[str, Json]]) -> str | None:
    if not events and raw.keys().isdisjoint(("status", "status_code")) and attributes.keys().isdisjoint(_ERROR_KEYS):
        return None
    status = mapping(raw.get("status"))
    code = (
        first(status, "code", "status_code")
        or first(raw, "status_code", "status")
        or attributes.get("otel.status_code")
    )
    exceptions = [fields for name, fields in events if name == "exception"]
    is_flagged = attributes.get("error.type") or attributes.get("error") is True
    is_flagged = is_flagged or attributes.get("langfuse.observation.level") == "ERROR"
    if not (code == 2 or word(code).endswith("error") or is_flagged or exceptions):
        return None
    types = [string(attributes.get("error.type")), *(string(fields.get("exception.type")) for fields in exceptions)]
    if pause := next(filter(is_pause, types), None):
        return pause
    said = first(status, "message", "description") or raw.get("status_message")
    said = said or attributes.get("langfuse.observation.status_message")
    return string(said or next((first(fields, "exception.message") for fields in exceptions), None))


def _event(event: Json) -> tuple[str, Json]:
    fields = _attributes(first(event, "attributes", "fields"))
    body = mapping(unwrapped(_value(event.get("body")) or first(fields, "gen_ai.event.content", "event.body")))
    name = first(event, "name", "eventName", "event_name") or first(fields, "event.name", "event")
    return string(name), fields | body


def _attributes(given: Any) -> Json:
    if isinstance(given, dict):
        return given
    given = unwrapped(given)
    if isinstance(given, list):
        return {string(pair.get("key")): _value(pair.get("value")) for pair in objects(given)}
    return mapping(given)


def _value(value: Any) -> Any:
    """An OTLP value without its wrapping."""
    if isinstance(value, dict) and isinstance(value.get("stringValue"), str):
        return value["stringValue"]
    if isinstance(value, dict) and len(value) > 1 and all(key.lower().endswith("value") for key in value):
        # Phoenix writes every kind of value, and null for those that it is not.
        value = present(value, *value)
    if not isinstance(value, dict) or len(value) != 1:
        return None if value == {} else value
    ((kind, inner),) = value.items()
    kind = kind.replace("_", "").lower()
    if kind == "arrayvalue":
        return [_value(item) for item in items(dig(inner, "values"))]
    if kind == "kvlistvalue":
        return _attributes(items(dig(inner, "values")))
    if kind == "intvalue":
        return int(inner) if re.fullmatch(r"-?[0-9]{1,20}", string(inner)) else inner
    return inner if kind in ("stringvalue", "doublevalue", "boolvalue", "bytesvalue") else value


def _flat(attributes: Json, prefix: str = "") -> Json:
    """Every value under its dotted key. A nested one also stays whole, since it may be a payload."""
    flat = {}
    for key, value in attributes.items():
        path = prefix + key
        if value is None:
            continue
        flat[path] = value
        if isinstance(value, str):
            if path not in ("llm.input_messages", "llm.output_messages"):
                continue
            value = unwrapped(value)
        if isinstance(value, list) and path.startswith("llm."):
            value = {str(index): item for index, item in enumerate(value)}
        if isinstance(value, dict) and path.count(".") < _DEEPEST_KEY:
            flat |= _flat(value, f"{path}.")
    return flat
