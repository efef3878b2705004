"""Langfuse, where annotations are scores. It replaces a score that has the same id and the same timestamp."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from langfuse.api import CreateScoreRequest

from oat._apps.annotate.annotation import Annotation, ScoreLine
from oat._apps.annotate.target import TIMEOUT_SECONDS
from oat._data.readers.spans.scores import SUSPECT_ANNOTATION
from oat._data.readers.viewers.langfuse import any_of, checked, connect, pages
from oat._data.readers.viewers.viewer import RefusedError, in_groups

_IDS_A_REQUEST = 100
_OBSERVATIONS_A_PAGE = 1000


class Client:
    def __init__(self, url: str | None) -> None:
        # The SDK's own `create_score` works in the background, and never says whether a score arrived.
        self._api = connect(url, TIMEOUT_SECONDS)

    def send(self, annotations: Sequence[Annotation]) -> None:
        with checked():
            firsts = self._first_observations(list({one.trace_id for one in annotations}))
            if any(one.trace_id not in firsts for one in annotations):
                raise RefusedError("it does not have the trace")
            ids = ",".join(one.id for one in annotations)
            earlier = {score.id: score.timestamp for score in pages(self._api.scores.get_many, id=ids)}
            scores = [_score(one, firsts[one.trace_id], earlier.get(one.id)) for one in annotations]
            answer = self._api.scores.create(request=scores, request_options={"max_retries": 0})
        if getattr(answer, "rejected", 0):
            raise RefusedError("; ".join(error.message for error in answer.errors))

    def suspects(self, lines: Sequence[ScoreLine]) -> set[str]:
        found = set()
        with checked():
            for traces in in_groups({trace for line in lines for trace in line.trace_ids}, _IDS_A_REQUEST):
                query = {"trace_id": ",".join(traces), "name": SUSPECT_ANNOTATION, "fields": "details,subject"}
                scores = pages(self._api.scores.get_many, 0, _IDS_A_REQUEST, **query)
                found |= {score.subject.id for score in scores if (score.metadata or {}).get("label") == "suspect"}
        return found

    def _first_observations(self, trace_ids: list[str]) -> dict[str, Any]:
        """The first observation of each trace."""
        query = {"fields": "core,basic", "filter": any_of("traceId", trace_ids)}
        found = pages(self._api.observations.get_many, 0, _OBSERVATIONS_A_PAGE, **query)
        return {one.trace_id: one for one in sorted(found, key=lambda one: one.start_time, reverse=True)}


def _score(annotation: Annotation, first: Any, earlier_timestamp: datetime | None) -> CreateScoreRequest:
    return CreateScoreRequest(
        id=annotation.id,
        # A score can be read back only after some minutes, so a new one takes a time that is the same at every try.
        timestamp=earlier_timestamp or first.start_time,
        environment=first.environment,
        name=annotation.name,
        trace_id=annotation.trace_id,
        value=annotation.score,
        data_type="NUMERIC",
        comment=annotation.explanation,
        metadata=annotation.metadata | {"label": annotation.label},
        **({} if annotation.is_on_trace else {"observation_id": annotation.span_id}),
    )
