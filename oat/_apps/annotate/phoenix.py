"""Arize Phoenix, which replaces an annotation of the same name on the same trace or span."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import phoenix.client

from oat._apps.annotate.annotation import Annotation, ScoreLine
from oat._apps.annotate.target import TIMEOUT_SECONDS
from oat._data.readers.spans.scores import RUN_ANNOTATION, SUSPECT_ANNOTATION
from oat._data.readers.viewers.phoenix import annotations_on, checked, connect, pages


class Client:
    def __init__(self, url: str | None) -> None:
        self._http = connect(url, TIMEOUT_SECONDS)
        self._phoenix = phoenix.client.Client(http_client=self._http)

    def send(self, annotations: Sequence[Annotation]) -> None:
        on_traces = [_fields(one) | {"trace_id": one.trace_id} for one in annotations if one.is_on_trace]
        on_spans = [_fields(one) | {"span_id": one.span_id} for one in annotations if not one.is_on_trace]
        with checked():
            # Without `sync`, Phoenix answers before it knows whether it has the trace.
            if on_traces:
                self._phoenix.traces.log_trace_annotations(trace_annotations=on_traces, sync=True)
            if on_spans:
                self._phoenix.spans.log_span_annotations(span_annotations=on_spans, sync=True)

    def suspects(self, lines: Sequence[ScoreLine]) -> set[str]:
        found, unseen = set(), {str(line.trace_id): line for line in lines}
        with checked():
            for project in pages(self._http, "v1/projects"):
                on_traces = list(annotations_on(self._http, project["id"], "trace", list(unseen)))
                flagged = [unseen[one["trace_id"]] for one in on_traces if _is(one, RUN_ANNOTATION, "flagged")]
                spans = [step.span_id for line in flagged for step in line.steps if step.span_id]
                on_spans = annotations_on(self._http, project["id"], "span", spans)
                found |= {one["span_id"] for one in on_spans if _is(one, SUSPECT_ANNOTATION, "suspect")}
        return found


def _is(annotation: dict[str, Any], name: str, label: str) -> bool:
    return annotation["name"] == name and (annotation["result"] or {}).get("label") == label


def _fields(annotation: Annotation) -> dict[str, Any]:
    return {
        "name": annotation.name,
        "annotator_kind": "CODE",
        "result": {"label": annotation.label, "score": annotation.score, "explanation": annotation.explanation},
        "metadata": annotation.metadata,
    }
