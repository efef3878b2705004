"""The messages of OTLP/HTTP, in protobuf and in JSON."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from google.protobuf import json_format, message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from oat._apps.serve.bodies import RequestError
from oat._apps.serve.gathering import MAX_TRACE_MB, Span
from oat._data.readers import protobuf
from oat._data.readers.jsontext import loads
from oat._data.readers.spans.containers import ids_of, session_named_by, span_records
from oat._data.readers.values import Json
from oat._errors import OatError

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

_IDS = re.compile("(?!0+ )[0-9a-f]{32} (?!0+$)[0-9a-f]{16}")
# Each span is stored with its resource, so it grows.
_MOST_GROWTH = 4
_REJECTIONS = {
    "invalid": "had no valid trace id, span id or name",
    "late": "came after the rest of their trace had left the store (see --max-store-mb)",
    "oversized": f"took their trace over {MAX_TRACE_MB} MB",
}


class Signal(NamedTuple):
    """Traces or logs."""

    request: Any
    response: Any
    records_in: Callable[[Any], Iterator[Json]]
    levels: tuple[str, str, str]
    """The keys that lead from a request in JSON to its records."""
    rejected_field: str


TRACES = Signal(
    trace_service_pb2.ExportTraceServiceRequest,
    trace_service_pb2.ExportTraceServiceResponse,
    protobuf.spans_in,
    ("resourceSpans", "scopeSpans", "spans"),
    "rejected_spans",
)
LOGS = Signal(
    logs_service_pb2.ExportLogsServiceRequest,
    logs_service_pb2.ExportLogsServiceResponse,
    protobuf.logs_in,
    ("resourceLogs", "scopeLogs", "logRecords"),
    "rejected_log_records",
)


def spans_in(body: bytes, signal: Signal, media_type: str, limit: int) -> tuple[list[Span], int]:
    """The usable spans or log records of a request, and the number of the others."""
    spans, size, invalid = [], 0, 0
    try:
        records = signal.records_in(signal.request.FromString(body)) if media_type == PROTOBUF else _json(body, signal)
        # MessagePack need not escape long texts, but it cannot hold every number that JSON can.
        encode = msgspec.msgpack.encode if media_type == PROTOBUF else msgspec.json.encode
        for record in records:
            trace, own, parent = ids_of(record)
            if not (trace and own and _IDS.fullmatch(f"{trace} {own}")):
                invalid += 1
                continue
            encoded = encode(record)
            if signal is LOGS:  # A log record has no id of its own, and belongs to the span that it names.
                spans.append(Span(trace, hashlib.sha256(encoded).hexdigest()[: len(own)], own, None, encoded))
            else:
                spans.append(Span(trace, own, parent, session_named_by(record), encoded))
            size += len(encoded)
            if size > _MOST_GROWTH * limit:
                raise RequestError(413, "the spans are too large with their resource. Send smaller batches.")
    except (OatError, message.DecodeError, ValueError, RecursionError) as error:
        raise RequestError(400, f"the body is not an OTLP request in {media_type}: {error}") from error
    return spans, invalid


def _json(body: bytes, signal: Signal) -> list[Json]:
    """The records of a request, and an empty one in the place of each that has no id or name."""
    request = msgspec.convert(loads(body), dict)
    parts = [request]
    for level in signal.levels:
        parts = [inner for part in parts for inner in msgspec.convert(part.get(level) or [], list[dict[str, Any]])]
    records = list(span_records(request))
    return records + [{}] * (len(parts) - len(records))


def export_response(signal: Signal, outcomes: Counter[str], media_type: str) -> bytes:
    response = signal.response()
    if rejected := {reason: outcomes[outcome] for outcome, reason in _REJECTIONS.items() if outcomes[outcome]}:
        setattr(response.partial_success, signal.rejected_field, sum(rejected.values()))
        response.partial_success.error_message = "; ".join(f"{count} {reason}" for reason, count in rejected.items())
    return _encoded(response, media_type)


def error_response(text: str, media_type: str) -> bytes:
    return _encoded(Status(message=text), media_type)


def _encoded(content: Any, media_type: str) -> bytes:
    if media_type == PROTOBUF:
        return bytes(content.SerializeToString())
    return msgspec.json.encode(json_format.MessageToDict(content))
