"""Replies that were paid for, in SQLite. Each is on disk before anything else is done with it."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from oat._apps.judge.replies import Reply
from oat._errors import OatError
from oat._io.files import replacing

_APPLICATION_ID = b"oatj"
_ID_IN_HEADER = slice(68, 72)
_SCHEMA = f"""BEGIN EXCLUSIVE;
PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL, ending TEXT NOT NULL);
COMMIT;"""
_FORMAT_1 = b'{"oat_judge_journal":1}\n'


class Journal:
    """With no path, it is the one that all of the user's commands share."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        state_folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        self.path, self._is_shared = path or state_folder / "oat" / "judge.journal", path is None
        self._lock = threading.Lock()
        with self._explained():
            header = self._header()
            if header.startswith(_FORMAT_1):
                copy = _from_format_1(self.path)
                if not read_only:
                    with closing(copy), replacing(self.path, None) as file:
                        file.write(copy.serialize())
            elif header and header[_ID_IN_HEADER] != _APPLICATION_ID:
                raise OatError(f"{self.path} is not a journal of `oat judge`. Move it, or name another with --journal.")
            elif read_only:
                copy = sqlite3.connect(":memory:")
                if header:
                    with closing(self._connect()) as stored:
                        copy.deserialize(stored.serialize())
            self._database = copy if read_only else self._connect()
            self._database.executescript(_SCHEMA)

    @property
    def is_from_format_1(self) -> bool:
        """True until `mark_up_to_date`."""
        with self._explained():
            return bool(self._database.execute("PRAGMA user_version").fetchone()[0] == 1)

    def mark_up_to_date(self) -> None:
        with self._explained():
            self._database.execute("PRAGMA user_version = 0")

    def get(self, key: str) -> Reply | None:
        with self._explained():
            row = self._database.execute("SELECT reply, ending FROM replies WHERE key = ?", [key]).fetchone()
        return Reply(*row) if row else None

    @property
    def replies(self) -> dict[str, Reply]:
        with self._explained():
            return {key: Reply(*reply) for key, *reply in self._database.execute("SELECT * FROM replies")}

    def record(self, key: str, reply: Reply) -> None:
        with self._explained(), self._database:
            self._database.execute("REPLACE INTO replies VALUES (?, ?, ?)", [key, *reply])

    def close(self) -> None:
        self._database.close()

    def _connect(self) -> sqlite3.Connection:
        if self._is_shared:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=60 if self._is_shared else 0, check_same_thread=False)
        if not self._is_shared:  # Two copies of one command would both pay.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("SELECT 1 FROM sqlite_master")
        return database

    def _header(self) -> bytes:
        if not self.path.exists():
            return b""
        if not self.path.is_file():
            raise OatError(f"the journal {self.path} is not a plain file. Name another with --journal.")
        with self.path.open("rb") as file:
            return file.read(_ID_IN_HEADER.stop)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise OatError(f"another `oat judge` is using {self.path}. Wait for it to end.") from None
            raise OatError(
                f"cannot use the journal {self.path}: {error}. Free some space, or name another with --journal."
            ) from error


def _from_format_1(path: Path) -> sqlite3.Connection:
    """A reply a line."""
    database = sqlite3.connect(":memory:")
    database.executescript(f"{_SCHEMA} PRAGMA user_version = 1;")
    with path.open("rb") as lines, database:
        for line in lines:
            with suppress(ValueError):  # The header, or a line that a kill cut short.
                entry = {"ending": ""} | msgspec.json.decode(line, type=dict[str, str])
                database.execute("REPLACE INTO replies VALUES (:key, :reply, :ending)", entry)
    return database
