"""OpenTelemetry's ids, which exporters write as hex, with or without `0x`, as base64 or as integers."""

from __future__ import annotations

import base64
import re

from oat._data.readers.values import identifier

TRACE_ID_BYTES = 16
SPAN_ID_BYTES = 8
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_LOWER_HEX = re.compile("[0-9a-f]+")
_BASE64 = {
    TRACE_ID_BYTES: re.compile(r"[A-Za-z0-9+/]{22}=="),
    SPAN_ID_BYTES: re.compile(r"[A-Za-z0-9+/]{11}="),
}


def hex_id(value: object, size: int) -> str | None:
    """An id of `size` bytes in lower-case hex. An id of another kind is left as it is."""
    if type(value) is str and len(value) == 2 * size and _LOWER_HEX.fullmatch(value):
        return value
    if type(value) is int and 0 <= value < 256**size:
        return f"{value:0{2 * size}x}"
    text = identifier(value)
    if text is None:
        return None
    if (digits := _HEX.fullmatch(text)) and len(digits[1]) == 2 * size:
        return digits[1].lower()
    return base64.b64decode(text).hex() if _BASE64[size].fullmatch(text) else text
