"""Gathering spans into runs, and setting the time at which each is next looked at."""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import zstandard

from oat._apps.serve.settings import Settings
from oat._apps.serve.store import Store
from oat._data.readers.limits import MEGABYTE
from oat._data.readers.spans.conversations import Link, exchange_key, overlap
from oat._data.readers.values import Json
from oat._errors import OatError

MAX_TRACE_MB = 64
# The rest of the store is kept for requests that add to a known trace, so that a full store can still empty.
_SHARE_FOR_NEW_TRACES = 0.75
_BYTES_A_BATCH = 32 * MEGABYTE
_RUNS_A_BATCH = 200
# Many conversations may open with the same words.
_MOST_CANDIDATES = 200
_OF_TRACE = "id = (SELECT run FROM traces WHERE id = ?)"
# A conversation that never ends is cut into runs.
_HAS_ROOM = f"NOT is_cut AND size < {MAX_TRACE_MB * MEGABYTE}"
_BATCHES_OF_RUN = (
    "SELECT trace, CAST(record AS BLOB) FROM traces JOIN spans ON trace = traces.id "
    "WHERE run = ? AND record IS NOT NULL ORDER BY spans.rowid"
)
_decode_link = msgspec.json.Decoder(Link).decode


class Span(NamedTuple):
    trace: str
    id: str
    parent: str | None
    session: str | None
    record: bytes
    """The span as JSON or MessagePack, with its resource."""


class StoredRun(msgspec.Struct):
    """One trace, or the traces of a conversation. A row of the table `runs`."""

    id: str
    session: str | None = None
    size: int = 0
    is_cut: bool = False
    is_whole: bool = False
    """The latest spans brought a root, as exporters send it last, and no parent is missing."""
    last_span: float = 0.0
    due: float | None = None
    """When to look at the run next. It is None once the run has its last line, until another span comes."""


class DueRun(NamedTuple):
    run: StoredRun
    batches: list[bytes]
    """The stored spans, in the order of their arrival, as a collector would write them to a file."""
    last_trace: str
    trace_count: int
    link: Link | None
    """Set for a run that has no session, but that a later trace may continue by repeating its history."""

    def records(self) -> list[Json]:
        return [record for batch in self.batches for record in _unpacked(batch)]


