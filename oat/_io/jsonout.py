"""JSON for output. It decodes to the same values as any other, and a terminal that shows it acts on none of it."""

from __future__ import annotations

import re
from collections.abc import Iterable

import msgspec

# JSON escapes the C0 controls by itself. These are DEL, the C1 controls, line separators and direction controls.
_CONTROLS = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_ENCODER = msgspec.json.Encoder()


def to_json(value: object) -> bytes:
    return _escaped(_ENCODER.encode(value))


def json_line(value: object, *, indent: bool = False) -> bytes:
    """One value and a newline. With `indent`, the value is spread over lines for people to read."""
    data = to_json(value)
    return (msgspec.json.format(data) if indent else data) + b"\n"


def json_lines(values: Iterable[object]) -> bytes:
    return _escaped(_ENCODER.encode_lines(values))


def _escaped(data: bytes) -> bytes:
    if data.isascii() and b"\x7f" not in data:
        return data
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", data.decode()).encode()
