"""Cutting a source into pieces that can be decoded apart, in any process."""

from __future__ import annotations

import io
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Generic, Literal, TypeVar

from oat._data.readers import tables
from oat._data.readers.bytestream import HDF5, PARQUET, ZIP, ByteStream, CutOffError, joined, open_stream
from oat._data.readers.detection import LOOKAHEAD, layout
from oat._data.readers.documents import opens_a_document, parse
from oat._data.readers.episodes import reading as episodes
from oat._data.readers.episodes.columns import TITLE_LINES
from oat._data.readers.jsontext import BrokenJsonError, plain
from oat._data.readers.limits import MEGABYTE, Limits
from oat._data.readers.options import ReadOptions
from oat._data.readers.protobuf import is_otlp
from oat._data.readers.sources import InputFile, Source, find_files, is_path, paths_in
from oat._data.runs import Run
from oat._errors import OatError

_CHUNK_BYTES = MEGABYTE
_CHUNK_LINES = 2048
_CHUNK_RECORDS = 64
# A sample of an Inspect log carries all its events.
_CHUNK_SAMPLES = 4
_SHORTEST_RECORD = 16
_MOST_IDLE_LINES = 1_000_000
_T = TypeVar("_T")
_MEMORY = InputFile(None, "memory")


@dataclass(frozen=True)
class Chunk:
    """A piece of input. The same source always gives the same chunks."""

    file: InputFile
    kind: Literal["lines", "records", "document", "log", "episodes", "problem"]
    data: Any
    """lines: undecoded lines, a run on each. records: decoded values, a run in each. document: a whole file's
    bytes. log: decoded values that make runs together. episodes: those found in a numeric table. problem: an
    OatError, which may also stand for a line or a record."""
    size: int = 0
    """Bytes of input, as stored. Data in memory has none."""
    line: int = 1
    """The number of the first line."""
    place: int = 1
    """The number of the first record, which blank lines do not change."""


def chunks(source: Source, options: ReadOptions | None = None) -> Iterator[Chunk]:
    options = options or ReadOptions()
    paths = paths_in(source)
    if paths is None:
        yield from _memory_chunks(source, options)
        return
    for file in find_files(paths):
        if file.address:  # A viewer that fails halfway stops the command, as what is missing cannot be named.
            from oat._data.readers.viewers.viewer import logs

            yield from (Chunk(file, "log", log) for log in logs(file.address, options.project, options.since))
            continue
        try:
            with open_stream(file.path, options.limits) as stream:
                reported = 0
                for chunk in _file_chunks(file, stream, options):
                    yield replace(chunk, size=chunk.size or stream.consumed - reported)
                    reported = stream.consumed
        except OatError as error:
            yield Chunk(file, "problem", OatError(str(error)))


def _memory_chunks(source: Any, options: ReadOptions) -> Iterator[Chunk]:
    if tables.is_table(source) and (found := episodes.in_frame(_MEMORY, source, options)):
        yield from (Chunk(_MEMORY, "episodes", batch) for batch in found)
    elif tables.is_table(source):
        yield from _record_chunks(_MEMORY, map(_plain, tables.rows(source)), options)
    elif isinstance(source, Run | Mapping) or hasattr(source, "model_dump") or _is_matrix(source):
        yield from _record_chunks(_MEMORY, iter([_plain(source)]), options)
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        values = iter(source)
        head = list(islice(values, 1))
        if isinstance(source, io.IOBase):
            raise OatError("cannot read runs from an open file. Give its path, or the records it holds.")
        if head and is_path(head[0]):
            paths = [*head, *values]
            if paths_in(paths) is None:
                raise OatError("the list mixes paths and runs. Read the paths with oat.read, and join the lists.")
            yield from chunks(paths, options)
        else:
            yield from _record_chunks(_MEMORY, map(_plain, chain(head, values)), options)
    else:
        raise OatError(f"cannot read runs from {type(source).__name__}. Give a path, a run or a list of runs.")


def _is_matrix(value: Any) -> bool:
    """A bare array of numbers with two axes is the observations of one episode."""
    return getattr(value, "ndim", 0) == 2 and getattr(value, "dtype", None) != "object"


def _plain(value: object) -> Any:
    if _is_matrix(value):
        value = {"observation": value}
    try:
        return value if isinstance(value, OatError) else plain(value)
    except OatError as error:
        return error


def _record_chunks(
    file: InputFile, records: Iterator[Any], options: ReadOptions, size: int = _CHUNK_RECORDS
) -> Iterator[Chunk]:
    rewindable = _Rewindable(records)
    found = layout(islice(rewindable.ahead(), LOOKAHEAD), options)
    records = rewindable.rewound()
    if found is None and file.found:
        yield Chunk(file, "log", list(islice(records, LOOKAHEAD)))
    elif found not in (None, "runs"):
        yield Chunk(file, "log", list(records))
    else:
        place = 1
        while batch := list(islice(records, size)):
            yield Chunk(file, "records", batch, place=place)
            place += len(batch)


