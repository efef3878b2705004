"""Arize Phoenix. Its client gives the address and the keys; it has no call for a page, or for a trace's annotations."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import httpx
from phoenix.client.utils import config

from oat._data.readers.formats import otel
from oat._data.readers.spans.scores import others_scores
from oat._data.readers.values import Json, first, mapping
from oat._data.readers.viewers.viewer import READ_TIMEOUT_SECONDS, RETRIES, Traces, ViewerError, failure, in_groups
from oat._errors import OatError

_PAGE = 100
_LONGEST_PAUSE_SECONDS = 60
_PROJECTS_NAMED = 20


def connect(url: str | None, timeout: float) -> httpx.Client:
    return httpx.Client(base_url=url or config.get_base_url(), headers=config.get_env_client_headers(), timeout=timeout)


def pages(http: httpx.Client, path: str, retries: int = 0, **query: Any) -> Iterator[Json]:
    """The items of every page. Raises httpx.HTTPError, or ValueError for an answer that is not Phoenix's."""
    query = {"limit": _PAGE} | {key: value for key, value in query.items() if value is not None}
    while True:
        for attempt in range(retries + 1):
            answer = http.get(path, params=query)
            if answer.status_code not in (429, 503) or attempt == retries:
                break
            asked = answer.headers.get("retry-after", "")
            time.sleep(min(int(asked) if asked.isdecimal() else 2**attempt, _LONGEST_PAUSE_SECONDS))
        answer.raise_for_status()
        page = mapping(answer.json() if "json" in answer.headers.get("content-type", "json") else None)
        if "data" not in page:
            raise ValueError(f"the answer to {path} is not that of Phoenix 13.15 or newer")
        yield from page["data"]
        if not page.get("next_cursor"):
            return
        query["cursor"] = page["next_cursor"]


def annotations_on(http: httpx.Client, project: str, kind: str, ids: list[str], retries: int = 0) -> Iterator[Json]:
    """Yield the annotations on the project's spans, traces or sessions that have these ids."""
    for group in in_groups(ids, _PAGE):
        try:
            yield from pages(http, f"v1/projects/{project}/{kind}_annotations", retries, **{f"{kind}_ids": group})
        except httpx.HTTPStatusError as error:
            if error.response.status_code != 404:  # The project has none of them.
                raise


class Reader:
    outline = staticmethod(otel.outline)

    def __init__(self, url: str | None, project: str | None) -> None:
        self._http, name = connect(url, READ_TIMEOUT_SECONDS), project or config.get_env_project_name()
        with checked():
            ids = {one["name"]: one["id"] for one in pages(self._http, "v1/projects", RETRIES)}
        if name not in ids and name not in ids.values():
            names = ", ".join(sorted(ids)[:_PROJECTS_NAMED])
            raise OatError(f"it has no project {name!r}. Give --project one of {names}.")
        self.project, self._id = f"the project {name!r}", ids.get(name, name)

    def traces(self, start: datetime | None) -> Traces:
        with checked():
            yield from self._traces(start_time=start and start.isoformat())

    def earlier_traces(self, sessions: list[str], end: datetime) -> Traces:
        for group in in_groups(sessions, _PAGE):
            with checked():
                yield from self._traces(session_identifier=group, end_time=end.isoformat())

    def _traces(self, **query: Any) -> Traces:
        listed = pages(self._http, f"v1/projects/{self._id}/traces", RETRIES, **query)
        for trace_ids in in_groups((trace["trace_id"] for trace in listed), _PAGE // 4):
            traces: defaultdict[str, list[Json]] = defaultdict(list)
            for span in pages(self._http, f"v1/projects/{self._id}/spans", RETRIES, trace_id=trace_ids):
                traces[span["context"]["trace_id"]].append(span)
            targets = {trace: _score_targets(trace, spans) for trace, spans in traces.items()}
            scores = self._scores({target for own in targets.values() for target in own})
            for trace, spans in traces.items():
                about = {"scores": others_scores(score for target in targets[trace] for score in scores[target])}
                spans.sort(key=lambda span: (span["end_time"], span["context"]["span_id"]))
                yield trace, [span | {"resource": {"attributes": about}} for span in spans]

    def _scores(self, targets: set[tuple[str, str]]) -> defaultdict[tuple[str, str], list[tuple[str, Any]]]:
        scores = defaultdict(list)
        for kind in ("span", "trace", "session"):
            found = annotations_on(self._http, self._id, kind, sorted(i for k, i in targets if k == kind), RETRIES)
            for one in sorted(found, key=lambda one: one["updated_at"]):
                if (value := first(mapping(one["result"]), "score", "label")) is not None:
                    scores[kind, one[f"{kind}_id"]].append((one["name"], value))
        return scores


@contextmanager
def checked() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise failure(error.response.status_code, error.response.text) from error
    except (httpx.HTTPError, ValueError, KeyError) as error:
        raise ViewerError(error) from error


def _score_targets(trace: str, spans: list[Json]) -> list[tuple[str, str]]:
    """List the spans, trace and sessions that may hold a run's scores. Of scores with one name, the last counts."""
    ordered = sorted(spans, key=lambda span: (not span["parent_id"], span["end_time"]))
    sessions = sorted({str(span["attributes"]["session.id"]) for span in spans if "session.id" in span["attributes"]})
    return [
        *(("span", span["context"]["span_id"]) for span in ordered),
        ("trace", trace),
        *(("session", session) for session in sessions),
    ]
