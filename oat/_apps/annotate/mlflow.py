"""MLflow, where annotations are feedback. It would keep every copy, so an earlier one is looked for and updated."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from oat._apps.annotate.annotation import Annotation
from oat._apps.annotate.target import TIMEOUT_SECONDS, address_of, failure
from oat._errors import OatError

# The client would report its use to its makers, and retry a server that is down for minutes.
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(TIMEOUT_SECONDS),
}
_SOURCE = "oat"
_OTEL_TRACE_ID = re.compile("[0-9a-f]{32}")
# MLflow shows a rationale as Markdown, where trace text could become a link or an image.
_MARKUP = re.compile(r"[\\\[<]")


class Client:
    def __init__(self, url: str | None) -> None:
        for name, value in _SETTINGS.items():
            os.environ.setdefault(name, value)
        from mlflow.exceptions import MlflowException
        from mlflow.tracing.client import TracingClient

        try:
            self._mlflow = TracingClient(address_of("mlflow", url, "MLFLOW_TRACKING_URI"))
        except MlflowException as error:
            raise OatError(
                "cannot open that MLflow store. Give the URL of its server, or install all of `mlflow` to open a "
                "database directly."
            ) from error

    def send(self, annotations: Sequence[Annotation]) -> None:
        from mlflow.exceptions import MlflowException

        try:
            for annotation in annotations:
                self._put(annotation)
        except MlflowException as error:
            raise failure(error.get_http_status_code(), error.message) from error

    def _put(self, annotation: Annotation) -> None:
        from mlflow.entities import AssessmentSource, Feedback

        trace_id = f"tr-{annotation.trace_id}" if _OTEL_TRACE_ID.fullmatch(annotation.trace_id) else annotation.trace_id
        feedback = Feedback(
            name=annotation.name,
            value=annotation.score,
            source=AssessmentSource("CODE", _SOURCE),
            span_id=None if annotation.is_on_trace else annotation.span_id,
            rationale=_MARKUP.sub(r"\\\g<0>", annotation.explanation),
            metadata=annotation.metadata | {"label": annotation.label},
        )
        for earlier in self._mlflow.get_trace_info(trace_id).assessments:
            if (earlier.name, earlier.span_id, earlier.source.source_id) == (feedback.name, feedback.span_id, _SOURCE):
                self._mlflow.update_assessment(trace_id, earlier.assessment_id, feedback)
                return
        self._mlflow.log_assessment(trace_id, feedback)
