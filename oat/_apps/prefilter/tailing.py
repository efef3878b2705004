"""The lines of a log that is still being written."""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from oat._data.readers import Limits
from oat._errors import OatError

_POLL_SECONDS = 0.1
_MARK_BYTES = 256


def generations(path: Path | None, follow: bool, limits: Limits) -> Iterator[Iterator[bytes | OatError]]:
    """The lines of the file, and then of each file that replaces it. With no path, those of standard input."""
    if path is None:
        yield _lines(sys.stdin.buffer, None, limits)
        return
    while True:
        try:
            file = path.open("rb")
        except OSError as error:
            raise OatError(f"cannot read {path}: {error.strerror or error}. Check the path.") from None
        with file:
            follow = follow and stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            yield _lines(file, path if follow else None, limits)
        if not follow:
            return


def _lines(file: BinaryIO, followed: Path | None, limits: Limits) -> Iterator[bytes | OatError]:
    """Half a line is held until the rest arrives. One that is too long gives an error, and is never held."""
    held, size, mark = bytearray(), 0, b""

    def whole() -> bytes | OatError:
        return limits.exceeded("record_mb", "the line's size") if size > limits.record_bytes else bytes(held)

    while True:
        if piece := file.readline(1 << 20):
            size, mark = size + len(piece), (mark + piece[-_MARK_BYTES:])[-_MARK_BYTES:]
            held += piece if size <= limits.record_bytes else b""
            if piece.endswith(b"\n"):
                yield whole()
                held, size = bytearray(), 0
        elif followed is None or not _awaits_more(file, followed, mark):
            break
    if size:
        yield whole()


def _awaits_more(file: BinaryIO, path: Path, mark: bytes) -> bool:
    """Wait a moment. False once the file has been rotated or rewritten, which its last bytes, `mark`, show."""
    time.sleep(_POLL_SECONDS)
    place = file.tell()
    file.seek(place - len(mark))
    if file.read(len(mark)) != mark:
        return False
    opened = os.fstat(file.fileno())
    with suppress(FileNotFoundError):
        return opened.st_size > place or os.path.samestat(opened, path.stat())
    return True
