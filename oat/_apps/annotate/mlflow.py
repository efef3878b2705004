"""MLflow, where annotations are feedback. It would keep every copy, so an earlier one is looked for and updated."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from oat._apps.annotate.annotation import Annotation, ScoreLine
from oat._apps.annotate.target import TIMEOUT_SECONDS
from oat._data.readers.viewers.mlflow import checked, connect
from oat._data.readers.viewers.viewer import RefusedError

_SOURCE = "oat"
_OTEL_TRACE_ID = re.compile("[0-9a-f]{32}")
# MLflow shows a rationale as Markdown, where trace text could become a link or an image.
_MARKUP = re.compile(r"[\\\[<]")


class Client:
    def __init__(self, url: str | None) -> None:
        self._mlflow = connect(url)

    def send(self, annotations: Sequence[Annotation]) -> None:
        with checked(self._mlflow, 0, TIMEOUT_SECONDS):
            for annotation in annotations:
                self._put(annotation)

    def suspects(self, lines: Sequence[ScoreLine]) -> set[str]:
        found = set()
        for trace in {trace for line in lines for trace in line.trace_ids}:
            with suppress(RefusedError), checked(self._mlflow, 0, TIMEOUT_SECONDS):
                found |= {one.span_id for one in self._own(trace) if (one.metadata or {}).get("label") == "suspect"}
        return found

    def _own(self, trace: str) -> list[Any]:
        assessments = self._mlflow.get_trace_info(_id_of(trace)).assessments
        return [one for one in assessments if one.source.source_id == _SOURCE]

    def _put(self, annotation: Annotation) -> None:
        from mlflow.entities import AssessmentSource, Feedback

        feedback = Feedback(
            name=annotation.name,
            value=annotation.score,
            source=AssessmentSource("CODE", _SOURCE),
            span_id=None if annotation.is_on_trace else annotation.span_id,
            rationale=_MARKUP.sub(r"\\\g<0>", annotation.explanation),
            metadata=annotation.metadata | {"label": annotation.label},
        )
        for earlier in self._own(annotation.trace_id):
            if (earlier.name, earlier.span_id) == (feedback.name, feedback.span_id):
                self._mlflow.update_assessment(_id_of(annotation.trace_id), earlier.assessment_id, feedback)
                return
        self._mlflow.log_assessment(_id_of(annotation.trace_id), feedback)


def _id_of(trace: str) -> str:
    return f"tr-{trace}" if _OTEL_TRACE_ID.fullmatch(trace) else trace
