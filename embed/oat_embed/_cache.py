"""Vectors on disk, by encoder and text. It holds no text, and a cache that fails costs only time."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oat_embed._encoder import EncoderError, Vectors
from oat_embed._hub import cache_folder

_SETTING = "OAT_VECTOR_CACHE_MB"
_DEFAULT_MEGABYTES = "2048"
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class VectorCache:
    """Many threads and processes may share one. Past its size, the oldest vectors make room."""

    path: Path
    encoder: str
    """Differs whenever the vectors may."""
    most_bytes: int

    @classmethod
    def default(cls, encoder: str) -> VectorCache | None:
        """None where the user has turned it off."""
        setting = os.environ.get(_SETTING) or _DEFAULT_MEGABYTES
        if not setting.isdecimal():
            raise EncoderError(f"{_SETTING} is {setting!r}. Give a whole number of megabytes, or 0 for no cache.")
        return cls(cache_folder() / "vectors.sqlite", encoder, int(setting) << 20) if int(setting) else None

    def get(self, texts: list[str]) -> dict[str, Vectors]:
        found = {}
        with suppress(sqlite3.Error, OSError), self._opened() as database:
            for text in texts:
                key = self._key(text)
                row = database.execute("SELECT vector, checksum FROM vectors WHERE key = ?", (key,)).fetchone()
                if row and isinstance(row[0], bytes) and _checksum(key, row[0]) == row[1]:
                    found[text] = np.frombuffer(row[0], "<f4")
        return found

    def put(self, vectors: Mapping[str, Vectors]) -> None:
        pairs = [(self._key(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
        with suppress(sqlite3.Error, OSError), self._opened() as database, database:
            rows = [(key, data, _checksum(key, data)) for key, data in pairs]
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            while _bytes_used(database) > self.most_bytes:
                oldest = "SELECT rowid FROM vectors ORDER BY rowid LIMIT 64"
                if not database.execute(f"DELETE FROM vectors WHERE rowid IN ({oldest})").rowcount:
                    break

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.encoder}\0{text}".encode(errors="surrogatepass")).digest()[:16]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # A vector gives away much of its text, so only the owner may read it.
        if not self.path.exists():
            self.path.touch(0o600)
        try:
            with closing(sqlite3.connect(self.path, timeout=_PATIENCE_SECONDS)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, checksum INTEGER)")
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self.path.unlink(missing_ok=True)
            raise


def _checksum(key: bytes, vector: bytes) -> int:
    """SQLite does not notice damage inside a value."""
    return zlib.crc32(vector, zlib.crc32(key))


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
