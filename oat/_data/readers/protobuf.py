"""OTLP in its binary form: the body of a request, or the file of a collector's exporter with `format: proto`."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from oat._data.readers.values import Json
from oat._errors import OatError

PROTOBUF_ENDINGS = (".pb", ".binpb")
_LENGTH_BYTES = 4
# Field 1 with its length, then field 1 or 2. A collector puts each request's length before it.
_REQUEST_START = re.compile(rb"(?:[\0-\x08]...)?\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]", re.DOTALL)
# The tag of field 2 comes early in every request, and is a control character that JSON cannot hold.
_SECOND_FIELD = b"\x12"
_SEARCHED_BYTES = 1024


def is_otlp(head: bytes) -> bool:
    """Whether a file that starts with these bytes is OTLP protobuf."""
    return _REQUEST_START.match(head) is not None and _SECOND_FIELD in head[:_SEARCHED_BYTES]


def file_requests(data: bytes) -> Iterator[Json | OatError]:
    """Each request in a file as JSON, or an OatError in its place."""
    return map(_request, [data] if data.startswith(b"\n") else _length_prefixed(data))


def spans_in(request: Any) -> Iterator[Json]:
    """The spans of a parsed request, each with its resource. `MessageToDict` would take ten times as long."""
    for of_resource in request.resource_spans:
        resource = {"attributes": _attributes(of_resource.resource.attributes)}
        for span in (span for of_scope in of_resource.scope_spans for span in of_scope.spans):
            record = _record(span, resource) | {
                "parentSpanId": span.parent_span_id.hex(),
                "name": span.name,
                "startTimeUnixNano": span.start_time_unix_nano,
                "endTimeUnixNano": span.end_time_unix_nano,
                "flags": span.flags,
                "events": [{"name": event.name, "attributes": _attributes(event.attributes)} for event in span.events],
            }
            if span.HasField("status"):
                record["status"] = {"code": span.status.code, "message": span.status.message}
            yield record


def logs_in(request: Any) -> Iterator[Json]:
    """The log records of a parsed request, each with its resource."""
    for of_resource in request.resource_logs:
        resource = {"attributes": _attributes(of_resource.resource.attributes)}
        for log in (log for of_scope in of_resource.scope_logs for log in of_scope.log_records):
            time = log.time_unix_nano or log.observed_time_unix_nano
            yield _record(log, resource) | {"eventName": log.event_name, "body": _value(log.body), "timeUnixNano": time}


def _request(body: bytes) -> Json | OatError:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    records = None
    # Nothing in a request says which signal it holds, but only the right reading gives its records an id.
    for signal, records_in in ((TracesData, spans_in), (LogsData, logs_in)):
        with suppress(DecodeError):
            if records := [record for record in records_in(signal.FromString(body)) if record["spanId"]]:
                break
    if records is None:
        return OatError("the OTLP protobuf is damaged or cut off. Export it again.")
    return {"resourceSpans": records}


def _record(message: Any, resource: Json) -> Json:
    return {
        "traceId": message.trace_id.hex(),
        "spanId": message.span_id.hex(),
        "resource": resource,
        "attributes": _attributes(message.attributes),
        "droppedAttributesCount": message.dropped_attributes_count,
    }


def _attributes(pairs: Iterable[Any]) -> Json:
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    """What OTLP's JSON would hold, without its wrapping."""
    kind = value.WhichOneof("value")
    inner = kind and getattr(value, kind)
    if kind == "array_value":
        return [_value(item) for item in inner.values]
    if kind == "kvlist_value":
        return _attributes(inner.values)
    if kind == "bytes_value":
        return base64.b64encode(inner).decode()
    return None if kind == "double_value" and not math.isfinite(inner) else inner


def _length_prefixed(data: bytes) -> Iterator[bytes]:
    end = 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start])
        if end > start:
            yield data[start:end]
