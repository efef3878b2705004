"""The lines of a log that is still being written, in any encoding that the readers take."""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Any, BinaryIO

from oat._data.readers import Limits
from oat._data.readers.bytestream import ByteStream
from oat._data.readers.chunking import split_lines
from oat._errors import OatError

Batch = list[bytes | OatError]
"""Lines that arrived together. An error stands for one that cannot be read."""

_POLL_SECONDS = 0.1
_MARK_BYTES = 256


def rotations(path: Path | None, follow: bool, limits: Limits) -> Iterator[Iterator[Batch]]:
    """Give the lines of the file, and then of each file that replaces it. With no path, read standard input."""
    if path is None:
        yield _batches(sys.stdin.buffer, limits)
        return
    while True:
        try:
            file = path.open("rb")
        except OSError as error:
            raise OatError(f"cannot read {path}: {error.strerror or error}. Check the path.") from None
        with file:
            follow = follow and stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            yield _batches(BufferedReader(_GrowingFile(file, path)) if follow else file, limits)
        if not follow:
            return


def _batches(file: BinaryIO, limits: Limits) -> Iterator[Batch]:
    """Half a line is held until the rest arrives."""
    arrived = 0

    def blocks() -> Iterator[bytes]:
        nonlocal arrived
        for block in ByteStream(file, limits):
            arrived += block.count(b"\n")
            yield block

    batch: Batch = []
    try:
        for line in split_lines(blocks(), limits):
            batch.append(line)
            if len(batch) >= arrived:
                yield batch
                batch, arrived = [], 0
    except OatError as error:  # The lines before the damage are still good.
        yield [*batch, error]


class _GrowingFile(RawIOBase):
    """A read waits for more to be written. The file ends only once it has been rotated or rewritten."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path = file, path
        self._mark = b""
        """The last bytes read, which a rewritten file no longer has in their place."""
        self._has_ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._has_ended:
            if data := self._file.read(len(buffer)):
                self._mark = (self._mark + data[-_MARK_BYTES:])[-_MARK_BYTES:]
                buffer[: len(data)] = data
                return len(data)
            time.sleep(_POLL_SECONDS)
            self._has_ended = self._is_replaced()
        return 0

    def _is_replaced(self) -> bool:
        place = self._file.tell()
        self._file.seek(place - len(self._mark))
        if self._file.read(len(self._mark)) != self._mark:
            return True
        opened = os.fstat(self._file.fileno())
        with suppress(FileNotFoundError):
            return opened.st_size <= place and not os.path.samestat(opened, self._path.stat())
        return False
