"""Replies that were paid for. Each is on disk before anything else is done with it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from oat._apps.prefilter.replies import Reply
from oat._errors import OatError
from oat._io.files import lock
from oat._io.jsonout import json_line

_HEADER = b'{"oat_judge_journal":1}\n'


class _Entry(msgspec.Struct):
    key: str
    reply: str
    ending: str = ""


class Journal:
    """With no path, replies are remembered only until the command ends."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()
        if path is None or (read_only and not path.exists()):
            return
        if path.exists() and not path.is_file():
            raise OatError(f"the journal {path} is not a plain file. Name another with --journal.")
        with self._explained():
            self._file = path.open("rb" if read_only else "a+b")
            if not read_only:
                lock(self._file, f"another `oat judge` is using {path}. Wait for it to end.")
            last = self._load(self._file)
            if not read_only and not last.endswith(b"\n"):
                self._write(b"\n" if last else _HEADER)

    def record(self, key: str, reply: Reply) -> None:
        with self._lock, self._explained():
            self.replies[key] = reply
            self._write(json_line(_Entry(key, *reply)))

    def close(self) -> None:
        if self._file:
            with self._lock, suppress(OSError):
                self._file.close()

    def _load(self, file: BinaryIO) -> bytes:
        """Read the entries, and give the last line."""
        file.seek(0)
        line = file.readline(len(_HEADER))
        if line not in (b"", _HEADER):
            raise OatError(f"{self.path} is not a journal of `oat judge`. Move it, or name another with --journal.")
        for line in file:
            # A kill or a full disk may have cut a line short.
            with suppress(ValueError):
                entry = msgspec.json.decode(line, type=_Entry)
                self.replies[entry.key] = Reply(entry.reply, entry.ending)
        return line

    def _write(self, data: bytes) -> None:
        if self._file:
            self._file.write(data)
            self._file.flush()
            os.fsync(self._file.fileno())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OatError(
                f"cannot use the journal {self.path}: {error.strerror or error}. "
                "Free some space, or name another with --journal."
            ) from error
