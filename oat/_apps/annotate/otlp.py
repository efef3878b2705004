"""Any OTLP/HTTP receiver, which gets the GenAI conventions' evaluation events as log records."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Sequence

import msgspec
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, LogRecordExportResult, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource

from oat._apps.annotate.annotation import Annotation
from oat._apps.annotate.sent import SentEvents
from oat._apps.annotate.target import TIMEOUT_SECONDS, RefusedError, TargetDownError, address_of


class Client:
    def __init__(self, url: str | None) -> None:
        whole_url = None if url else os.environ.get("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")
        address = whole_url or address_of("otlp", url, "OTEL_EXPORTER_OTLP_ENDPOINT")
        self._endpoint = whole_url or address.rstrip("/").removesuffix("/v1/logs") + "/v1/logs"
        self._exporter = OTLPLogExporter(self._endpoint, timeout=TIMEOUT_SECONDS)
        # It would print a line for each attempt. The caller reports the failure.
        logging.getLogger("opentelemetry.exporter").addHandler(logging.NullHandler())
        # The SDK's processors hide the outcome of an export, so records are collected first and exported here.
        self._collected = InMemoryLogRecordExporter()
        provider = LoggerProvider(Resource({"service.name": "oat"}), shutdown_on_exit=False)
        provider.add_log_record_processor(SimpleLogRecordProcessor(self._collected))
        self._logger = provider.get_logger("oat")
        self._sent = SentEvents()

    def send(self, annotations: Sequence[Annotation]) -> None:
        by_uid = {self._uid(annotation): annotation for annotation in annotations}
        unsent = self._sent.lacking(by_uid)
        if not unsent:
            return
        self._collected.clear()
        for uid in unsent:
            self._emit(by_uid[uid], uid)
        records = self._collected.get_finished_logs()
        if not records:
            raise TargetDownError("OTEL_SDK_DISABLED switches the exporter off")
        if self._exporter.export(records) is not LogRecordExportResult.SUCCESS:
            raise TargetDownError("the receiver did not take the events at /v1/logs")
        self._sent.add(unsent)

    def _uid(self, annotation: Annotation) -> str:
        content = msgspec.json.encode([self._endpoint, msgspec.structs.replace(annotation, time=0)])
        return hashlib.sha256(content).hexdigest()[:32]

    def _emit(self, annotation: Annotation, uid: str) -> None:
        try:
            span = trace.SpanContext(int(annotation.trace_id, 16), int(annotation.span_id or "0", 16), is_remote=True)
        except ValueError:
            span = trace.INVALID_SPAN_CONTEXT
        if not (0 < span.trace_id < 1 << 128 and 0 <= span.span_id < 1 << 64):
            raise RefusedError("the trace has no OpenTelemetry id")
        self._logger.emit(
            event_name="gen_ai.evaluation.result",
            timestamp=int(annotation.time * 1e9),
            context=trace.set_span_in_context(trace.NonRecordingSpan(span)),
            attributes={
                "gen_ai.evaluation.name": annotation.name,
                "gen_ai.evaluation.score.value": annotation.score,
                "gen_ai.evaluation.score.label": annotation.label,
                "gen_ai.evaluation.explanation": annotation.explanation,
                "log.record.uid": uid,
                **{f"oat.{key}": value for key, value in annotation.metadata.items()},
            },
        )
