"""Remembering which events were sent, since an OTLP receiver can neither replace one nor be asked what it has."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from oat._errors import OatError

_MOST_REMEMBERED = 1_000_000


class SentEvents:
    def __init__(self) -> None:
        state_folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        self._path = state_folder / "oat" / "sent-events.sqlite"
        with self._database() as database:
            database.execute("CREATE TABLE IF NOT EXISTS sent (uid TEXT UNIQUE)")

    def unsent(self, uids: Iterable[str]) -> list[str]:
        with self._database() as database:
            return [uid for uid in uids if not database.execute("SELECT 1 FROM sent WHERE uid = ?", [uid]).fetchone()]

    def add(self, uids: Iterable[str]) -> None:
        with self._database() as database:
            database.executemany("INSERT OR IGNORE INTO sent VALUES (?)", ([uid] for uid in uids))
            database.execute("DELETE FROM sent WHERE rowid <= (SELECT max(rowid) FROM sent) - ?", [_MOST_REMEMBERED])

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path)) as database, database:
                yield database
        except (OSError, sqlite3.Error) as error:
            raise OatError(
                f"cannot keep the list of sent events in {self._path}: {error}. Set XDG_STATE_HOME to another folder."
            ) from error
