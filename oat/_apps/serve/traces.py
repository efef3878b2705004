"""Gathering spans into traces, and deciding when a trace has ended."""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import NamedTuple

from oat._apps.serve.settings import Settings
from oat._apps.serve.store import Store
from oat._data.readers.limits import MEGABYTE

MAX_TRACE_MB = 64
# Where a parent is missing, or the root's parent is in another process, more spans are likely to be on their way.
_SETTLE_FACTOR_IN_DOUBT = 5
# The rest of the store is kept for requests that add to a waiting trace, so that a full store can still empty.
_SHARE_FOR_NEW_TRACES = 0.75
_BYTES_A_BATCH = 4 * MEGABYTE
_TRACES_A_BATCH = 200
_REMEMBERED_SECONDS = 24 * 3600
_CONVERSATION_SECONDS = 3600
_CROWDED_SHARE = 0.5
_REMEMBERED_SECONDS_WHEN_CROWDED = 600
_MOST_FORGOTTEN_AT_ONCE = 2000


class Root(IntEnum):
    NONE = 0
    REMOTE = 1
    """A span whose parent is in another process, which may or may not export to this server."""
    PARENTLESS = 2


class Span(NamedTuple):
    trace: str
    id: str
    parent: str | None
    root: Root
    session: str | None
    record: bytes


@dataclass
class Trace:
    """A row of the table `waiting`."""

    id: str
    session: str | None = None
    root: int = Root.NONE
    size: int = 0
    is_cut: bool = False
    is_whole: bool = False
    """The root came last, as exporters send it, and no parent is missing."""
    last_span: float = 0.0
    due: float = 0.0


class DueRun(NamedTuple):
    """One trace, or several of one conversation, to be scored as one run."""

    traces: list[Trace]
    records: list[bytes]
    earlier_records: list[bytes]
    """Of the conversation's traces that are finished."""


class StoreFullError(Exception):
    """Nothing of the request was kept."""


