"""OTLP in its binary form: the body of a request, or the file of a collector's exporter with `format: proto`."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator

from oat._data.readers.values import Json, objects
from oat._errors import OatError

PROTOBUF_ENDINGS = (".pb", ".binpb")
_LENGTH_BYTES = 4
# Field 1 with its length, then field 1 or 2. A collector puts each request's length before it.
_REQUEST_START = re.compile(rb"(?:[\0-\x08]...)?\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]", re.DOTALL)
# The tag of field 2 comes early in every request, and is a control character that JSON cannot hold.
_SECOND_FIELD = b"\x12"
_SEARCHED_BYTES = 1024
_ID_FIELDS = ("traceId", "spanId", "parentSpanId")


def is_otlp(head: bytes) -> bool:
    """Whether a file that starts with these bytes is OTLP protobuf."""
    return _REQUEST_START.match(head) is not None and _SECOND_FIELD in head[:_SEARCHED_BYTES]


def file_requests(data: bytes) -> Iterator[Json | OatError]:
    """Each request in a file as OTLP JSON, or an OatError in its place."""
    for body in [data] if data.startswith(b"\n") else _length_prefixed(data):
        try:
            yield decode_request(body)
        except OatError as error:
            yield error


def decode_request(body: bytes) -> Json:
    """One export request, of spans or of logs, as OTLP JSON."""
    from google.protobuf import json_format, message  # type: ignore[import-untyped, unused-ignore]
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    is_valid = False
    # Nothing in a request says which signal it holds, but only the right reading gives its records an id.
    for signal, levels in (
        (TracesData, ("resourceSpans", "scopeSpans", "spans")),
        (LogsData, ("resourceLogs", "scopeLogs", "logRecords")),
    ):
        try:
            request: Json = json_format.MessageToDict(signal.FromString(body), use_integers_for_enums=True)
        except (message.DecodeError, json_format.Error, ValueError):
            continue
        is_valid = True
        records = [request]
        for level in levels:
            records = [inner for record in records for inner in objects(record.get(level))]
        if any("spanId" in record for record in records):
            for record in records:
                record |= {key: base64.b64decode(record[key]).hex() for key in _ID_FIELDS if key in record}
            return request
    if is_valid:
        return {"resourceSpans": []}
    raise OatError("the OTLP protobuf is damaged or cut off. Export it again.")


def _length_prefixed(data: bytes) -> Iterator[bytes]:
    end = 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start])
        if end > start:
            yield data[start:end]
