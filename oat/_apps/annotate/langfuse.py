"""Langfuse, where annotations are scores. It replaces a score that has the same id and the same timestamp."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import UTC, datetime

import httpx
from langfuse.api import CreateScoreRequest, LangfuseAPI
from langfuse.api.core import ApiError

from oat._apps.annotate.annotation import Annotation
from oat._apps.annotate.target import BATCH_SIZE, TIMEOUT_SECONDS, RefusedError, address_of, failure
from oat._errors import OatError

_NO_RETRIES = {"max_retries": 0}


class Client:
    def __init__(self, url: str | None) -> None:
        address = address_of("langfuse", url, "LANGFUSE_BASE_URL", "LANGFUSE_HOST")
        public_key, secret_key = os.environ.get("LANGFUSE_PUBLIC_KEY"), os.environ.get("LANGFUSE_SECRET_KEY")
        if not (public_key and secret_key):
            raise OatError("langfuse needs the keys of a project. Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.")
        # The SDK's own `create_score` works in the background, and never says whether a score arrived.
        api = LangfuseAPI(base_url=address, username=public_key, password=secret_key, timeout=TIMEOUT_SECONDS)
        self._scores = api.scores

    def send(self, annotations: Sequence[Annotation]) -> None:
        try:
            ids = ",".join(annotation.id for annotation in annotations)
            earlier = self._scores.get_many(id=ids, limit=BATCH_SIZE, request_options=_NO_RETRIES).data
            timestamps = {score.id: score.timestamp for score in earlier}
            scores = [_score(annotation, timestamps.get(annotation.id)) for annotation in annotations]
            answer = self._scores.create(request=scores, request_options=_NO_RETRIES)
        except ApiError as error:
            raise failure(error.status_code, error.body) from error
        except (httpx.HTTPError, ValueError) as error:
            raise failure(None, error) from error
        if getattr(answer, "rejected", 0):
            raise RefusedError("; ".join(error.message for error in answer.errors))


def _score(annotation: Annotation, earlier_timestamp: datetime | None) -> CreateScoreRequest:
    return CreateScoreRequest(
        id=annotation.id,
        timestamp=earlier_timestamp or datetime.fromtimestamp(int(annotation.time), UTC),
        name=annotation.name,
        trace_id=annotation.trace_id,
        value=annotation.score,
        data_type="NUMERIC",
        comment=annotation.explanation,
        metadata=annotation.metadata | {"label": annotation.label},
        **({} if annotation.is_on_trace else {"observation_id": annotation.span_id}),
    )
