"""From a chunk to runs. Whatever goes wrong with one run becomes a Skipped in its place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from oat._data.readers.bytestream import read_whole
from oat._data.readers.checks import check
from oat._data.readers.chunking import Chunk, is_filled
from oat._data.readers.detection import Layout, format_of, layout
from oat._data.readers.documents import NO_MEMORY, Entry, entries, parse
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import arrays, chat
from oat._data.readers.grading import grade, name_task
from oat._data.readers.jsontext import TOO_DEEP
from oat._data.readers.notices import listening
from oat._data.readers.options import ReadOptions
from oat._data.readers.protobuf import PROTOBUF_ENDINGS, is_otlp
from oat._data.readers.tally import Tally
from oat._data.readers.values import encodable, first, identifier, mapping, string
from oat._data.runs import Run, Skipped
from oat._errors import OatError

# A file with no run among this many records is taken to hold none.
_LONGEST_SEARCH = 10_000
UNEXPECTED = "its shape is one that oat did not expect"
# No known input raises any but the first three. If some does, it must still cost no other run.
_FAULTS = (OatError, RecursionError, MemoryError, TypeError, ValueError, LookupError, AttributeError)


def decode(chunk: Chunk, options: ReadOptions | None = None, tally: Tally | None = None) -> list[Run | Skipped]:
    decoder = _Decoder(chunk, options or ReadOptions(), tally or Tally())
    with listening(decoder.origin.note):
        return decoder.decode()


class _Decoder:
    """`where` is a record's position in words, for messages, and `place` is its number, for a run with no id."""

    def __init__(self, chunk: Chunk, options: ReadOptions, tally: Tally) -> None:
        self.chunk, self.options, self.tally = chunk, options, tally
        self.origin = Origin(chunk.file.path, options.limits, options.columns or {}, options.own_threshold)
        self.results: list[Run | Skipped] = []

    def decode(self) -> list[Run | Skipped]:
        chunk = self.chunk
        try:
            if chunk.kind == "problem":
                raise chunk.data
            if chunk.kind == "lines":
                limits, lines = self.options.limits, enumerate(chunk.data, chunk.line)
                self._each(((f"line {n}", parse(line, limits)) for n, line in lines if is_filled(line)), chunk.place)
            elif chunk.kind == "episodes":
                self._episodes()
            elif chunk.kind == "document":
                self._file(list(self._entries()))
            else:
                records = [Entry(f"item {n}", record) for n, record in enumerate(chunk.data, chunk.place)]
                self._file(records) if chunk.kind == "log" else self._each(records, chunk.place)
        except _FAULTS as error:
            self._skip(error, "", "")
        self.tally.rating = self.tally.rating or self.origin.rating
        if self.origin.has_score:
            self.tally.matched["threshold"] += 1
        return self.results

    def _episodes(self) -> None:
        for found in self.chunk.data:
            try:
                if isinstance(found.run, OatError):
                    raise found.run
                found.run.id = found.id or self._id("")
                self.origin.notes.clear()
                found.grade(self.origin)
                self._keep(found.run, arrays.FORMAT, found.fields, fills_file=not found.id)
            except _FAULTS as error:
                self._skip(error, found.where, "", found.id)

    def _entries(self) -> Iterator[Entry]:
        limits = self.options.limits
        yield from entries(self.chunk.data, limits)
        for path in self.chunk.file.companions:
            try:
                for where, value in entries(read_whole(path, limits), limits):
                    yield Entry(f"in {path.name} {where}".strip(), value)
            except _FAULTS as error:
                self._skip(error, f"in {path.name}", "")

    def _file(self, found: list[Entry]) -> None:
        records = [entry.value for entry in found if not isinstance(entry.value, OatError)]
        shape = layout(records[:_LONGEST_SEARCH], self.options)
        if shape == "runs":
            self._each(found, 1)
        elif shape is not None:
            for where, value in found:
                if isinstance(value, OatError):
                    self._skip(value, where, where.rpartition(" ")[2])
            self._collection(shape, records, "", "")
        elif self.chunk.file.found and (records or not found or _is_other_protobuf(self.chunk)):
            self.tally.pass_over(self.chunk.file.name)
        elif not found:
            raise OatError("it holds no runs. Check that the tool finished writing it.")
        elif len(records) > 1 and len(records) == len(found):
            raise _unknown(records[0])
        else:
            self._each(found, 1)

    def _each(self, found: Iterable[tuple[str, Any]], start: int, within: str = "") -> None:
        for n, (where, value) in enumerate(found, start):
            try:
                self._record(value, where, f"{within}{n}")
            except _FAULTS as error:
                self._skip(error, where, f"{within}{n}")

    def _record(self, record: Any, where: str, place: str) -> None:
        if isinstance(record, OatError):
            raise record
        if isinstance(record, list):
            shape = layout(record, self.options)
            if shape is None:
                raise _unknown(record)
            self._collection(shape, record, where, place)
            return
        known = format_of(record, self.options) if isinstance(record, dict) else None
        if known is None and self.options.keep_crashed and _lacks_messages(record):
            self._read(chat.PLAIN, record | {"messages": []}, where, place)
        elif known is None:
            self._skip(_unknown(record), where, place, _own_id(record))
        else:
            self._read(known, [record] if known.is_log else record, where, place)

    def _collection(self, shape: Layout, records: list[Any], where: str, place: str) -> None:
        if isinstance(shape, Format):
            self._read(shape, records, where, place)
        elif shape == "turns":
            self._record({"messages": records}, where, place or "1")
        else:
            self._each(((f"{where}, item {n}", record) for n, record in enumerate(records, 1)), 1, f"{place}.")

    def _read(self, known: Format, whole: Any, where: str, place: str) -> None:
        if known.is_log:
            whole = [mapping(record) for record in whole]
        parts = list(known.split(whole, self.origin)) if known.split else [whole]
        if not parts and self.chunk.file.found:
            self.tally.pass_over(self.chunk.file.name)
        elif not parts:
            raise OatError(f"it is in the format {known.name}, but holds no run of an agent. Check what was exported.")
        for n, part in enumerate(parts, 1):
            inner = str(n) if not where else place if len(parts) == 1 else f"{place}.{n}"
            at = where if len(parts) == 1 else f"{where}, run {n}".removeprefix(", ")
            run = None
            try:
                self.origin.notes.clear()
                run = known.read(part, self.origin)
                run.id = run.id or self._id(inner)
                self._keep(run, known, part, fills_file=not where and len(parts) == 1)
            except _FAULTS as error:
                self._skip(error, at, inner, run.id if run else _own_id(part))

    def _keep(self, run: Run, known: Format, part: Any, *, fills_file: bool) -> None:
        file = self.chunk.file
        name_task(run, part, self.options.task_id, self.tally)
        grade(run, part, file.name if fills_file and file.path else None, self.options, self.tally)
        calls = [call for step in run.steps for call in step.calls]
        check(run, calls, self.origin, self.options)
        for note, is_about_grade in self.origin.notes.items():
            if not is_about_grade or (run.success is None and self.options.outcome is None):
                self.tally.note(note)
        self.tally.count(run, len(calls), self.origin.dialect if known.has_dialects else known.name)
        self.results.append(run)

    def _skip(self, error: Exception, where: str, place: str, run_id: str | None = None) -> None:
        file = self.chunk.file
        at = ", ".join(filter(None, (str(file.path or file.name), where)))
        named = f" (id {run_id[:100]})" if run_id else ""
        skipped = Skipped(run_id or self._id(place), encodable(f"{at}{named}: {_cause(error)}"))
        self.tally.skip(skipped)
        self.results.append(skipped)

    def _id(self, place: str) -> str:
        return f"{self.chunk.file.name}:{place}" if place else self.chunk.file.name


