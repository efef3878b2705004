"""Arize Phoenix, which replaces an annotation of the same name on the same trace or span."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import httpx
import phoenix.client

from oat._apps.annotate.annotation import Annotation
from oat._apps.annotate.target import failure


class Client:
    def __init__(self, url: str | None) -> None:
        self._phoenix = phoenix.client.Client(base_url=url)

    def send(self, annotations: Sequence[Annotation]) -> None:
        on_traces = [_fields(one) | {"trace_id": one.trace_id} for one in annotations if one.is_on_trace]
        on_spans = [_fields(one) | {"span_id": one.span_id} for one in annotations if not one.is_on_trace]
        try:
            # Without `sync`, Phoenix answers before it knows whether it has the trace.
            if on_traces:
                self._phoenix.traces.log_trace_annotations(trace_annotations=on_traces, sync=True)
            if on_spans:
                self._phoenix.spans.log_span_annotations(span_annotations=on_spans, sync=True)
        except httpx.HTTPStatusError as error:
            raise failure(error.response.status_code, error.response.text) from error
        except (httpx.HTTPError, ValueError, KeyError) as error:
            raise failure(None, error) from error


def _fields(annotation: Annotation) -> dict[str, Any]:
    return {
        "name": annotation.name,
        "annotator_kind": "CODE",
        "result": {"label": annotation.label, "score": annotation.score, "explanation": annotation.explanation},
        "metadata": annotation.metadata,
    }