class Gatherer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    def resume(self, now: float) -> None:
        """Exporters could not deliver while the server was down, so that time does not count against a run."""
        with self._store.transaction() as database:
            database.execute(
                "UPDATE runs SET due = :now + max(due - last_span, :settle), last_span = :now WHERE due IS NOT NULL",
                {"now": now, "settle": self._settings.settle},
            )

    def add(self, spans: Sequence[Span], now: float) -> Counter[str]:
        """Keep the spans of one request, and count them as accepted, repeated, late or oversized.

        Where the store is full, it keeps none of them and raises OatError.
        """
        by_trace: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans:
            by_trace[span.trace].append(span)
        outcomes: Counter[str] = Counter()
        with self._store.transaction() as database:
            known = [run for trace in by_trace for run in _runs(database, _OF_TRACE, trace)]
            if self._store.fullness(database) < (1 if known else _SHARE_FOR_NEW_TRACES):
                for trace, own in by_trace.items():
                    if gone := database.execute("SELECT span_ids FROM forgotten WHERE id = ?", [trace]).fetchone():
                        span_ids = set(gone[0].split())
                        outcomes.update("repeated" if span.id in span_ids else "late" for span in own)
                    else:
                        outcomes += self._extend(database, trace, own, now)
                return outcomes
            # The exporter will send these spans again, and their runs must not be scored without them.
            for run in known:
                retry = min(now + self._settings.settle_if_incomplete, run.last_span + self._settings.unfinished_after)
                database.execute("UPDATE runs SET due = max(due, ?) WHERE id = ?", [retry, run.id])
        raise OatError("the store is full. Send this again, or raise --max-store-mb.")

    def _extend(self, database: sqlite3.Connection, trace: str, spans: list[Span], now: float) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        (run,) = _runs(database, _OF_TRACE, trace) or [StoredRun(trace)]
        (size,) = database.execute("SELECT size FROM traces WHERE id = ?", [trace]).fetchone() or (0,)
        parents = dict(database.execute("SELECT id, parent FROM spans WHERE trace = ?", [trace]))
        accepted = []
        for span in spans:
            if span.id in parents:
                outcomes["repeated"] += 1
            elif size + len(span.record) > MAX_TRACE_MB * MEGABYTE:
                outcomes["oversized"] += 1
                run.is_cut = True
            else:
                size, run.size = size + len(span.record), run.size + len(span.record)
                parents[span.id] = span.parent
                accepted.append(span)
        if accepted:
            outcomes["accepted"] = len(accepted)
            rows = [(trace, span.id, span.parent, None if n else _packed(accepted)) for n, span in enumerate(accepted)]
            database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?)", rows)
        if outcomes["repeated"] == len(spans):
            return outcomes
        database.execute("REPLACE INTO traces VALUES (?, ?, ?)", [trace, run.id, size])
        if size == run.size:  # What looked like a lone model call may be the start of a larger trace.
            database.execute("DELETE FROM links WHERE run = ?", [run.id])
        if not run.session and (session := next((span.session for span in spans if span.session), None)):
            run.session = session
            for earlier in _runs(database, f"session = ? AND {_HAS_ROOM} LIMIT 1", session):
                run = _merged(database, earlier, run)
        is_complete = all(parent is None or parent in parents for parent in parents.values())
        run.last_span, run.is_whole = now, is_complete and any(span.parent is None for span in spans)
        run.due = now + (self._settings.settle if is_complete else self._settings.settle_if_incomplete)
        _save(database, run)
        return outcomes

    def due(self, now: float, *, is_stopping: bool = False) -> list[DueRun]:
        """Take the next batch of runs. A server that is stopping does not wait for whole traces to settle."""
        batch: list[DueRun] = []
        size = 0
        with self._store.transaction() as database:
            condition = "due IS NOT NULL AND (due <= ? OR is_whole)" if is_stopping else "due <= ?"
            for run in _runs(database, f"{condition} ORDER BY due LIMIT {_RUNS_A_BATCH}", now):
                rows = database.execute(_BATCHES_OF_RUN, [run.id]).fetchall()
                (link,) = database.execute("SELECT link FROM links WHERE run = ?", [run.id]).fetchone() or (None,)
                stored, traces = [row[1] for row in rows], [row[0] for row in rows] or [run.id]
                batch.append(DueRun(run, stored, traces[-1], len(set(traces)), _decode_link(link) if link else None))
                size += run.size
                if size >= _BYTES_A_BATCH:
                    break
        return batch

    def link(self, database: sqlite3.Connection, run: StoredRun, link: Link) -> None:
        """Join a trace to the chain that it continues, and to the one that continues it."""
        # A call's predecessor may be in another process's batch.
        wait = self._settings.settle_if_incomplete if link.before else self._settings.settle
        if earlier := [one for one in _candidates(database, "tail", link.before) if overlap(one[1], link)]:
            chain, its_link = max(earlier, key=lambda one: (overlap(one[1], link), one[1].end))
            run, link, wait = _merged(database, chain, run), its_link.then(link), self._settings.settle
        others = [one for one in _candidates(database, "head", link.after) if one[0].id != run.id]
        if later := [one for one in others if overlap(link, one[1])]:
            chain, its_link = max(later, key=lambda one: (overlap(link, one[1]), -one[1].start))
            run, link = _merged(database, run, chain), link.then(its_link)
        keys = exchange_key(link.before), exchange_key(link.after)
        database.execute("REPLACE INTO links VALUES (?, ?, ?, ?)", [run.id, *keys, msgspec.json.encode(link)])
        run.due, run.is_whole = run.last_span + wait, True
        _save(database, run)

    def is_unchanged(self, database: sqlite3.Connection, run: StoredRun) -> bool:
        """Whether no span has come for the run, kept or refused, since it was taken."""
        return _runs(database, "id = ?", run.id) == [run]

    def reschedule(self, database: sqlite3.Connection, run: StoredRun, due: float | None) -> None:
        database.execute("UPDATE runs SET due = ?, is_whole = 0 WHERE id = ?", [due, run.id])


def _runs(database: sqlite3.Connection, condition: str, *values: object) -> list[StoredRun]:
    return [StoredRun(*row) for row in database.execute(f"SELECT * FROM runs WHERE {condition}", values)]


def _save(database: sqlite3.Connection, run: StoredRun) -> None:
    database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(run))


def _merged(database: sqlite3.Connection, run: StoredRun, other: StoredRun) -> StoredRun:
    for table in ("traces", "lines"):
        database.execute(f"UPDATE {table} SET run = ? WHERE run = ?", [run.id, other.id])
    database.execute("DELETE FROM links WHERE run = ?", [other.id])
    database.execute("DELETE FROM runs WHERE id = ?", [other.id])
    run.size, run.is_cut = run.size + other.size, run.is_cut or other.is_cut
    run.last_span = max(run.last_span, other.last_span)
    return run


def _candidates(database: sqlite3.Connection, end: str, history: list[int]) -> list[tuple[StoredRun, Link]]:
    query = (
        f"SELECT runs.*, link FROM links JOIN runs ON id = run WHERE {end} = ? AND {_HAS_ROOM} "
        f"ORDER BY links.rowid DESC LIMIT {_MOST_CANDIDATES}"
    )
    rows = database.execute(query, [exchange_key(history)])
    return [(StoredRun(*row), _decode_link(link)) for *row, link in rows]


def _packed(spans: list[Span]) -> bytes:
    """Compressed together, the spans of a trace store the history that they repeat only once."""
    return zstandard.compress(msgspec.msgpack.encode([span.record for span in spans]), level=1)


def _unpacked(batch: bytes) -> list[Json]:
    is_one_span = batch.startswith(b"{")  # As version 1 of the store kept them.
    records = [batch] if is_one_span else msgspec.msgpack.decode(zstandard.decompress(batch), type=list[memoryview])
    return [(msgspec.json if record[:1] == b"{" else msgspec.msgpack).decode(record) for record in records]