def _cause(error: Exception) -> str:
    if isinstance(error, OatError):
        return str(error)
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, MemoryError):
        return NO_MEMORY
    return f"{UNEXPECTED} ({error!r:.200}). Please report this, with the record."


def _is_other_protobuf(chunk: Chunk) -> bool:
    """Models and graphs have the same ending as OTLP."""
    return chunk.kind == "document" and chunk.file.name.lower().endswith(PROTOBUF_ENDINGS) and not is_otlp(chunk.data)


def _lacks_messages(record: Any) -> bool:
    """A harness that catches a crash may write the task and the error alone."""
    return isinstance(record, dict) and record.get("task_id") is not None and record.get("messages") is None


def _own_id(record: Any) -> str | None:
    own = first(mapping(record), "id", "run_id", "traj_id", "instance_id")
    return None if isinstance(own, dict | list) else identifier(own)


def _unknown(record: Any) -> OatError:
    if isinstance(record, dict) and "messages" in record:
        found = f"`messages` is {string(record['messages'])[:40] or 'null'} and not a list"
    elif isinstance(record, dict):
        found = f"no known format has the keys {', '.join(list(record)[:8])[:200] or '(none)'}"
    else:
        found = f"{string(record)[:40] or 'null'} is not a run"
    return OatError(f'{found}. Write each run as {{"messages": [...]}}, or name the format with --format.')
