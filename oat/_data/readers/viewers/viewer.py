"""Fetching whole runs from any viewer, and what the viewers' clients share."""

from __future__ import annotations

import importlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import islice
from typing import Protocol, TypeAlias, TypeVar

import msgspec

from oat._data.readers.spans.conversations import Outline, conversations
from oat._data.readers.values import Json
from oat._data.readers.viewers import name_of
from oat._data.readers.viewers.since import Since, start_of
from oat._errors import OatError
from oat._io.extras import needing_extra

RETRIES = 8
"""How often a request is made again after a rate limit. The pauses add up to a few minutes."""
READ_TIMEOUT_SECONDS = 120
_LONGEST_DETAIL = 200
_RUNS_A_LOG = 32
# Other statuses, such as 401 or 503, say nothing against what was sent.
_STATUSES_OF_REFUSAL = (400, 404, 409, 413, 422)
_T = TypeVar("_T")

Traces: TypeAlias = Iterator[tuple[str, list[Json]]]
"""Each trace's id, and all of its records with the scores that the viewer has for it."""


class ViewerError(OatError):
    """A request failed. The message is one short line."""

    def __init__(self, detail: object, status: int | None = None) -> None:
        text = f"status {status}: {detail}" if status else str(detail)
        super().__init__(" ".join(text.split())[:_LONGEST_DETAIL].rstrip("."))


class RefusedError(ViewerError):
    """The viewer is up but objects to the request, most often because it does not have the trace yet."""


class Viewer(Protocol):
    """Every method raises ViewerError where the viewer does not answer."""

    project: str
    """How messages name the project, as in "the project 'shop'"."""

    def traces(self, start: datetime | None) -> Traces: ...

    def earlier_traces(self, sessions: list[str], end: datetime) -> Traces:
        """Fetch the traces of these sessions that began before `end`."""

    def outline(self, records: list[Json]) -> Outline | None:
        """Outline one trace, or return None if no agent acts in it."""


def logs(address: str, project: str | None, since: Since | None) -> Iterator[list[Json]]:
    """Yield the records of a few whole runs at a time, the oldest first."""
    name, _, url = address.partition("=")
    start = None if since is None else start_of(since)
    check_url(name, url)
    # A session's traces may be pages apart, so all wait in a temporary database, which SQLite deletes.
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE traces (id TEXT PRIMARY KEY, records BLOB)")
        try:
            with needing_extra(name):
                viewer: Viewer = importlib.import_module(f"{__package__}.{name}").Reader(url or None, project)
            outlines = _fetched(viewer, start, database)
        except (OatError, sqlite3.Error) as error:
            remedy = ". Check its address and keys." if isinstance(error, ViewerError) else ""
            raise OatError(f"cannot read {name_of(address)}: {error}{remedy}") from error
        if not outlines:
            period = f" since {start.astimezone():%Y-%m-%d %H:%M %Z}" if start else ""
            remedy = "Check --project and --since." if start else "Check --project."
            raise OatError(f"{name_of(address)} has no trace of an agent in {viewer.project}{period}. {remedy}")
        for runs in in_groups(conversations(outlines), _RUNS_A_LOG):
            query = "SELECT records FROM traces WHERE id = ?"
            stored = (database.execute(query, [trace]).fetchone()[0] for run in runs for trace in run)
            yield [record for records in stored for record in msgspec.json.decode(records)]


def _fetched(viewer: Viewer, start: datetime | None, database: sqlite3.Connection) -> dict[str, Outline]:
    outlines: dict[str, Outline] = {}

    def keep(traces: Iterator[tuple[str, list[Json]]]) -> None:
        for trace, records in traces:
            if outline := viewer.outline(records):
                outlines[trace] = outline
                database.execute("REPLACE INTO traces VALUES (?, ?)", [trace, msgspec.json.encode(records)])

    keep(viewer.traces(start))
    if start:
        keep(viewer.earlier_traces(sorted({one.session for one in outlines.values() if one.session}), start))
    return dict(sorted(outlines.items()))


def check_url(name: str, url: str) -> None:
    # MLflow also has addresses such as `databricks` and `sqlite:///mlflow.db`.
    if url and name != "mlflow" and not url.startswith(("http://", "https://")):
        raise OatError(f"the address of {name} must start with http:// or https://.")


def address_of(name: str, url: str | None, *variables: str) -> str:
    """A client's own default is never used, as that may be a hosted service."""
    address = url or next(filter(None, map(os.environ.get, variables)), None)
    if address is None:
        raise OatError(f"{name} has no address. Give it as {name}=URL, or set {variables[0]}.")
    return address


def failure(status: int | None, detail: object) -> ViewerError:
    """The error for an HTTP status."""
    return (RefusedError if status in _STATUSES_OF_REFUSAL else ViewerError)(detail, status)


def in_groups(values: Iterable[_T], size: int) -> Iterator[list[_T]]:
    remaining = iter(values)
    while group := list(islice(remaining, size)):
        yield group
