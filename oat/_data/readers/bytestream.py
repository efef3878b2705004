"""A file's bytes as UTF-8, whatever compression and encoding it was saved with."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import json
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from oat._data.readers.jsontext import decode_text
from oat._data.readers.limits import Limits
from oat._data.readers.protobuf import is_otlp
from oat._data.readers.values import encodable
from oat._errors import OatError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

# Text compresses tenfold, and traces that repeat their history a hundredfold.
_BOMB_RATIO = 500
# xopen would do this too, but of a small file that was cut off it gives nothing, and it takes 30 ms to import.
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\xfd7zX": lzma.open,
    b"BZh": bz2.open,
}
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)
# Larger blocks fall out of the processor's cache, and each takes fresh pages from the system.
_BLOCK_BYTES = 1 << 16
# Enough to tell protobuf from text, and less than any line that a live reader waits for.
_SIGNATURE_BYTES = 5
ZIP, PARQUET, HDF5 = b"PK\x03\x04", b"PAR1", b"\x89HDF"


class CutOffError(OatError):
    """The file is damaged from some point on. What was read before that point can still be used."""


class ByteStream:
    """Iterates over blocks of decompressed UTF-8, as they arrive. Binary formats pass through unchanged."""

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._stored, self._limits = _Counted(file), limits
        self._open = next((opener for mark, opener in _OPENERS.items() if self._stored.head.startswith(mark)), None)
        self.compressed = self._open is not None

    @property
    def consumed(self) -> int:
        """Bytes taken from the file so far."""
        return self._stored.count

    def __iter__(self) -> Iterator[bytes]:
        produced = 0
        file = self._open(io.BufferedReader(self._stored)) if self._open else self._stored
        try:
            for block in _as_utf8(iter(partial(file.read1, _BLOCK_BYTES), b"")):
                produced += len(block)
                if produced > max(self._limits.file_bytes, _BOMB_RATIO * self.consumed):
                    raise self._limits.exceeded("file_mb", "the file's decompressed size")
                yield block
        except DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise _unreadable(error) from None
            raise CutOffError(f"the compressed data is damaged or cut off ({error}). Copy the file again.") from None


class _Counted(io.RawIOBase):
    """Counts the bytes read and keeps the first few, because a pipe can neither tell nor seek."""

    def __init__(self, file: Any) -> None:
        self._file, self.head, self.count = file, file.read(4), 0

    def readable(self) -> bool:
        return True

    def read1(self, size: int) -> bytes:
        data: bytes = self.head[self.count :][:size] or self._file.read1(size)
        self.count += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read1(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_stream(path: Path | None, limits: Limits) -> Iterator[ByteStream]:
    """Open a file, or standard input for None."""
    try:
        file = nullcontext(sys.stdin.buffer) if path is None else path.open("rb")
    except OSError as error:
        raise _unreadable(error) from None
    with file as opened:
        yield ByteStream(opened, limits)


def read_whole(path: Path, limits: Limits) -> bytes:
    with open_stream(path, limits) as stream:
        return joined(stream, limits)


def read_text(path: Path, limits: Limits | None = None) -> str:
    """A text file, in any encoding and compression that traces may have. An OatError does not name the file."""
    return encodable(decode_text(read_whole(path, limits or Limits())))


def peek(path: Path, size: int = 4096) -> bytes:
    """The start of a regular file, to tell what it is. The zeros of UTF-16 are dropped."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(size).replace(b"\0", b"")
    except OSError:
        return b""


def joined(blocks: Iterable[bytes], limits: Limits) -> bytes:
    held, size = [], 0
    for block in blocks:
        size += len(block)
        if size > limits.file_bytes:
            raise limits.exceeded("file_mb", "the file does not hold one run a line, and its size")
        held.append(block)
    return b"".join(held)


def _unreadable(error: OSError) -> OatError:
    return OatError(f"cannot read it: {error.strerror or error}. Check the path and its permissions.")


def _as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    head = b""
    while len(head) < _SIGNATURE_BYTES and (block := next(blocks, None)) is not None:
        head += block
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8") or is_otlp(head):
        yield head.removeprefix(codecs.BOM_UTF8)
        yield from blocks
    else:
        for text in codecs.iterdecode(chain([head], blocks), encoding, "replace"):
            yield text.encode()
