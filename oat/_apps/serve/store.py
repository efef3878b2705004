"""The database in which a server keeps whatever it has acknowledged and not yet passed on."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from oat._errors import OatError
from oat._io.files import lock, writing

_VERSION = 2
_SETTINGS = f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {8 << 20};"
_SCHEMA = """
-- Of a trace's spans that came in one request, the first holds the records of all.
CREATE TABLE IF NOT EXISTS spans (trace TEXT, id TEXT, parent TEXT, record BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS spans_by_trace ON spans (trace, id);

CREATE TABLE traces (id TEXT PRIMARY KEY, run TEXT, size INTEGER) WITHOUT ROWID;
CREATE INDEX traces_by_run ON traces (run);

CREATE TABLE runs (
    id TEXT PRIMARY KEY, session TEXT, size INTEGER, is_cut INTEGER, is_whole INTEGER, last_span REAL, due REAL
) WITHOUT ROWID;
CREATE INDEX runs_by_due ON runs (due, last_span);
CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;

-- The two ends of each chain of traces that repeat the conversation so far.
CREATE TABLE links (run TEXT PRIMARY KEY, head TEXT, tail TEXT, link BLOB);
CREATE INDEX links_by_head ON links (head);
CREATE INDEX links_by_tail ON links (tail);

-- A run's latest line: its id, a hash of what was scored, and the annotations that flag it.
CREATE TABLE lines (run TEXT, id TEXT, digest BLOB, flags BLOB);
CREATE INDEX lines_by_run ON lines (run);

-- Scored traces whose spans are gone, so that an exporter's retry is not scored again.
CREATE TABLE forgotten (id TEXT PRIMARY KEY, time REAL, span_ids TEXT);
CREATE INDEX forgotten_by_time ON forgotten (time);

-- `start` is the place in the output at which writing these lines began.
CREATE TABLE IF NOT EXISTS results (start INTEGER, lines BLOB);

CREATE TABLE IF NOT EXISTS annotations (id TEXT PRIMARY KEY, due REAL, first_refused REAL, annotation BLOB);
CREATE INDEX IF NOT EXISTS annotations_by_due ON annotations (due);
"""
# Version 1 listed traces as waiting or finished, and kept a finished one's spans only while it had a session.
_FROM_VERSION_1 = """
CREATE TEMP TABLE old AS
    SELECT id, session, size, is_cut, is_whole, last_span, due FROM waiting
    UNION ALL SELECT id, session, size, 0, 1, time, NULL FROM finished WHERE session IS NOT NULL;
INSERT INTO traces
    SELECT id, min(id) OVER (PARTITION BY session, CASE WHEN session IS NULL THEN id END), size FROM old;
INSERT INTO runs SELECT run, session, sum(old.size), max(is_cut), min(is_whole), max(last_span), max(due)
    FROM old JOIN traces USING (id) GROUP BY run;
INSERT INTO forgotten SELECT id, time, span_ids FROM finished WHERE session IS NULL;
DROP TABLE waiting;
DROP TABLE finished;
"""


class Store:
    """The open database. Threads may share it, but processes may not."""

    def __init__(self, database: sqlite3.Connection, folder: Path, capacity: int) -> None:
        self._database, self._folder, self._capacity = database, folder, capacity
        self._lock = threading.Lock()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Every change made in the block is on disk when it ends, or none is."""
        with self._lock, _explained(self._folder), self._database:
            yield self._database

    def close(self) -> None:
        """A thread that was not waited for may still be in a transaction."""
        with self._lock:
            self._database.close()

    def fullness(self, database: sqlite3.Connection) -> float:
        """The share of the capacity that is in use. Freed pages are used again before the file grows."""
        pages, free_pages, page_size = (
            int(database.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free_pages) * page_size / self._capacity


@contextmanager
def open_store(folder: Path, capacity: int) -> Iterator[Store]:
    with ExitStack() as stack:
        with writing(folder):
            # Spans are kept as they came, secrets included.
            folder.mkdir(mode=0o700, exist_ok=True)
            lock_file = stack.enter_context((folder / "lock").open("ab"))
        lock(lock_file, f"another server is using {folder}. Give each server its own -o and --store.")
        with _explained(folder):
            database = stack.enter_context(closing(sqlite3.connect(folder / "store.sqlite", check_same_thread=False)))
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > _VERSION:
                raise OatError(f"{folder} was written by a newer oat. Upgrade, or choose another --store.")
            database.executescript(_SETTINGS)
            if version < _VERSION:
                migration = _FROM_VERSION_1 if version else ""
                database.executescript(f"BEGIN; {_SCHEMA} {migration} PRAGMA user_version = {_VERSION}; COMMIT;")
        yield stack.enter_context(closing(Store(database, folder, capacity)))


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise OatError(
            f"cannot use the store {folder}: {error}. Free some space, or choose another --store."
        ) from error
