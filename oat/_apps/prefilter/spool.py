"""Holding runs aside until the whole batch is ranked, in memory at first and then on disk."""

from __future__ import annotations

import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from oat._data.runs import Run
from oat._errors import OatError

_IN_MEMORY = 32 << 20
_decode = msgspec.json.Decoder(Run).decode


class Spool:
    """All runs are added before any is read."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._bounds = array("q", [0])

    def add(self, encoded_run: bytes) -> None:
        with _explained():
            self._file.write(encoded_run)
        self._bounds.append(self._bounds[-1] + len(encoded_run))

    def __getitem__(self, place: int) -> Run:
        with _explained():
            self._file.seek(self._bounds[place])
            return _decode(self._file.read(self._bounds[place + 1] - self._bounds[place]))

    def close(self) -> None:
        # Closing flushes, and would hide the first report of a full disk behind a second.
        with suppress(OSError):
            self._file.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OatError(
            f"cannot keep the batch in a temporary file: {error.strerror or error}. "
            "Free some space, point TMPDIR elsewhere, or select by alpha, which keeps far less."
        ) from error