class TraceBuffer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._settle_in_doubt = settings.settle * _SETTLE_FACTOR_IN_DOUBT

    def resume(self, now: float) -> None:
        """Exporters could not deliver while the server was down, so that time does not count against a trace."""
        with self._store.transaction() as database:
            database.execute(
                "UPDATE waiting SET due = :now + max(due - last_span, :settle), last_span = :now WHERE NOT is_whole",
                {"now": now, "settle": self._settle_in_doubt},
            )

    def add(self, spans: Sequence[Span], now: float) -> Counter[str]:
        """Keep the spans of one request, and count them as accepted, repeated, late or oversized."""
        by_trace: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans:
            by_trace[span.trace].append(span)
        outcomes: Counter[str] = Counter()
        with self._store.transaction() as database:
            waiting = {trace.id: trace for trace_id in by_trace for trace in _waiting(database, "id = ?", trace_id)}
            if self._store.fullness(database) < (1 if waiting else _SHARE_FOR_NEW_TRACES):
                for trace_id, own in by_trace.items():
                    if finished := database.execute(
                        "SELECT span_ids FROM finished WHERE id = ?", [trace_id]
                    ).fetchone():
                        known = set(finished[0].split())
                        outcomes.update("repeated" if span.id in known else "late" for span in own)
                    else:
                        outcomes += self._extend(database, waiting.get(trace_id, Trace(trace_id)), own, now)
                return outcomes
            # The exporter will send these spans again, and their traces must not be scored without them.
            for trace in waiting.values():
                latest = trace.last_span + self._settings.unfinished_after
                _set_due(database, trace, max(trace.due, min(now + self._settle_in_doubt, latest)))
        raise StoreFullError

    def _extend(self, database: sqlite3.Connection, trace: Trace, spans: list[Span], now: float) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        for span in spans:
            if database.execute("SELECT 1 FROM spans WHERE trace = ? AND id = ?", span[:2]).fetchone():
                outcomes["repeated"] += 1
                continue
            trace.root, trace.session = max(trace.root, span.root), trace.session or span.session
            if trace.size + len(span.record) > MAX_TRACE_MB * MEGABYTE:
                outcomes["oversized"] += 1
                trace.is_cut = True
            else:
                outcomes["accepted"] += 1
                trace.size += len(span.record)
                database.execute("INSERT INTO spans VALUES (?, ?, ?, ?)", [*span[:3], span.record])
        if outcomes["repeated"] < len(spans):
            self._schedule(database, trace, now, brings_root=any(span.root == Root.PARENTLESS for span in spans))
        return outcomes

    def _schedule(self, database: sqlite3.Connection, trace: Trace, now: float, *, brings_root: bool) -> None:
        settings = self._settings
        is_complete = trace.root == Root.PARENTLESS and not _lacks_a_parent(database, trace)
        if trace.root == Root.NONE:
            wait = settings.unfinished_after
        else:
            wait = settings.settle if is_complete else self._settle_in_doubt
        trace.last_span, trace.due, trace.is_whole = now, now + wait, is_complete and brings_root
        database.execute("REPLACE INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?, ?)", astuple(trace))
        if trace.session and settings.conversation_wait:
            database.execute(
                "UPDATE waiting SET due = max(due, ?), is_whole = 0 WHERE session = ?",
                [now + settings.conversation_wait, trace.session],
            )

    def due(self, now: float, *, is_stopping: bool = False) -> list[DueRun]:
        """The next batch. A server that is stopping does not wait for whole traces to settle."""
        runs: list[DueRun] = []
        taken: set[str] = set()
        size = 0
        with self._store.transaction() as database:
            condition = "due <= ? OR is_whole" if is_stopping else "due <= ?"
            for trace in _waiting(database, f"{condition} ORDER BY due LIMIT {_TRACES_A_BATCH}", now):
                if trace.id in taken or size >= _BYTES_A_BATCH:
                    continue
                traces = [trace]
                if trace.session and trace.root:
                    others = _waiting(database, "session = ? AND root AND (is_whole OR due <= ?)", trace.session, now)
                    for other in others:
                        fits = sum(one.size for one in traces) + other.size <= MAX_TRACE_MB * MEGABYTE
                        if fits and other.id != trace.id and other.id not in taken:
                            traces.append(other)
                taken.update(one.id for one in traces)
                records = _records(database, (one.id for one in traces))
                runs.append(DueRun(traces, records, _records(database, _earlier_traces(database, trace.session))))
                size += sum(map(len, records + runs[-1].earlier_records))
        return runs

    def has_timed_out(self, run: DueRun, now: float) -> bool:
        return all(trace.last_span + self._settings.unfinished_after <= now for trace in run.traces)

    def is_unchanged(self, database: sqlite3.Connection, run: DueRun) -> bool:
        """Whether no span has come for the run, kept or refused, since it was taken."""
        return all(_waiting(database, "id = ?", trace.id) == [trace] for trace in run.traces)

    def hold(self, database: sqlite3.Connection, run: DueRun) -> None:
        """Wait for more spans, as long as for a root."""
        for trace in run.traces:
            trace.is_whole = False
            _set_due(database, trace, trace.last_span + self._settings.unfinished_after)

    def finish(self, database: sqlite3.Connection, run: DueRun, now: float) -> None:
        for trace in run.traces:
            span_ids = " ".join(row[0] for row in database.execute("SELECT id FROM spans WHERE trace = ?", [trace.id]))
            session = None if trace.is_cut else trace.session
            database.execute("DELETE FROM waiting WHERE id = ?", [trace.id])
            database.execute(
                "REPLACE INTO finished VALUES (?, ?, ?, ?, ?)", [trace.id, session, trace.size, now, span_ids]
            )
            if session:
                database.execute("UPDATE finished SET time = ? WHERE session = ?", [now, session])
            else:
                database.execute("DELETE FROM spans WHERE trace = ?", [trace.id])

    def forget_old(self, now: float) -> None:
        with self._store.transaction() as database:
            is_crowded = self._store.fullness(database) > _CROWDED_SHARE
            longest = _REMEMBERED_SECONDS_WHEN_CROWDED if is_crowded else _REMEMBERED_SECONDS
            over = database.execute(
                "SELECT id FROM finished WHERE session IS NOT NULL AND time < ? LIMIT ?",
                [now - min(longest, _CONVERSATION_SECONDS), _MOST_FORGOTTEN_AT_ONCE],
            ).fetchall()
            database.executemany("DELETE FROM spans WHERE trace = ?", over)
            database.executemany("UPDATE finished SET session = NULL WHERE id = ?", over)
            database.execute(
                "DELETE FROM finished WHERE id IN (SELECT id FROM finished WHERE time < ? AND session IS NULL LIMIT ?)",
                [now - longest, _MOST_FORGOTTEN_AT_ONCE],
            )


def _waiting(database: sqlite3.Connection, condition: str, *values: object) -> list[Trace]:
    return [Trace(*row) for row in database.execute(f"SELECT * FROM waiting WHERE {condition}", values)]


def _set_due(database: sqlite3.Connection, trace: Trace, due: float) -> None:
    database.execute("UPDATE waiting SET due = ?, is_whole = ? WHERE id = ?", [due, trace.is_whole, trace.id])


def _lacks_a_parent(database: sqlite3.Connection, trace: Trace) -> bool:
    query = (
        "SELECT 1 FROM spans AS child WHERE trace = ? AND parent IS NOT NULL "
        "AND NOT EXISTS (SELECT 1 FROM spans WHERE trace = child.trace AND id = child.parent)"
    )
    return database.execute(query, [trace.id]).fetchone() is not None


def _records(database: sqlite3.Connection, trace_ids: Iterable[str]) -> list[bytes]:
    """In the order of their arrival, as a collector would write them to a file."""
    query = "SELECT rowid, record FROM spans WHERE trace = ?"
    return [record for _, record in sorted(row for trace in trace_ids for row in database.execute(query, [trace]))]


def _earlier_traces(database: sqlite3.Connection, session: str | None) -> list[str]:
    """The latest finished traces of a conversation that are together no larger than a trace may be."""
    query = (
        "SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY rowid DESC) AS total FROM finished WHERE session = ?) "
        "WHERE total <= ?"
    )
    return [row[0] for row in database.execute(query, [session, MAX_TRACE_MB * MEGABYTE])] if session else []
