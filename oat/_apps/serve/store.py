"""The database in which a server keeps whatever it has acknowledged and not yet passed on."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from oat._errors import OatError
from oat._io.files import lock, writing

_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = {8 << 20};

CREATE TABLE IF NOT EXISTS spans (trace TEXT, id TEXT, parent TEXT, record BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS spans_by_trace ON spans (trace, id);

CREATE TABLE IF NOT EXISTS waiting (
    id TEXT PRIMARY KEY, session TEXT, root INTEGER, size INTEGER, is_cut INTEGER, is_whole INTEGER,
    last_span REAL, due REAL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS waiting_by_due ON waiting (due);
CREATE INDEX IF NOT EXISTS waiting_by_session ON waiting (session) WHERE session IS NOT NULL;

-- A finished trace keeps its session, and its spans, for as long as its conversation may go on.
CREATE TABLE IF NOT EXISTS finished (id TEXT PRIMARY KEY, session TEXT, size INTEGER, time REAL, span_ids TEXT);
CREATE INDEX IF NOT EXISTS finished_by_time ON finished (time);
CREATE INDEX IF NOT EXISTS finished_by_session ON finished (session) WHERE session IS NOT NULL;
CREATE INDEX IF NOT EXISTS conversations_by_time ON finished (time) WHERE session IS NOT NULL;

-- `start` is the place in the output at which writing these lines began.
CREATE TABLE IF NOT EXISTS results (start INTEGER, lines BLOB);

CREATE TABLE IF NOT EXISTS annotations (id TEXT PRIMARY KEY, due REAL, first_refused REAL, annotation BLOB);
CREATE INDEX IF NOT EXISTS annotations_by_due ON annotations (due);

PRAGMA user_version = {_VERSION};
"""


class Store:
    """Threads may share it. Processes may not."""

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
            if database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise OatError(f"{folder} was written by a newer oat. Upgrade, or choose another --store.")
            database.executescript(_SCHEMA)
        yield stack.enter_context(closing(Store(database, folder, capacity)))


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise OatError(
            f"cannot use the store {folder}: {error}. Free some space, or choose another --store."
        ) from error
