"""The results so far, kept in SQLite beside the output so that a stopped job can go on."""

from __future__ import annotations

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import msgspec

from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.shards import Shard
from oat._data.readers import input_files
from oat._errors import OatError
from oat._io.files import remove_drafts, writing

_APPLICATION_ID = b"oats"
# The lock keeps a second oat out. The log needs no sync for each shard, and a power cut costs only its end.
_SETUP = f"""
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, digest TEXT);
CREATE TABLE IF NOT EXISTS results (scored BLOB);
"""
_decode = msgspec.msgpack.Decoder(Scored, dec_hook=lambda _, counts: Counter(counts)).decode


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.partial")


def settings_of(job: Job, paths: list[str], other_options: object) -> dict[str, str]:
    """Hash each thing that the results depend on, under the name that a refusal to resume gives it."""
    stats = ((file, file.stat()) for file in input_files(paths) if file.is_file())
    files = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    settings = {
        "oat's version": version("oat-trace"),
        "the model": job.scorer.fingerprint,
        "the options": (job.layout.name, job.alpha, job.explain, job.options, other_options),
        "the input": (paths.count("-"), files, job.options.label_table),
    }
    return {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in settings.items()}


class Journal:
    """Stored results that do not fit the job are dropped, or with `must_resume` are a reason to stop."""

    def __init__(self, path: Path, database: sqlite3.Connection, settings: dict[str, str], must_resume: bool) -> None:
        self.path, self._database, self._must_resume = path, database, must_resume
        self.is_worth_keeping = True
        database.executescript(_SETUP)
        stored = database.execute("SELECT * FROM settings")
        if changed := [name for name, digest in stored if settings.get(name) != digest]:
            self._drop(1, " and ".join(changed))
        database.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())

    def replay(self, shards: Iterator[Shard], take: Callable[[Scored], None]) -> Iterator[Shard]:
        """Hand over each stored result whose shard is unchanged, and give the shards that are left."""
        for row, scored in enumerate(self.results(), 1):
            shard = next(shards, None)
            if shard is None or shard.checksum() != scored.checksum:
                self._drop(row, "the input")
                return chain([shard] if shard else [], shards)
            take(scored)
        return shards

    def add(self, scored: Scored) -> None:
        self._database.execute("INSERT INTO results VALUES (?)", [msgspec.msgpack.encode(scored)])

    def results(self) -> Iterator[Scored]:
        return (_decode(data) for (data,) in self._database.execute("SELECT scored FROM results ORDER BY rowid"))

    def _drop(self, first_row: int, changed: str) -> None:
        if self._must_resume:
            raise _refusal(self.path, changed)
        self._database.execute("DELETE FROM results WHERE rowid >= ?", [first_row])


@contextmanager
def journalled(output: Path, settings: dict[str, str], *, must_resume: bool) -> Iterator[Journal]:
    """Open the journal of an output. It is removed when the block ends well."""
    path, journal = journal_path(output), None
    with writing(output), path.open("a+b") as file:
        file.seek(0)
        header = file.read(72)
    if header.startswith(b"oat journal 1\n"):
        if must_resume:
            raise _refusal(path, "oat's version")
        path.unlink()
    elif header and not header.endswith(_APPLICATION_ID):
        raise OatError(f"{path} is in the way, and is not oat's. Move it, or choose another output.")
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            journal = Journal(path, database, settings, must_resume)
            remove_drafts(output)
            yield journal
            journal.is_worth_keeping = False
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise OatError(f"another oat is writing {output}. Wait for it, or choose another output.") from None
        if not (header or journal):
            _remove(path)
        raise OatError(f"cannot write {path}: {error}. Free some space, or delete it to start again.") from error
    finally:
        if journal and not journal.is_worth_keeping:
            _remove(path)


def _remove(path: Path) -> None:
    for ending in "-wal", "-journal", "":  # SQLite's own files stay behind on a full disk.
        Path(f"{path}{ending}").unlink(missing_ok=True)


def _refusal(path: Path, changed: str) -> OatError:
    return OatError(
        f"cannot resume from {path}: {changed} changed since it was written. "
        "Put that back, or leave out --resume to start again."
    )