def _file_chunks(file: InputFile, stream: ByteStream, options: ReadOptions) -> Iterator[Chunk]:
    blocks = _Rewindable(iter(stream))
    head = next(blocks.ahead(), b"")
    if head.startswith((PARQUET, ZIP, HDF5)):
        on_disk = file.path if file.path and file.path.is_file() and not stream.compressed else None
        source = on_disk or io.BytesIO(joined(blocks.rewound(), options.limits))
        if head.startswith(ZIP):
            from oat._data.readers.archives import eval_samples

            pieces = _record_chunks(file, eval_samples(source, options.limits), options, _CHUNK_SAMPLES)
        elif found := (episodes.in_hdf5 if head.startswith(HDF5) else episodes.in_parquet)(file, source, options):
            pieces = (Chunk(file, "episodes", batch) for batch in found)
        else:
            pieces = _record_chunks(file, map(_plain, tables.parquet_rows(source, options.limits)), options)
        for n, chunk in enumerate(pieces):
            yield replace(chunk, size=on_disk.stat().st_size) if on_disk and n == 0 else chunk
    elif found := episodes.in_text(file, _first_lines(blocks.ahead()), blocks.rewound(), options):
        yield from (Chunk(file, "episodes", batch) for batch in found)
    elif not file.companions and not is_otlp(head) and _has_a_run_a_line(blocks.ahead(), options):
        yield from _line_chunks(file, split_lines(blocks.rewound(), options.limits))
    else:
        data = joined(blocks.ahead(), options.limits)
        blocks.forget()
        if blocks.error is None or (data and isinstance(blocks.error, CutOffError)):
            yield Chunk(file, "document", data)
        if blocks.error:
            raise blocks.error


def _first_lines(blocks: Iterator[bytes]) -> bytes:
    """Enough of the start to find a table's header below its title. Of JSON, any start is enough."""
    start = b""
    for block in blocks:
        start += block
        if start.count(b"\n") > TITLE_LINES or start.lstrip().startswith((b"{", b"[")) or len(start) > MEGABYTE:
            break
    return start


class _Rewindable(Generic[_T]):
    """A stream whose start can be read twice. An error met while looking ahead is raised on the second reading."""

    def __init__(self, values: Iterator[_T]) -> None:
        self.error: OatError | None = None
        self._values = values
        self._seen: deque[_T] = deque()

    def ahead(self) -> Iterator[_T]:
        yield from list(self._seen)
        try:
            # Not `yield from`, which would close the stream when the look ends.
            for value in self._values:
                self._seen.append(value)
                yield value
        except OatError as error:
            self.error = error

    def rewound(self) -> Iterator[_T]:
        while self._seen:
            yield self._seen.popleft()
        if self.error:
            raise self.error
        yield from self._values

    def forget(self) -> None:
        self._seen.clear()


def _has_a_run_a_line(blocks: Iterator[bytes], options: ReadOptions) -> bool:
    """Whether each line is a run. Several lines are looked at, since the first may be broken."""
    start, size, is_huge = b"", 0, False

    def bounded() -> Iterator[bytes]:
        nonlocal start, size, is_huge
        for block in blocks:
            start, size = start or block.lstrip()[:1], size + len(block)
            yield block
            if is_huge := size > options.limits.file_bytes:
                return

    lines = (line for line in split_lines(bounded(), options.limits) if is_filled(line))
    head = list(islice(lines, 3))
    if len(head) < 2:
        # One JSON value on one line, or else a line so long that the bound fell within it.
        return is_huge and start == b"{"
    opening = parse(head[0], options.limits)
    if isinstance(opening, BrokenJsonError) and opens_a_document([b"" if isinstance(h, OatError) else h for h in head]):
        return False
    records = (parse(line, options.limits) for line in islice(chain(head[1:], lines), LOOKAHEAD))
    return layout(chain([opening], records), options) == "runs"


def split_lines(blocks: Iterable[bytes], limits: Limits) -> Iterator[bytes | OatError]:
    """Each line, or an error in place of one that is too long. Such a line is never held in memory."""
    limit = limits.record_bytes
    too_long = limits.exceeded("record_mb", "the line's size")
    pieces: list[bytes] = []
    size = idle = 0
    for block in blocks:
        start = 0
        # `find` is several times as fast as `split` where lines are long.
        while (end := block.find(b"\n", start)) >= 0:
            line, start = block[start:end], end + 1
            if size + len(line) > limit:
                yield too_long
            else:
                yield b"".join([*pieces, line]) if size else line
            # Compression packs a billion blank lines into a megabyte. A broken line counts more, as it is reported.
            is_short = size + len(line) < _SHORTEST_RECORD
            idle += 1 if not size and (not line or line.isspace()) else 20 if is_short else -min(idle, 100)
            if idle > _MOST_IDLE_LINES:
                yield OatError("too many lines are blank or broken to go on. Remove them.")
                return
            pieces, size = [], 0
        size += len(block) - start
        if size > limit:
            pieces = []
        else:
            pieces.append(block[start:])
    if size:
        yield too_long if size > limit else b"".join(pieces)


def is_filled(line: bytes | OatError) -> bool:
    return isinstance(line, OatError) or not (line == b"" or line.isspace())


def _line_chunks(file: InputFile, lines: Iterator[bytes | OatError]) -> Iterator[Chunk]:
    batch: list[bytes | OatError] = []
    size, start, place, filled = 0, 1, 1, 0
    try:
        for line in lines:
            batch.append(line)
            if is_filled(line):
                filled += 1
                size += len(line) if isinstance(line, bytes) else 0
            if size >= _CHUNK_BYTES or len(batch) >= _CHUNK_LINES:
                if filled:
                    yield Chunk(file, "lines", batch, line=start, place=place)
                batch, size, start, place, filled = [], 0, start + len(batch), place + filled, 0
    except OatError:
        # The lines before the damage are still good.
        if filled:
            yield Chunk(file, "lines", batch, line=start, place=place)
        raise
    if filled:
        yield Chunk(file, "lines", batch, line=start, place=place)
