"""The records in a file that is read whole: one JSON value, an array, or lines."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from oat._data.readers.jsontext import BrokenJsonError, decode_text, loads, plain, unwrapped
from oat._data.readers.limits import MEGABYTE, Limits
from oat._data.readers.protobuf import file_requests, is_otlp
from oat._errors import OatError

# A decoded value takes up to a hundred bytes of memory, however short its text is.
_BYTES_PER_VALUE = 20
_MOST_BROKEN_LINES = 10_000
NO_MEMORY = "there is too little memory to read it. Split the file."
_BLANK = re.compile(r"[\s,]*")


class Entry(NamedTuple):
    where: str
    """Such as "line 3", or nothing for a file's only record."""
    value: Any
    """A record, or the OatError that takes its place."""


def parse(data: bytes | OatError, limits: Limits) -> Any:
    """The JSON value, or the OatError that says why there is none."""
    if isinstance(data, OatError):
        return data
    try:
        _check_density(data, limits)
        return unwrapped(loads(data))
    except OatError as error:
        return error
    except MemoryError:
        return OatError(NO_MEMORY)


def entries(data: bytes, limits: Limits) -> list[Entry]:
    if is_otlp(data):
        return [Entry(f"request {n}", request) for n, request in enumerate(file_requests(data), 1)]
    _check_density(data, limits)
    if not data or data.isspace():
        return []
    if len(data) > limits.record_bytes and (large := _large_array(data, limits)) is not None:
        return large
    try:
        value = unwrapped(loads(data))
    except BrokenJsonError as error:
        return _salvaged(data, error, limits)
    except OatError:
        return _lines(data, limits)
    if isinstance(value, list):
        return [Entry(f"item {n}", unwrapped(item)) for n, item in enumerate(value, 1)]
    return [Entry("", value)]


def opens_a_document(head: list[bytes]) -> bool:
    """Whether a file's first lines begin one value of many lines, and are not JSONL whose first line was cut off."""
    first, second, third = (line.strip() for line in (*head, b"", b"", b"")[:3])
    if isinstance(unwrapped(decode_text(second)), dict) and not third.startswith((b"]", b",")):
        return False
    return first in (b"{", b"[") or (first.startswith(b"[") and first.endswith((b"{", b"[", b"},", b"],")))


def _check_density(data: bytes, limits: Limits) -> None:
    most = max(limits.file_bytes // _BYTES_PER_VALUE, MEGABYTE)
    if len(data) > most and max(sum(map(data.count, (b",", b"{", b"["))), data.count(b"\n")) > most:
        raise limits.exceeded("file_mb", "it holds so many values that its size in memory")


def _large_array(data: bytes, limits: Limits) -> list[Entry] | None:
    try:
        array = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return None
    return [Entry(f"item {n}", _record(bytes(raw), limits)) for n, raw in enumerate(array, 1)]


def _record(data: bytes, limits: Limits) -> Any:
    return limits.exceeded("record_mb", "its size") if len(data) > limits.record_bytes else parse(data, limits)


def _lines(data: bytes, limits: Limits) -> list[Entry]:
    found, broken = [], 0
    for n, line in enumerate(io.BytesIO(data if b"\n" in data else data.replace(b"\r", b"\n")), 1):
        if not line.isspace():
            found.append(Entry(f"line {n}", _record(line.rstrip(), limits)))
            broken += isinstance(found[-1].value, OatError)
        if broken == _MOST_BROKEN_LINES:
            return [*found, Entry(f"after line {n}", OatError("too many lines are broken to go on. Fix the file."))]
    return found


def _salvaged(data: bytes, error: BrokenJsonError, limits: Limits) -> list[Entry]:
    """What can be read of a file that is not one JSON value."""
    head = [line for line in data[:MEGABYTE].splitlines() if line.strip()][:20]
    start = head[0].strip() if head else b""
    is_array = start.startswith(b"[") and not isinstance(parse(start, limits), list)
    if not opens_a_document(head):
        found = _lines(data, limits) if any(line.lstrip().startswith((b"{", b"[")) for line in head) else []
        if any(isinstance(entry.value, dict | list) for entry in found):
            return found
    found = list(_values(decode_text(data), is_array))
    return found if found and isinstance(found[0].value, dict | list) else [Entry(f"line {error.line}", error)]


def _values(text: str, is_array: bool) -> Iterator[Entry]:
    """The items of an array that was cut off, or indented values written one after another.

    jiter's partial mode would give the half of a run as if it were whole, and ijson stops at NaN.
    """
    decoder = json.JSONDecoder(strict=False)
    at, n = text.index("[") + 1 if is_array else 0, 0
    while (at := next(_BLANK.finditer(text, at)).end()) < len(text):
        n += 1
        if is_array and text[at] == "]" and text[at:].strip() == "]":
            return
        try:
            value, at = decoder.raw_decode(text, at)
            yield Entry(f"item {n}", plain(value))
        except json.JSONDecodeError as error:
            cause = error.msg.lower().removesuffix(" at")
            yield Entry(f"line {error.lineno} to the end", BrokenJsonError(cause, error.lineno, error.colno))
            return
        except (ValueError, RecursionError, OatError):
            yield Entry(f"item {n} to the end", BrokenJsonError("a value too deep or too long"))
            return
    if is_array:
        yield Entry(f"after item {n}", OatError("the array is not closed, so the file was cut off. Write it again."))
