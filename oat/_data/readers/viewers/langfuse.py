"""Langfuse, through the API of its own client."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import httpx
from langfuse.api import LangfuseAPI
from langfuse.api.core import ApiError

from oat._data.readers.formats import langfuse
from oat._data.readers.values import Json, present
from oat._data.readers.viewers.viewer import (
    READ_TIMEOUT_SECONDS,
    RETRIES,
    Traces,
    ViewerError,
    address_of,
    failure,
    in_groups,
)
from oat._errors import OatError

_OTHER_API = "it does not have the API of Langfuse Cloud, or of Langfuse 4.59 or newer"
_PAGE = 100
_LIGHT_PAGE = 1000
_TRACES_AT_ONCE = 50


def connect(url: str | None, timeout: float) -> LangfuseAPI:
    address = address_of("langfuse", url, "LANGFUSE_BASE_URL", "LANGFUSE_HOST")
    public_key, secret_key = os.environ.get("LANGFUSE_PUBLIC_KEY"), os.environ.get("LANGFUSE_SECRET_KEY")
    if not (public_key and secret_key):
        raise OatError("langfuse needs the keys of a project. Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.")
    return LangfuseAPI(base_url=address.rstrip("/"), username=public_key, password=secret_key, timeout=timeout)


def pages(get_many: Callable[..., Any], retries: int = 0, limit: int = _PAGE, **query: Any) -> Iterator[Any]:
    """The items of every page. A page may be empty though more follow."""
    cursor = None
    while True:
        page = get_many(**query, limit=limit, cursor=cursor, request_options={"max_retries": retries})
        yield from page.data
        if not (cursor := page.meta.cursor):
            return


def any_of(column: str, values: list[str]) -> str:
    """A filter for observations."""
    return json.dumps([{"type": "stringOptions", "column": column, "operator": "any of", "value": values}])


class Reader:
    outline = staticmethod(langfuse.outline)

    def __init__(self, url: str | None, project: str | None) -> None:
        self._api = connect(url, READ_TIMEOUT_SECONDS)
        self.project = f"the project {project!r}" if project else "the project of LANGFUSE_PUBLIC_KEY"
        with checked():
            for own in self._api.projects.get(request_options={"max_retries": RETRIES}).data if project else ():
                if project not in (own.name, own.id):
                    raise OatError(f"the keys are those of the project {own.name!r}. Set the keys of {project!r}.")

    def traces(self, start: datetime | None) -> Traces:
        return self._traces(from_start_time=start)

    def earlier_traces(self, sessions: list[str], end: datetime) -> Traces:
        for group in in_groups(sessions, _TRACES_AT_ONCE):
            yield from self._traces(filter=any_of("sessionId", group), to_start_time=end)

    def _traces(self, **query: Any) -> Traces:
        with checked():
            # A trace's other observations may lie outside the query, so it only says which traces to fetch.
            listed = pages(self._api.observations.get_many, RETRIES, _LIGHT_PAGE, fields="core", **query)
            for trace_ids in in_groups(dict.fromkeys(one.trace_id for one in listed if one.trace_id), _TRACES_AT_ONCE):
                yield from self._downloads(trace_ids)

    def _downloads(self, trace_ids: list[str]) -> Traces:
        traces: defaultdict[str, list[Json]] = defaultdict(list)
        whole = {"fields": "core,basic,io,metadata,trace_context", "expand_metadata": "attributes"}
        for one in pages(self._api.observations.get_many, RETRIES, _PAGE, filter=any_of("traceId", trace_ids), **whole):
            traces[one.trace_id].append(json.loads(one.json()))
        sessions = {trace: {one["sessionId"] for one in own if one.get("sessionId")} for trace, own in traces.items()}
        scores = self._scores(trace_id=",".join(trace_ids))
        if session_ids := sorted(set().union(*sessions.values())):
            scores += self._scores(session_id=",".join(session_ids))
        for trace, observations in traces.items():
            observations.sort(key=lambda one: (one["startTime"], one["id"]))
            root = min(observations, key=lambda one: one.get("parentObservationId") is not None)
            about = present(root, "input", "metadata", "userId", "tags", "release", "environment")
            own = [one for one in scores if one.get("traceId") == trace or one.get("sessionId") in sessions[trace]]
            yield trace, [{"id": trace, **about, "observations": observations, "scores": own}]

    def _scores(self, **query: str) -> list[Json]:
        """Fetch scores in the form of a download. A trace's own come last, so they override its observations'."""
        found = pages(self._api.scores.get_many, RETRIES, _PAGE, fields="subject", **query)
        return [
            {
                "name": one.name,
                "value": one.value,
                "sessionId" if one.subject.kind == "session" else "traceId": (
                    one.subject.trace_id if one.subject.kind == "observation" else one.subject.id
                ),
            }
            for one in sorted(found, key=lambda one: (one.subject.kind != "observation", one.timestamp))
        ]


@contextmanager
def checked() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status_code in (404, 405) or "expected object, received array" in str(error.body).lower():
            raise ViewerError(_OTHER_API, error.status_code) from error
        raise failure(error.status_code, error.body) from error
    except (httpx.HTTPError, ValueError) as error:
        raise ViewerError(error) from error
