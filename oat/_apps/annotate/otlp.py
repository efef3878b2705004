"""Any OTLP/HTTP receiver, which gets the GenAI conventions' evaluation events as log records.

The SDK's exporter is not used: it hides why a request failed, and its modules for logs move between versions.
"""

from __future__ import annotations

import hashlib
import os
import re
import ssl
import warnings
from collections.abc import Sequence
from urllib.parse import unquote

import httpx
import msgspec
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from oat._apps.annotate.annotation import Annotation, ScoreLine
from oat._apps.annotate.sent import SentEvents
from oat._apps.annotate.target import TIMEOUT_SECONDS
from oat._data.readers.viewers.viewer import RefusedError, ViewerError, address_of
from oat._errors import OatError, OatWarning

_PROTOBUF = "application/x-protobuf"
_IDS = re.compile("[0-9a-f]{32} ([0-9a-f]{16})?")


class Client:
    def __init__(self, url: str | None) -> None:
        whole_url = None if url else os.environ.get("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")
        address = whole_url or address_of("otlp", url, "OTEL_EXPORTER_OTLP_ENDPOINT")
        self._endpoint = whole_url or address.rstrip("/").removesuffix("/v1/logs") + "/v1/logs"
        pairs = (pair.partition("=") for pair in (_variable("HEADERS") or "").split(",") if "=" in pair)
        headers = {unquote(name).strip().lower(): unquote(value).strip() for name, _, value in pairs}
        self._http = httpx.Client(headers=headers | {"content-type": _PROTOBUF}, verify=_tls(), timeout=TIMEOUT_SECONDS)
        self._sent = SentEvents()

    def send(self, annotations: Sequence[Annotation]) -> None:
        by_uid = {self._uid(annotation): annotation for annotation in annotations}
        unsent = self._sent.unsent(by_uid)
        if not unsent:
            return
        request = logs_service_pb2.ExportLogsServiceRequest()
        logs = request.resource_logs.add(resource={"attributes": [_attribute("service.name", "oat")]})
        logs.scope_logs.add(scope={"name": "oat"}, log_records=[_event(by_uid[uid], uid) for uid in unsent])
        rejected, why = self._export(request.SerializeToString())
        if rejected >= len(unsent):
            raise RefusedError(why or "the receiver rejected the events")
        self._sent.add(unsent)
        if rejected:  # It does not say which, and the others must not be sent again.
            warnings.warn(f"the receiver rejected {rejected} events: {ViewerError(why)}.", OatWarning, stacklevel=1)

    def suspects(self, lines: Sequence[ScoreLine]) -> set[str]:
        """A receiver cannot be asked what it has."""
        return set()

    def _export(self, body: bytes) -> tuple[int, str]:
        try:
            answer = self._http.post(self._endpoint, content=body)
            if not answer.is_success:
                error = RefusedError if answer.status_code in (400, 413) else ViewerError
                raise error("the receiver did not take the events at /v1/logs", answer.status_code)
            content = answer.content if answer.headers.get("content-type") == _PROTOBUF else b""
            partial = logs_service_pb2.ExportLogsServiceResponse.FromString(content).partial_success
        except (httpx.HTTPError, DecodeError) as error:
            raise ViewerError(error) from error
        return partial.rejected_log_records, partial.error_message

    def _uid(self, annotation: Annotation) -> str:
        content = msgspec.json.encode([self._endpoint, msgspec.structs.replace(annotation, time=0)])
        return hashlib.sha256(content).hexdigest()[:32]


def _variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_LOGS_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def _tls() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=_variable("CERTIFICATE"))
        if certificate := _variable("CLIENT_CERTIFICATE"):
            context.load_cert_chain(certificate, _variable("CLIENT_KEY"))
    except OSError as error:
        raise OatError(
            f"cannot load a certificate that OTEL_EXPORTER_OTLP_* names: {error}. Check its path."
        ) from error
    return context


def _attribute(key: str, value: str | float) -> KeyValue:
    return KeyValue(
        key=key, value=AnyValue(string_value=value) if isinstance(value, str) else AnyValue(double_value=value)
    )


def _event(annotation: Annotation, uid: str) -> LogRecord:
    trace_id, span_id = annotation.trace_id, annotation.span_id or ""
    if not _IDS.fullmatch(f"{trace_id} {span_id}"):
        raise RefusedError("the trace has no OpenTelemetry id")
    attributes: dict[str, str | float] = {
        "gen_ai.evaluation.name": annotation.name,
        "gen_ai.evaluation.score.value": annotation.score,
        "gen_ai.evaluation.score.label": annotation.label,
        "gen_ai.evaluation.explanation": annotation.explanation,
        "log.record.uid": uid,
        **{f"oat.{key}": value for key, value in annotation.metadata.items()},
    }
    return LogRecord(
        event_name="gen_ai.evaluation.result",
        time_unix_nano=int(annotation.time * 1e9),
        observed_time_unix_nano=int(annotation.time * 1e9),
        trace_id=bytes.fromhex(trace_id),
        span_id=bytes.fromhex(span_id),
        attributes=[_attribute(key, value) for key, value in attributes.items()],
    )
