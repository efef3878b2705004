"""The results so far, kept beside the output so that a stopped job can go on.

A journal is a series of records, each with its length and checksum: first what the job was, then each parcel's
results. It is only appended to, so a kill or a power cut costs its torn end and nothing else.
"""

from __future__ import annotations

import hashlib
import os
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import FileIO
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from oat._apps.bulk.job import Job, Scored
from oat._apps.bulk.parcels import Parcel
from oat._data.readers import Tally, input_files
from oat._data.runs import Skipped
from oat._errors import OatError
from oat._io.files import lock, remove_drafts, writing

_MAGIC = b"oat journal 1\n"
_FRAME = struct.Struct("<QI")


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.partial")


def terms_of(job: Job, paths: list[str], other_options: object) -> dict[str, str]:
    """All that the results depend on, by the name that a refusal gives it."""
    read = job.options
    labels = read.label_table
    options = job.layout.name, job.alpha, job.explain, read.format, read.outcome, read.threshold, read.limits
    stats = ((file, file.stat()) for file in input_files(paths) if file.is_file())
    files = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
    terms = {
        "oat's version": version("oat-trace"),
        "the model": job.scorer.fingerprint,
        "the options": (options, read.columns, read.task_id, read.unfinished, other_options),
        "the input": (paths.count("-"), files, labels),
    }
    return {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in terms.items()}


class Journal:
    def __init__(self, path: Path, file: FileIO) -> None:
        self.path, self._file = path, file
        self.is_empty = True
        self._end = 0

    def start(self, terms: dict[str, str], *, resume: bool) -> None:
        if not _MAGIC.startswith(self._file.read(len(_MAGIC))):
            self.is_empty = False
            raise OatError(f"{self.path} is in the way, and is not oat's. Move it, or choose another output.")
        earlier = next(self._records(), None) if resume else None
        if earlier is None:
            self._file.truncate(0)
            self._append(_MAGIC + _framed(msgspec.json.encode(terms)))
            return
        self.is_empty = False
        before = msgspec.json.decode(earlier)
        if changed := [name for name, value in terms.items() if before.get(name) != value]:
            raise self._refusal(" and ".join(changed))

    def replay(self, parcels: Iterator[Parcel]) -> Iterator[Scored]:
        """The stored results, each checked against the parcel that it takes from `parcels`."""
        for scored in self.results():
            parcel = next(parcels, None)
            if parcel is None or parcel.checksum() != scored.checksum:
                raise self._refusal("the input")
            yield scored
        self._file.truncate(self._end)

    def add(self, scored: Scored) -> None:
        self._append(_framed(msgspec.msgpack.encode(scored)))
        self.is_empty = self.is_empty and not scored.distances

    def discard(self) -> None:
        """Have the journal removed when the job ends, as no later command could resume from it."""
        self.is_empty = True

    def results(self) -> Iterator[Scored]:
        for record in islice(self._records(), 1, None):
            fields = msgspec.msgpack.decode(record)
            yield Scored(**{**fields, "tally": _tally(fields["tally"])})

    def _records(self) -> Iterator[bytes]:
        size = os.fstat(self._file.fileno()).st_size
        self._end = self._file.seek(len(_MAGIC))
        while self._end + _FRAME.size <= size:
            length, checksum = _FRAME.unpack(self._file.read(_FRAME.size))
            if not 0 < length <= size - self._end - _FRAME.size:
                return
            if zlib.crc32(record := self._file.read(length)) != checksum:
                return
            self._end = self._file.tell()
            yield record

    def _append(self, data: bytes) -> None:
        rest = memoryview(data)
        with writing(self.path):
            while rest:
                rest = rest[self._file.write(rest) :]

    def _refusal(self, changed: str) -> OatError:
        return OatError(
            f"cannot resume from {self.path}: {changed} changed since it was written. "
            "Put that back, or leave out --resume to start again."
        )


@contextmanager
def journalled(output: Path, terms: dict[str, str], *, resume: bool) -> Iterator[Journal]:
    """The journal of an output. It is removed when the block ends well, or fails before any run is scored."""
    path = journal_path(output)
    with writing(output):
        file = FileIO(path, "a+")
    with file:
        lock(file, f"another oat is writing {output}. Wait for it, or choose another output.")
        file.seek(0)
        journal = Journal(path, file)
        try:
            journal.start(terms, resume=resume)
            if resume:
                remove_drafts(output)
            yield journal
            journal.discard()
        finally:
            if journal.is_empty:
                if sys.platform == "win32":
                    file.close()
                path.unlink(missing_ok=True)


def _framed(record: bytes) -> bytes:
    return _FRAME.pack(len(record), zlib.crc32(record)) + record


def _tally(fields: dict[str, Any]) -> Tally:
    counters = {name: Counter(value) for name, value in fields.items() if isinstance(value, dict)}
    return Tally(**{**fields, **counters, "first_skipped": [Skipped(**item) for item in fields["first_skipped"]]})
