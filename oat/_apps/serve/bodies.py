"""Reading the bodies of requests, and working on them, in bounded memory."""

from __future__ import annotations

import asyncio
import gzip
import io
import time
import zlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from starlette.requests import ClientDisconnect

from oat._data.readers.limits import MEGABYTE

_MOST_REQUESTS = 64
_FULL_BODIES_IN_MEMORY = 2
_UPLOAD_SECONDS = 30
# A decoded object takes a few hundred bytes, however few spell it.
_MOST_OBJECTS = 2_000_000
_JSON_OBJECT, _PROTOBUF_SPAN_OR_VALUE = ord("{"), 0x12


class RequestError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Body(NamedTuple):
    chunks: AsyncIterator[bytes]
    encoding: str = ""
    stated_size: int = 0


class Bodies:
    """The requests of one kind that are being received or wait for their turn."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._arrivals: dict[io.BytesIO, float] = {}
        self.thread = ThreadPoolExecutor(1)
        """There is one, so that only one body is decompressed and decoded at a time."""

    def earliest_arrival(self) -> float:
        """Every request that came before this time has been answered. Any thread may ask."""
        return min([time.time(), *self._arrivals.copy().values()])

    async def answer(self, body: Body, work: Callable[[bytes], bytes]) -> bytes:
        """Receive a body, and give what `work` makes of it once it is decompressed."""
        if body.stated_size > self._limit:
            raise self._too_large("as sent")
        is_busy = len(self._arrivals) >= _MOST_REQUESTS
        buffer, size = io.BytesIO(), 0
        self._arrivals[buffer] = time.time()
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                async for chunk in body.chunks:
                    size += len(chunk)
                    if size > self._limit:
                        raise self._too_large("as sent")
                    # A busy server reads on and keeps nothing, as a client that is cut off may never see the answer.
                    held = sum(other.tell() for other in self._arrivals)
                    is_busy = is_busy or held + len(chunk) > _FULL_BODIES_IN_MEMORY * self._limit
                    if not is_busy:
                        buffer.write(chunk)
            if is_busy:
                raise RequestError(429, "the server has too many requests waiting. Send this one again.")
            return await asyncio.get_running_loop().run_in_executor(
                self.thread, lambda: work(self._decompressed(buffer.getvalue(), body.encoding))
            )
        except (TimeoutError, ClientDisconnect) as error:
            raise RequestError(503, f"the body did not arrive within {_UPLOAD_SECONDS} s. Send it again.") from error
        finally:
            del self._arrivals[buffer]

    def _decompressed(self, body: bytes, encoding: str) -> bytes:
        if encoding == "gzip":
            try:
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(self._limit + 1)
            except (OSError, EOFError, zlib.error) as error:
                raise RequestError(400, f"the body is not whole gzip: {error}.") from error
            if len(body) > self._limit:
                raise self._too_large("once decompressed")
        elif encoding not in ("", "identity"):
            raise RequestError(415, "the Content-Encoding is not known. Send gzip, or no compression.")
        if max(_count(body, _JSON_OBJECT), _count(body, _PROTOBUF_SPAN_OR_VALUE)) > _MOST_OBJECTS:
            raise RequestError(413, f"the body holds over {_MOST_OBJECTS:,} objects. Send smaller batches.")
        return body

    def _too_large(self, when: str) -> RequestError:
        limit = f"{self._limit / MEGABYTE:.3g} MB"
        return RequestError(413, f"the body is over {limit} {when}. Send smaller batches, or raise --max-request-mb.")


def _count(body: bytes, code: int) -> int:
    """As `bytes.count`, in less than half the time. Pieces of this size stay in the processor's cache."""
    pieces = np.array_split(np.frombuffer(body, np.uint8), 1 + len(body) // (128 << 10))
    return sum(int(np.count_nonzero(piece == code)) for piece in pieces)
