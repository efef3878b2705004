"""Cutting the input into units of work, in the same way whoever does the work."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec

from oat._data.readers import Chunk, ReadOptions, Tally, decode
from oat._data.readers.limits import MEGABYTE
from oat._data.runs import Run, Skipped

# Enough runs to spread the cost of each array operation, and few enough for the arrays to stay in the cache.
_BYTES = MEGABYTE
_CHUNKS = 256
_LARGE_FILE = 8 * MEGABYTE
_STEPS = 2_000


@dataclass
class Shard:
    """Holds undecoded chunks, or else some of the runs of a large file, with what decoding it found."""

    chunks: list[Chunk] = field(default_factory=list)
    items: list[Run | Skipped] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    size: int = 0
    """Bytes of input, as stored."""

    def decoded(self, options: ReadOptions) -> tuple[list[Run | Skipped], Tally]:
        tally = Tally()
        tally.merge(self.tally)
        return self.items + [item for chunk in self.chunks for item in decode(chunk, options, tally)], tally

    def checksum(self) -> int:
        checksum = 0
        for part in [*self.items, *(part for chunk in self.chunks for part in _parts(chunk))]:
            data = part if isinstance(part, bytes) else msgspec.json.encode(part, enc_hook=str)
            checksum = zlib.crc32(data, checksum)
        return checksum


def shards(chunks: Iterable[Chunk], options: ReadOptions) -> Iterator[Shard]:
    """Small files travel together. A large one that must be read whole is decoded here, and its runs shared out."""
    shard, weight = Shard(), 0
    for chunk in chunks:
        own = _weight(chunk)
        is_large = chunk.kind in ("document", "log") and own > _LARGE_FILE
        if not is_large:
            shard.chunks.append(chunk)
            shard.size += chunk.size
            weight += own
        if shard.chunks and (is_large or weight >= _BYTES or len(shard.chunks) >= _CHUNKS):
            yield shard
            shard, weight = Shard(), 0
        if is_large:
            yield from _shared_out(chunk, options)
    if shard.chunks:
        yield shard


def _shared_out(chunk: Chunk, options: ReadOptions) -> Iterator[Shard]:
    tally = Tally()
    items = decode(chunk, options, tally)
    cuts, steps = [0], 0
    for place, item in enumerate(items):
        if steps >= _STEPS:
            cuts, steps = [*cuts, place], 0
        steps += len(item.steps) if isinstance(item, Run) else 1
    for start, end in pairwise([*cuts, len(items)]):
        yield Shard(items=items[start:end], tally=Tally() if start else tally, size=chunk.size // len(cuts))


def _parts(chunk: Chunk) -> list[object]:
    return chunk.data if isinstance(chunk.data, list) else [chunk.data]


def _weight(chunk: Chunk) -> int:
    """Roughly the decompressed size. A chunk of decoded records fills a shard by itself."""
    if chunk.kind in ("records", "log", "episodes"):
        return max(chunk.size, _BYTES)
    return sum(len(part) for part in _parts(chunk) if isinstance(part, bytes))
